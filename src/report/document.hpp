// What a command has to say, in a form that every renderer can show. Nothing here knows a subject.
#pragma once

#include <functional>

#include "format/metrics.hpp"
#include "text/notice.hpp"

namespace kernlight::report {

using format::value;

// A cell is a value under a key. The key gives its unit: "..._ns", "...bytes", "share...", or else none.
struct row {
  // For every format.
  row& add(std::string_view key, value content);
  // For all but JSON, because it follows from the other cells. It hides a cell of `add` with the same key.
  row& show(std::string_view key, value content);
  const value& operator[](std::string_view key) const;

  value::map data, shown;
  // In text, these follow the row, or stand for it if its table has no columns.
  std::vector<std::string> lines;
};

// As JSON shows them: a whole number has no point.
value number(std::optional<double> real);
value numbers(const format::metric_map& metrics);

struct column {
  std::string_view heading, key;
  std::string_view unit;  // "ns", "bytes", "share", or empty
};

// Rows are made only while they are rendered, so that a long table takes no memory.
using row_source = std::function<void(const std::function<void(const row&)>& take)>;

// `fill(item, row)` is called later, so it must not refer to its caller's variables.
row_source rows_of(auto items, auto fill) {
  return [items = std::move(items), fill = std::move(fill)](const std::function<void(const row&)>& take) {
    for (const auto& item : items) {
      row made;
      fill(item, made);
      take(made);
    }
  };
}

row_source rows_of(std::vector<row> made);

// For a table within a cell.
value data_of(const row_source& rows);

// A table, or else one value or one line. A format leaves out a block that lacks what it needs.
struct block {
  std::string key;   // in JSON
  std::string kind;  // in CSV, whose columns take the cells with their keys
  std::string title;
  // For text and the page: "HEADING=KEY|KEY|...". The last is indented by its row's "depth", and followed by its
  // "remark".
  std::string columns;
  row_source rows;
  std::size_t beyond_top = 0;

  value content;
  std::optional<std::string> line;

  [[nodiscard]] std::vector<column> split_columns() const;
};

struct section {
  void add(block table) { blocks.push_back(std::move(table)); }
  void add(std::string_view key, value content) { add({.key = std::string(key), .content = std::move(content)}); }
  void say(std::string line) { add({.line = std::move(line)}); }
  // Whether text shows nothing of it.
  [[nodiscard]] bool is_blank() const;

  std::string_view name;
  bool is_object = false;  // in JSON, its blocks are then within a member of its name
  std::vector<block> blocks;
};

struct document {
  std::vector<section> sections;
  // Text has these in its sections, each where it belongs.
  std::vector<text::notice> notices;
  int json_levels = 2;    // that start a line for each element
  bool is_prose = false;  // then text has no line of more than 200 characters
};

}  // namespace kernlight::report
