#pragma once

#include <nlohmann/json_fwd.hpp>

namespace difftest::reports {

// Adds to a page's JSON what its templates cannot work out: bars, columns, links and orders.
void AddLayout(nlohmann::json& page);

// The page of a comparison of two dumps.
nlohmann::json LaidComparison(nlohmann::json comparison);

}  // namespace difftest::reports
