// Compiles only if src/torch/abi.hpp agrees with the installed headers. It needs -fno-access-control.
#include <ATen/core/ivalue.h>
#include <ATen/record_function.h>
#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "torch/abi.hpp"

namespace abi_of = kernlight::torch::abi;
using abi_of::call;
using abi_of::callback;
using abi_of::tensor_shape;
using abi_of::value;
using record = at::RecordFunction;
using tensor = c10::TensorImpl;

static_assert(offsetof(record, step_callbacks_.thread_id_) == call::thread_at);
static_assert(offsetof(record, step_callbacks_.scope_) == call::scope_at);
static_assert(offsetof(record, fn_) == call::name_at && sizeof(std::string) == call::name_kind_at - call::name_at);
static_assert(std::is_same_v<decltype(record::fn_), std::variant<std::string, record::schema_ref_t>>);
static_assert(offsetof(record, sequence_nr_) == call::sequence_at && offsetof(record, inputs_) == call::inputs_at);
static_assert(offsetof(record, fwd_thread_id_) == call::forward_thread_at);
static_assert(offsetof(record, is_async_) == call::is_async_at);

static_assert(sizeof(at::RecordFunctionCallback) == sizeof(callback));
static_assert(offsetof(at::RecordFunctionCallback, scopes_) == offsetof(callback, scopes));
static_assert(offsetof(at::RecordFunctionCallback, needs_inputs_) == offsetof(callback, needs_inputs));
static_assert(sizeof(at::ObserverContext) == sizeof(abi_of::context));

constexpr bool same(auto theirs, auto ours) { return static_cast<int>(theirs) == static_cast<int>(ours); }
static_assert(same(at::RecordScope::BACKWARD_FUNCTION, abi_of::scope::backward));
static_assert(same(at::RecordScope::USER_SCOPE, abi_of::scope::user));

using tag = c10::IValue::Tag;
static_assert(sizeof(c10::IValue) == sizeof(value) && offsetof(c10::IValue, tag) == offsetof(value, tag));
static_assert(same(tag::Tensor, value::tensor) && same(tag::Int, value::integer));
static_assert(same(tag::Bool, value::flag) && same(tag::GenericList, value::list));
static_assert(offsetof(c10::detail::ListImpl, list) == value::items_at);
static_assert(same(tag::Tuple, value::tuple) && same(tag::String, value::string));
static_assert(offsetof(c10::ivalue::ConstantString, str_) == value::items_at);
static_assert(offsetof(c10::ivalue::Tuple, elements_.inlineSize_) == value::items_at);
static_assert(offsetof(c10::ivalue::Tuple, elements_.elementsInline_) == value::items_at + 8);

using abi_of::backend;
static_assert(offsetof(c10d::Backend, rank_) == offsetof(backend, rank));
static_assert(offsetof(c10d::Backend, size_) == offsetof(backend, size));
static_assert(offsetof(c10d::Backend, pg_uid_) == offsetof(backend, name));
static_assert(offsetof(c10d::Backend, pg_desc_) == offsetof(backend, description));

constexpr std::size_t shape_at = offsetof(tensor, sizes_and_strides_);
static_assert(shape_at == 56 || shape_at == 64);
static_assert(offsetof(tensor, storage_offset_) == shape_at + offsetof(tensor_shape, storage_offset));
static_assert(offsetof(tensor, numel_) == shape_at + offsetof(tensor_shape, elements));
static_assert(offsetof(tensor, data_type_) == shape_at + offsetof(tensor_shape, dtype));
static_assert(offsetof(tensor, key_set_) == shape_at + sizeof(tensor_shape));

using abi_of::storage;
static_assert(offsetof(tensor, storage_) == storage::within_tensor_at && sizeof(c10::Storage) == sizeof(void*));
static_assert(offsetof(c10::StorageImpl, data_ptr_.ptr_.data_) == offsetof(storage, address));
static_assert(offsetof(c10::StorageImpl, data_ptr_.device_) == offsetof(storage, place));
static_assert(offsetof(c10::StorageImpl, size_bytes_) == offsetof(storage, bytes));
static_assert(sizeof(c10::Device) == sizeof(abi_of::device) && same(c10::DeviceType::CUDA, abi_of::device::cuda));
