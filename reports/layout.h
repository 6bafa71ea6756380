#pragma once

#include <nlohmann/json_fwd.hpp>

namespace difftest::reports {

// Adds to a page's JSON what its templates cannot work out: bars, columns, links and orders.
void Lay(nlohmann::json& page);

}  // namespace difftest::reports
