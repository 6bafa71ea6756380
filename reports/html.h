#pragma once

#include <string>
#include <string_view>

namespace difftest::reports {

// One self-contained page from the JSON of a run. Everything but the chart and the filter works
// with scripts blocked, as CI services often show it.
std::string RenderHtml(std::string_view run_json);

}  // namespace difftest::reports
