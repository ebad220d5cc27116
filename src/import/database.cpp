#include "import/database.hpp"

#include <fmt/ranges.h>
#include <sqlite3.h>

#include <algorithm>
#include "import/temporary.hpp"
#include "text/scan.hpp"

namespace kernlight::importers {

std::optional<std::int64_t> database::row::maybe(int column) const {
  sqlite3_value* held = sqlite3_column_value(statement_, column);
  if (sqlite3_value_type(held) != SQLITE_INTEGER) return std::nullopt;
  return sqlite3_value_int64(held);
}

std::string_view database::row::text(int column) const {
  const auto* letters = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return {letters, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

// SQLite needs a name only to open a file, so nothing is left behind however the command ends.
database::database(json::text_stream& text) {
  std::error_code ignored;
  if (!text.is_compressed() && exists(canonical(text.path(), ignored), ignored)) {
    open(text.path());
    return;
  }
  unpack(text, temporary_file([&](const std::filesystem::path& name) { open(name); }).get());
}

void database::open(const std::filesystem::path& path) {
  sqlite3* opened = nullptr;
  const int result =
      sqlite3_open_v2(absolute(path).c_str(), &opened, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_ = {opened, sqlite3_close};
  if (result != SQLITE_OK) {
    throw std::runtime_error(
        fmt::format("cannot read {}: {}. Export it again.", path.string(), sqlite3_errstr(result)));
  }
  // Nothing in the file is run. The last has SQLite read what is whole of a file that was cut.
  sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  sqlite3_drop_modules(opened, nullptr);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, nullptr);
}

void database::run(const std::string& sql, const std::function<void(const row&)>& visit) {
  sqlite3_stmt* prepared = nullptr;
  int result = sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &prepared, nullptr);
  const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement(prepared, sqlite3_finalize);
  while (prepared != nullptr && (result = sqlite3_step(prepared)) == SQLITE_ROW) visit(row(prepared));
  if (result != SQLITE_DONE && fault.empty()) fault = sqlite3_errmsg(connection_.get());
}

bool database::read(std::string_view table, std::string_view columns, const std::function<void(const row&)>& visit) {
  std::vector<std::string> present;
  run(fmt::format("PRAGMA table_info({})", table), [&](const row& each) { present.emplace_back(each.text(1)); });
  if (present.empty()) return false;
  std::vector<std::string> chosen;
  for (; !columns.empty(); columns = text::after(columns, " ")) {
    const std::string name(text::before(columns, " "));
    const auto is_it = [&](const std::string& each) { return sqlite3_stricmp(each.c_str(), name.c_str()) == 0; };
    chosen.push_back(std::ranges::any_of(present, is_it) ? "[" + name + "]" : "NULL");
  }
  run(fmt::format("SELECT {} FROM {}", fmt::join(chosen, ", "), table), visit);
  return true;
}

}  // namespace kernlight::importers
