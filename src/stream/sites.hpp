// Where in a PyTorch program something happened: under which modules, line and operators.
#pragma once

#include <memory>
#include <optional>

#include "code/origin.hpp"
#include "stream/names.hpp"

namespace kernlight::stream {

// One step of a site's path, with what the steps above it say.
struct site {
  u64 id = 0;
  format::name_role role = format::name_role::text;
  std::string text;
  const site* parent = nullptr;

  // The innermost of each role, which may be this one, or null. Below a node of autograd, `op` and `range` are those
  // of the backward pass, and `module` and `line` those of its forward operator.
  const site *op = nullptr, *range = nullptr, *module = nullptr, *line = nullptr, *backward = nullptr;
  const site* outermost_op = nullptr;  // the one of ATen's that the program or the node called, or else `op`
  const site* loader = nullptr;        // the range in which a DataLoader makes a batch, or starts
  const site* optimizer = nullptr;     // the outermost range of an optimizer's step
  bool is_in_attention = false;        // within `scaled_dot_product_attention`, or its backward pass

  [[nodiscard]] bool is_in_aten() const { return op != nullptr && op->text.starts_with("aten::"); }
  // Whether it hands a collective to its backend, or waits for one.
  [[nodiscard]] bool communicates() const {
    return text.starts_with("c10d::") || text.starts_with("_c10d_functional::");
  }

  // Of `module` and `line`. They are empty without those.
  [[nodiscard]] std::string_view module_class() const;
  [[nodiscard]] std::string_view module_path() const;
  [[nodiscard]] std::optional<code::source_line> source() const;
};

// "layers.*.mlp" for "layers.3.mlp".
std::string without_numbers(std::string_view path);

// The sites of one file. Each keeps its address.
class site_table {
 public:
  explicit site_table(const file_names& names) : names_(names) {}

  const site& operator[](u64 path) {
    if (path < sites_.size() && sites_[path]) [[likely]]
      return *sites_[path];
    return path == 0 ? root_ : find(path);
  }

 private:
  const site& find(u64 path);

  const file_names& names_;
  std::vector<std::unique_ptr<site>> sites_;
  site root_;
};

}  // namespace kernlight::stream
