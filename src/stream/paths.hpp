#pragma once

#include <map>
#include <set>

#include <algorithm>
#include "stream/names.hpp"

namespace kernlight::stream {

// Equal paths of all files share a node. Node 0 is the root, and a parent comes before its children.
class path_tree {
 public:
  struct node {
    std::string name;
    std::size_t parent = 0;
    std::map<std::string, std::size_t, std::less<>> children;
    // A scope has a count and host time, and an operation a count. A state or a Python frame has neither.
    bool is_scope = false, is_operation = false;

    void fields(auto& visit) { visit(name, parent, children, is_scope, is_operation); }
  };

  std::size_t child(std::size_t parent, const std::string& name);
  // Returns the node here of each node of `part`.
  std::vector<std::size_t> merge(const path_tree& part);
  void fields(auto& visit) { visit(nodes_); }

  const node& operator[](std::size_t at) const { return nodes_[at]; }
  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  [[nodiscard]] std::vector<std::string_view> steps(std::size_t at) const;
  // Such as "step/forward".
  [[nodiscard]] std::string joined(std::size_t at) const;

 private:
  friend class path_nodes;
  std::vector<node> nodes_{1};
};

// Something for each node of a tree, which is empty until it is set.
template <class T>
class by_node {
 public:
  T& operator[](std::size_t at) {
    if (at >= all_.size()) [[unlikely]]
      all_.resize(at + 1);
    return all_[at];
  }
  const T& operator[](std::size_t at) const {
    static const T empty{};
    return at < all_.size() ? all_[at] : empty;
  }
  void merge(const by_node& part, const std::vector<std::size_t>& nodes) {
    for (std::size_t at = 0; at < part.all_.size(); ++at) (*this)[nodes.at(at)] += part.all_[at];
  }
  void fields(auto& visit) { visit(all_); }

  // The first node that has most.
  [[nodiscard]] std::size_t largest() const { return std::max_element(all_.begin(), all_.end()) - all_.begin(); }

 private:
  std::vector<T> all_;
};

// Finds the node of a tree for each path of one file, and adds it if need be.
class path_nodes {
 public:
  path_nodes(const file_names& names, path_tree& tree) : names_(names), tree_(tree) {}

  // What lies below one of these goes to that path's parent.
  std::set<u64> passed_over;

  std::size_t operator()(u64 path) {
    if (path < nodes_.size() && (nodes_[path] != 0 || path == 0)) [[likely]]
      return nodes_[path];
    return find(path);
  }
  std::size_t of_scope(u64 path) { return passed_over.contains(path) ? itself(path) : (*this)(path); }
  // The same path, starting from `root`.
  std::size_t from(std::size_t root, u64 path) {
    return path == 0 ? root : below(from(root, names_[path].parent), path);
  }

 private:
  std::size_t find(u64 path);
  std::size_t itself(u64 path) { return below((*this)(names_[path].parent), path); }
  std::size_t below(std::size_t parent, u64 step);

  const file_names& names_;
  path_tree& tree_;
  std::vector<std::size_t> nodes_{0};
};

}  // namespace kernlight::stream
