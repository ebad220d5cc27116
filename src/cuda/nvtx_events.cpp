#include "cuda/nvtx_events.hpp"

#include <cstring>

#include "record/names.hpp"
#include "record/position.hpp"
#include "text/utf8.hpp"

namespace kernlight::cuda {
namespace {

using record::u64;

// A payload may as well be an id as an amount, so it is not summed.
constexpr std::string_view last_wins = " (pty)", payload_metric = "payload (pty)";

// The numbers of nvToolsExtPayload.h.
constexpr auto payload_is_extended = static_cast<std::int32_t>(0xDFBD0009);
constexpr u64 category_type = 68, text_type = 75, utf8_type = 76, registered_type = 80;
constexpr u64 is_pointer = 1U << 1, is_indirect_or_array = 0x7e, is_hidden = 1U << 9, is_message = 1U << 10;

template <class T>
T read_as(const char* bytes) {
  T value{};
  std::memcpy(static_cast<void*>(&value), bytes, sizeof(T));  // NOLINT(bugprone-sizeof-expression): it may be a pointer
  return value;
}

// Calls `use` with a zero of the type, if that is a number.
void with_number(u64 type, const auto& use) {
  switch (type) {
    case 1:
    case 11: return use(std::int8_t{});
    case 2:
    case 12: return use(std::uint8_t{});
    case 3:
    case 13: return use(std::int16_t{});
    case 4:
    case 14: return use(std::uint16_t{});
    case 5:
    case 15: return use(std::int32_t{});
    case 6:
    case 16:
    case category_type: return use(std::uint32_t{});
    case 7:
    case 9:
    case 17: return use(std::int64_t{});
    case 8:
    case 10:
    case 18:
    case 22:
    case 23: return use(std::uint64_t{});
    case 19:
    case 43: return use(float{});
    case 20:
    case 44: return use(double{});
    default: return;
  }
}

std::string_view registered_text(const void* handle) {
  return handle == nullptr ? std::string_view() : static_cast<const record::name_table::entry*>(handle)->text;
}

// A schema or a category. The list only grows, and takes no lock, so that a forked child can read it.
struct definition {
  struct field {
    std::string metric;
    u64 type, offset, size;
    bool is_message, is_pointer;
  };
  nvtxDomainHandle_t domain;
  u64 id;
  std::string name;
  std::vector<field> fields;
  const definition* next = nullptr;
};
std::atomic<const definition*> schemas = nullptr, categories = nullptr;

const definition* find(const std::atomic<const definition*>& list, nvtxDomainHandle_t domain, u64 id) {
  const definition* each = list;
  while (each != nullptr && (each->id != id || each->domain != domain)) each = each->next;
  return each;
}

void add(std::atomic<const definition*>& list, definition made) {
  auto* added = new definition(std::move(made));
  for (added->next = list; !list.compare_exchange_weak(added->next, added);) {
  }
}

// Without an offset, a field follows the one before. After one of unknown size, only those with an offset are found.
std::vector<definition::field> fields_of(const nvtx_field* given, std::size_t count, u64 most_alignment) {
  std::vector<definition::field> fields;
  std::optional<u64> next = 0;
  for (std::size_t at = 0; given != nullptr && at < count && given[at].type != 0; ++at) {
    const nvtx_field& each = given[at];
    const bool is_text = each.type == text_type || each.type == utf8_type;
    const u64 form = each.flags & is_indirect_or_array;
    const bool points = each.type == registered_type
                            ? form == 0
                            : is_text && (form | is_pointer) == is_pointer && (form != 0 || each.length == 0);
    u64 size = points ? sizeof(void*) : is_text && form == 0 ? each.length : 0;
    if (form == 0) with_number(each.type, [&](auto number) { size = sizeof number; });
    const u64 alignment = std::clamp<u64>(is_text && !points ? 1 : size, 1, most_alignment);
    if (each.offset != 0) {
      next = each.offset;
    } else if (next) {
      next = (*next + alignment - 1) / alignment * alignment;
    }
    if (!next || size == 0) {
      next.reset();
      continue;
    }
    if ((each.flags & is_hidden) == 0) {
      const std::string name = each.name != nullptr ? each.name : "payload";
      fields.push_back({name + std::string(last_wins), each.type, *next, size, (each.flags & is_message) != 0, points});
    }
    *next += size;
  }
  return fields;
}

std::string_view text_in(const definition::field& field, const char* bytes) {
  if (field.type == registered_type) return registered_text(read_as<const void*>(bytes));
  if (field.type != text_type && field.type != utf8_type) return {};
  if (!field.is_pointer) return {bytes, strnlen(bytes, field.size)};
  const auto* text = read_as<const char*>(bytes);
  return text == nullptr ? "" : text;
}

}  // namespace

const void* nvtx_handle_for(std::string_view text) { return &record::names[record::names.intern(text)]; }

bool is_nccls(nvtxDomainHandle_t domain) { return registered_text(domain) == "NCCL"; }

std::uint64_t register_nvtx_schema(nvtxDomainHandle_t domain, const nvtx_schema& schema) {
  static std::atomic<u64> next_id = u64{1} << 32;
  enum : std::uint16_t {
    name = 1 << 1,
    type = 1 << 2,
    fields = 1 << 4,
    count = 1 << 5,
    alignment = 1 << 7,
    id = 1 << 8
  };
  const auto has = [&](unsigned member) { return (schema.given & member) != 0; };
  definition made{domain, has(id) ? schema.id : next_id++, has(name) && schema.name != nullptr ? schema.name : ""};
  constexpr u64 last_that_is_no_union = 2, most_fields = 256;
  if (has(fields) && (!has(type) || schema.type <= last_that_is_no_union)) {
    made.fields = fields_of(schema.fields, has(count) && schema.field_count != 0 ? schema.field_count : most_fields,
                            has(alignment) && schema.alignment != 0 ? schema.alignment : sizeof(u64));
  }
  const u64 given = made.id;
  if (find(schemas, domain, given) == nullptr) add(schemas, std::move(made));
  return given;
}

void name_nvtx_category(nvtxDomainHandle_t domain, std::uint32_t category, std::string_view name) {
  const definition* known = find(categories, domain, category);
  if (known == nullptr || known->name != name) add(categories, {domain, category, std::string(name)});
}

nvtx_event::nvtx_event(nvtxDomainHandle_t /*unused*/, const char* text) : text_(text == nullptr ? "" : text) {}

nvtx_event::nvtx_event(nvtxDomainHandle_t /*unused*/, const wchar_t* text) { widen(text); }

nvtx_event::nvtx_event(nvtxDomainHandle_t domain, const nvtx_payload* payloads, std::size_t count) {
  read(domain, payloads, count);
  if (text_.empty()) text_ = "(payload)";
}

nvtx_event::nvtx_event(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* attributes) {
  if (attributes == nullptr || (record::current_audience == 0 && !is_nccls(domain))) return;
  if (const auto& message = attributes->message; message.ascii != nullptr) {
    if (attributes->messageType == NVTX_MESSAGE_TYPE_ASCII) text_ = message.ascii;
    if (attributes->messageType == NVTX_MESSAGE_TYPE_UNICODE) widen(message.unicode);
    if (attributes->messageType == NVTX_MESSAGE_TYPE_REGISTERED) text_ = registered_text(message.registered);
  }
  if (attributes->category != 0) {
    const definition* named = find(categories, domain, attributes->category);
    category_ = named != nullptr ? named->name : std::to_string(attributes->category);
    values_.emplace_back("category", category_);
  }
  const auto& payload = attributes->payload;
  switch (attributes->payloadType) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64: values_.emplace_back(payload_metric, payload.ullValue); break;
    case NVTX_PAYLOAD_TYPE_INT64: values_.emplace_back(payload_metric, payload.llValue); break;
    case NVTX_PAYLOAD_TYPE_DOUBLE: values_.emplace_back(payload_metric, payload.dValue); break;
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32: values_.emplace_back(payload_metric, payload.uiValue); break;
    case NVTX_PAYLOAD_TYPE_INT32: values_.emplace_back(payload_metric, payload.iValue); break;
    case NVTX_PAYLOAD_TYPE_FLOAT: values_.emplace_back(payload_metric, payload.fValue); break;
    case payload_is_extended:
      read(domain, read_as<const nvtx_payload*>(reinterpret_cast<const char*>(&payload)),
           static_cast<std::size_t>(std::max(0, attributes->reserved0)));
      break;
    default: break;
  }
}

void nvtx_event::widen(const wchar_t* text) {
  for (; text != nullptr && *text != 0; ++text) text::append_utf8(wide_text_, static_cast<char32_t>(*text));
  text_ = wide_text_;
}

void nvtx_event::read(nvtxDomainHandle_t domain, const nvtx_payload* payloads, std::size_t count) {
  if (payloads == nullptr || (record::current_audience == 0 && !is_nccls(domain))) return;
  std::string_view other_name;
  for (const nvtx_payload& each : std::span(payloads, count)) {
    if (each.bytes == nullptr) continue;
    const auto add_number = [&](std::string_view name, u64 type, u64 offset) {
      with_number(type, [&]<class Number>(Number /*unused*/) {
        if (offset + sizeof(Number) <= each.size) values_.emplace_back(name, read_as<Number>(each.bytes + offset));
      });
    };
    add_number(payload_metric, each.schema, 0);
    if (each.schema == text_type || each.schema == utf8_type) other_name = {each.bytes, strnlen(each.bytes, each.size)};
    const definition* schema = find(schemas, domain, each.schema);
    if (schema == nullptr) continue;
    if (other_name.empty()) other_name = schema->name;
    for (const definition::field& field : schema->fields) {
      if (field.offset > each.size || field.size > each.size - field.offset) continue;
      add_number(field.type == category_type ? "category (pty)" : std::string_view(field.metric), field.type,
                 field.offset);
      if (field.is_message) text_ = text_in(field, each.bytes + field.offset);
    }
  }
  if (text_.empty()) text_ = other_name;
}

}  // namespace kernlight::cuda
