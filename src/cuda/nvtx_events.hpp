// What a call of NVTX says of its event, however the program gave it.
#pragma once

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <string>
#include <vector>

#include "record/frame.hpp"

namespace kernlight::cuda {

// The layouts of nvToolsExtPayload.h, which most toolkits of CUDA 12 lack.
struct nvtx_payload {
  std::uint64_t schema;
  std::size_t size;
  const char* bytes;
};
struct nvtx_field {
  std::uint64_t flags, type;
  const char *name, *description;
  std::uint64_t length, offset;
  const void *semantics, *reserved;
};
struct nvtx_schema {
  std::uint64_t given;  // a bit for each of the others that is set
  const char* name;
  std::uint64_t type, flags;
  const nvtx_field* fields;
  std::size_t field_count, size, alignment;
  std::uint64_t id;
};

// Returns its id.
std::uint64_t register_nvtx_schema(nvtxDomainHandle_t domain, const nvtx_schema& schema);
void name_nvtx_category(nvtxDomainHandle_t domain, std::uint32_t category, std::string_view name);

// A domain or a registered string is the address of its name.
const void* nvtx_handle_for(std::string_view text);
// The events of NCCL's domain are read even when no session is active.
bool is_nccls(nvtxDomainHandle_t domain);

// It borrows what it is given. Its constructors throw std::bad_alloc.
class nvtx_event {
 public:
  nvtx_event(nvtxDomainHandle_t domain, const char* text);
  nvtx_event(nvtxDomainHandle_t domain, const wchar_t* text);
  nvtx_event(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* attributes);
  nvtx_event(nvtxDomainHandle_t domain, const nvtx_payload* payloads, std::size_t count);
  nvtx_event(const nvtx_event&) = delete;
  nvtx_event& operator=(const nvtx_event&) = delete;

  [[nodiscard]] std::string_view text() const { return text_; }
  // PyTorch's emit_nvtx appends counters, which would give every call a scope of its own.
  [[nodiscard]] std::string_view scope_name() const {
    return text_.substr(0, std::min(text_.find(", seq = "), text_.find(", op_id = ")));
  }
  // Its category and the numbers of its payloads.
  [[nodiscard]] record::metrics values() const { return values_; }

 private:
  void widen(const wchar_t* text);
  void read(nvtxDomainHandle_t domain, const nvtx_payload* payloads, std::size_t count);

  std::string wide_text_, category_;
  std::string_view text_;
  std::vector<metric> values_;
};

}  // namespace kernlight::cuda
