#include "reports/html.h"

#include <gmock/gmock.h>

#include <regex>

namespace difftest::reports {
namespace {

using testing::HasSubstr;
using testing::Not;

// Every field that can hold a user's text holds TEXT.
constexpr const char* kRun = R"({
  "verdict": "diverge", "subject": "TEXT", "model": "TEXT", "model_sha256": "ab", "seed": 0,
  "threads": 1, "simd": null, "disabled_passes": [], "time": "", "difftest_version": "",
  "libtorch_version": "", "cpu": "TEXT", "git_commit": null,
  "inputs": [{"value": "TEXT", "shape": [2, 3], "dtype": "f32"}],
  "counts": {"agree": 1, "diverge": 1}, "evidence": {"observed": 1, "region": 1, "weak": 0},
  "assumed": ["TEXT"], "warnings": ["TEXT"], "dtype": "f16",
  "frames": [{"frame": 0, "function": "TEXT", "verdict": "agree", "output": "TEXT",
              "drift": {"subject": 0.0025, "reference": 1e-3}}],
  "precision": [{"value": "TEXT", "op": "TEXT", "line": 41, "overflowed": false},
                {"value": "TEXT", "op": "TEXT", "line": 43, "overflowed": true}],
  "ops": [
    {"function": "TEXT", "value": "TEXT", "op": "aten.relu", "line": 7, "verdict": "agree",
     "evidence": "region", "ratio": null, "cause": null, "type": null, "region": "TEXT",
     "worst": null, "errors": null, "drift": null},
    {"function": "TEXT", "value": "TEXT", "op": "TEXT", "line": 8, "verdict": "diverge",
     "evidence": "observed", "ratio": 1234.5, "cause": "TEXT", "type": "2x3 f32", "region": null,
     "worst": {"index": [1, 2], "subject": "nan", "expected": 0.25, "bound": 1e-7},
     "errors": {"max": 0.5, "rms": 0.1}, "drift": {"subject": 0.1, "reference": 1e-7}}]})";

std::string PageWith(const std::string& text) {
  return RenderHtml(std::regex_replace(kRun, std::regex("TEXT"), text));
}

TEST(Html, PutsTheFirstDivergenceOnTopAndListsEveryOp) {
  const std::string page = PageWith("x");
  EXPECT_THAT(page, HasSubstr(R"(<a href="#op-1">)"));
  EXPECT_THAT(page, HasSubstr("<code>[1, 2]</code>, is <b>nan</b>"));
  EXPECT_LT(page.find("First divergence"), page.find("aten.relu"));
  EXPECT_THAT(page, HasSubstr(R"(<tr id="op-1" data-verdict="diverge" data-subject="0.1")"));
}

TEST(Html, ShowsTheFirstOverflowAndEachFrame) {
  const std::string page = PageWith("x");
  EXPECT_THAT(page, HasSubstr("at line 43 turns infinite"));
  EXPECT_THAT(page, HasSubstr(">0.0025<"));
}

TEST(Html, UsersTextStaysText) {
  const std::string page = PageWith(R"(<img src=x onerror='a'>\"{{ 6 * 7 }})");
  EXPECT_THAT(page, Not(HasSubstr("<img")));
  EXPECT_THAT(page, HasSubstr("&lt;img src=x onerror=&apos;a&apos;&gt;&quot;{{ 6 * 7 }}"));
}

TEST(Html, CarriesItsOwnStyleAndScript) {
  const std::string page = PageWith("x");
  EXPECT_THAT(page, HasSubstr("prefers-color-scheme: dark"));
  EXPECT_THAT(page, HasSubstr("(row) => !row.hidden"));
  EXPECT_THAT(page, Not(testing::ContainsRegex("(src|href)=\"(http|/)")));
}

}  // namespace
}  // namespace difftest::reports
