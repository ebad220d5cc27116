// The files within recordings. A pass only notes where each lies, and it is read when it is asked for.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "format/reader.hpp"
#include "stream/inputs.hpp"

namespace kernlight::stream {

struct artifact_row {
  std::string role, path, missing;
  format::u64 content = 0, bytes = 0;

  void fields(auto& visit) { visit(role, path, missing, content, bytes); }
};

class artifact_store {
 public:
  void add(const std::string& owner, const format::artifact& entry);
  void add(const format::content& piece, const input& file, format::reader::position chunk);
  void merge(const artifact_store& other);
  void fields(auto& visit) { visit(rows_, places_); }

  [[nodiscard]] const std::vector<artifact_row>& of(const std::string& owner) const;
  [[nodiscard]] const artifact_row* find(const std::string& owner, std::string_view role) const;

  // Nothing if it was not recorded, or if a chunk with a part of it is damaged.
  [[nodiscard]] std::optional<std::string> load(const std::string& owner, std::string_view role) const;

 private:
  struct place {
    input file;
    format::reader::position chunk;

    void fields(auto& visit) { visit(file, chunk); }
  };
  using pieces = std::map<std::pair<format::u64, format::u64>, std::string>;  // by content and offset

  std::unordered_map<std::string, std::vector<artifact_row>> rows_;
  std::unordered_map<format::u64, place> places_;
  // What the last `load` read, because neighbours are usually loaded together.
  mutable pieces recent_;
};

}  // namespace kernlight::stream
