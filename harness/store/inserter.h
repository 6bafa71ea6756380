#pragma once

#include <SQLiteCpp/SQLiteCpp.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "harness/text.h"
#include "ir/format.h"

namespace difftest::harness {

// Inserts rows whose columns are taken from JSON, each by a path such as "worst/bound".
class Inserter {
 public:
  using Json = nlohmann::ordered_json;
  using Columns = std::vector<std::pair<std::string, std::string>>;  // An empty path is the name.

  Inserter(SQLite::Database& database, std::string_view table, const Columns& columns)
      : statement_(database, Sql(table, columns)) {
    for (const auto& [name, path] : columns)
      paths_.push_back(Split(path.empty() ? name : path, '/'));
  }

  void Insert(const Json& row) {
    for (int column = 1; const std::vector<std::string>& path : paths_) {
      const Json* field = &row;
      for (const std::string& step : path) field = field->is_null() ? field : &field->at(step);
      Bind(column++, *field);
    }
    statement_.exec();
    statement_.reset();
  }

 private:
  static std::string Sql(std::string_view table, const Columns& columns) {
    std::vector<std::string> names;
    for (const auto& [name, path] : columns) names.push_back(name);
    return Format("INSERT INTO {} ({}) VALUES ({})", table, Join(names),
                  Join(std::vector<std::string>(names.size(), "?")));
  }

  void Bind(int column, const Json& field) {
    if (field.is_null()) return statement_.bind(column);
    if (field.is_boolean()) return statement_.bind(column, field.get<bool>() ? 1 : 0);
    if (field.is_number_integer()) return statement_.bind(column, field.get<int64_t>());
    if (field.is_number()) return statement_.bind(column, field.get<double>());
    statement_.bind(column, field.is_string()
                                ? field.get<std::string>()
                                : field.dump(-1, ' ', false, Json::error_handler_t::replace));
  }

  SQLite::Statement statement_;
  std::vector<std::vector<std::string>> paths_;
};

}  // namespace difftest::harness
