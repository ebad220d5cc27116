#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "export/tables.hpp"
#include "subprocess/python_helper.hpp"
#include "text/scan.hpp"

namespace kernlight::cli {

action define_query(CLI::App& command) {
  struct arguments {
    std::vector<std::string> files;
    std::string sql, format = "text";
  };
  const auto given = std::make_shared<arguments>();
  add_input_files_or_default(command, given->files);
  const CLI::Option* sql =
      command
          .add_option("--sql", given->sql, "A query in DuckDB's SQL. Without one, the tables and columns are listed")
          ->type_name("TEXT");
  command.add_option("--format", given->format, "text by default")->check(CLI::IsMember({"text", "json", "csv"}));

  return [given, sql](const auto& /*wrapped*/) -> int {
    if (sql->count() > 0 && text::trimmed(given->sql).empty())
      throw wrong_usage("--sql is empty. Give it a query, or leave it out to list the tables.");
    given->files.insert(given->files.begin(), {given->format, given->sql});
    subprocess::become_python_helper("_query", given->files);
  };
}

// What `kernlight.load` and `query` run.
action define_tables(CLI::App& command) {
  const auto files = std::make_shared<std::vector<std::string>>();
  add_input_files(command, *files);
  const CLI::Option *tables = command.add_option("--tables"), *columns = command.add_option("--columns");

  return [=](const auto& /*wrapped*/) {
    exporters::table_choice chosen;
    for (const auto& [option, into] : {std::pair(tables, &chosen.tables), std::pair(columns, &chosen.columns)}) {
      if (option->count() == 0) continue;
      const std::vector<std::string> words = CLI::detail::split(option->results().at(0), ' ');
      into->emplace(words.begin(), words.end());
    }
    const std::vector<stream::input> inputs = open_files(*files);
    write_output("-", {}, [&](std::FILE* out) {
      if (inputs.size() == 1 && !chosen.has_table("notices"))
        return say_warnings(exporters::file_to_tables(inputs[0], chosen, out));
      const topics::summary all = read_summary(inputs);
      exporters::job given{all, out, topics::notices_for({all})};
      exporters::to_tables(given, chosen);
    });
    return 0;
  };
}

}  // namespace kernlight::cli
