// A SQLite file that another tool wrote, whose tables and columns differ from version to version.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "json/text_stream.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace kernlight::importers {

class database {
 public:
  class row {
   public:
    explicit row(sqlite3_stmt* statement) : statement_(statement) {}

    // Nothing unless it is an integer.
    [[nodiscard]] std::optional<std::int64_t> maybe(int column) const;
    // 0 for what is negative, or no integer.
    [[nodiscard]] std::uint64_t operator[](int column) const {
      return static_cast<std::uint64_t>(std::max<std::int64_t>(0, maybe(column).value_or(0)));
    }
    [[nodiscard]] std::string_view text(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  // These throw std::runtime_error. What is compressed is unpacked into a temporary file.
  explicit database(const std::filesystem::path& path) { open(path); }
  explicit database(json::text_stream& text);

  // `columns` has spaces between. One that the table lacks is null. False if there is no such table.
  bool read(std::string_view table, std::string_view columns, const std::function<void(const row&)>& visit);

  std::string fault;  // the first that has cost rows

 private:
  void open(const std::filesystem::path& path);
  void run(const std::string& sql, const std::function<void(const row&)>& visit);

  std::shared_ptr<sqlite3> connection_;
};

}  // namespace kernlight::importers
