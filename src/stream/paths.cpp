#include "stream/paths.hpp"

#include <fmt/ranges.h>
#include <algorithm>

namespace kernlight::stream {

std::size_t path_tree::child(std::size_t parent, const std::string& name) {
  const auto [entry, is_new] = nodes_[parent].children.try_emplace(name, nodes_.size());
  const std::size_t at = entry->second;
  if (is_new) nodes_.push_back({name, parent});
  return at;
}

std::vector<std::size_t> path_tree::merge(const path_tree& part) {
  std::vector<std::size_t> places{0};
  for (std::size_t at = 1; at < part.size(); ++at) {
    node& to = nodes_[places.emplace_back(child(places.at(part[at].parent), part[at].name))];
    to.is_scope = to.is_scope || part[at].is_scope;
    to.is_operation = to.is_operation || part[at].is_operation;
  }
  return places;
}

std::vector<std::string_view> path_tree::steps(std::size_t at) const {
  std::vector<std::string_view> all;
  for (; at != 0; at = nodes_[at].parent) all.emplace_back(nodes_[at].name);
  std::reverse(all.begin(), all.end());
  return all;
}

std::string path_tree::joined(std::size_t at) const { return fmt::format("{}", fmt::join(steps(at), "/")); }

std::size_t path_nodes::find(u64 path) {
  const std::size_t node = passed_over.contains(path) ? (*this)(names_[path].parent) : itself(path);
  if (names_[path].defined) {
    if (path >= nodes_.size()) nodes_.resize(path + 1);
    nodes_[path] = node;
  }
  return node;
}

std::size_t path_nodes::below(std::size_t parent, u64 step) {
  const std::size_t at = tree_.child(parent, names_[step].text);
  path_tree::node& node = tree_.nodes_[at];
  node.is_scope = node.is_scope || names_[step].role == format::name_role::scope;
  node.is_operation = node.is_operation || names_[step].role == format::name_role::operation;
  return at;
}

}  // namespace kernlight::stream
