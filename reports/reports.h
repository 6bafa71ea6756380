#pragma once

#include <string>
#include <string_view>

// Each takes the JSON of a page:
//   kind, record     "run", "campaign" or "gate", and that one's own fields
//   subject, repeat  whose results they are, and the command that makes them again
//   checks           as a gate has them, each with the `view` that shows it and its `next` command
//   runs, campaigns  those that have a view
//   history          the verdicts by commit
//   findings         the latest in the store
namespace difftest::reports {

// One self-contained file. With scripts blocked, as CI services often show it, all views are
// stacked and only the charts, sorting and filters are missing.
std::string RenderHtml(std::string_view page_json);

// The same for the JSON that `compare` prints.
std::string RenderComparison(std::string_view comparison_json);

// A test case for each check. A known divergence counts as skipped.
std::string RenderJUnit(std::string_view page_json);

// For a CI job's summary or a comment: short, and only what fails in full.
std::string RenderMarkdown(std::string_view page_json);

}  // namespace difftest::reports
