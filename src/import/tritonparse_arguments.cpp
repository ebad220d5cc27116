#include "import/importers.hpp"
#include "text/scan.hpp"

namespace kernlight::importers {
namespace {

using format::value;

constexpr std::string_view descriptor_class = "triton.tools.tensor_descriptor.TensorDescriptor";

void read_tensor(const value& theirs, format::value_writer& out) {
  std::vector<std::int64_t> shape, strides;
  for (const value& size : theirs["shape"].items())
    shape.push_back(static_cast<std::int64_t>(size.count().value_or(0)));
  for (const value& step : theirs["stride"].items())
    strides.push_back(static_cast<std::int64_t>(step.count().value_or(0)));
  if (strides.size() != shape.size()) {
    strides.assign(shape.size(), 1);
    for (std::size_t at = shape.size(); at-- > 1;) {
      strides[at - 1] = static_cast<std::int64_t>(static_cast<u64>(strides[at]) * static_cast<u64>(shape[at]));
    }
  }
  const std::string_view dtype = theirs["dtype"].text();
  format::tensor_layout layout{dtype.substr(dtype.rfind('.') + 1),
                               theirs["device"].text(),
                               theirs["element_size"].count().value_or(0),
                               theirs["storage_offset"].count().value_or(0),
                               text::leading_number(text::after(theirs["data_ptr"].text(), "0x"), 16).value_or(0),
                               shape,
                               strides};
  // Our own export has no address, so one is made up that has the same alignment.
  if (const auto storage = theirs["storage"].count(); storage && layout.address == 0) {
    layout.address = theirs["alignment"].count().value_or(format::largest_alignment);
    layout.storage = *storage + 1;
  }
  out.tensor(layout);
}

void read_descriptor(const value& theirs, format::value_writer& out) {
  constexpr std::array plain_fields = {"shape", "strides", "block_shape", "padding"};
  out.map(3);
  out.key("type");
  out.text("descriptor");
  out.key("class");
  out.text(descriptor_class);
  out.key("fields");
  out.map(1 + plain_fields.size());
  out.key("base");
  read_tensor(theirs["base"], out);
  for (const char* field : plain_fields) {
    out.key(field);
    out.write(theirs[field]);
  }
}

}  // namespace

void read_tritonparse_argument(const value& theirs, format::value_writer& out) {
  const std::string& type = theirs["type"].text();
  const value& given = theirs["value"];
  if (type == "tensor") return read_tensor(theirs, out);
  if (type == "TensorDescriptor") return read_descriptor(theirs, out);
  if (type == "NoneType") return out.null();
  if (type == "dtype") return out.write(value::map{{"type", type}, {"value", theirs["repr"]}});
  if (type == "float" && given.is<std::string>()) return out.write(value::map{{"type", type}, {"value", given}});
  if (type == "int" && given.is<std::string>()) return out.write(value::map{{"type", type}, {"repr", given}});
  if (const auto number = given.number(); number && type == "float") return out.real(*number);
  if (!given.is_null()) return out.write(given);
  if (const value* items = theirs.find("items")) {
    out.list(items->items().size());
    for (const value& item : items->items()) read_tritonparse_argument(item, out);
    return;
  }
  // TritonParse itself writes NaN and the infinities all as null.
  const value shown = theirs.find("repr") != nullptr ? theirs["repr"] : value(type == "float" ? "not finite" : type);
  out.write(value::map{{"type", "object"}, {"class", type}, {"repr", shown}});
}

}  // namespace kernlight::importers
