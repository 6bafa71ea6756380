#include "harness/library.h"

#include <cmath>
#include <iostream>

#include "harness/cli/model.h"
#include "harness/harness_failure.h"

namespace difftest::harness {

ModelVerdict JudgeModel(const std::vector<std::string>& arguments) {
  std::vector<std::string_view> accepted = RunRecipe();
  accepted.emplace_back("save");
  Json run;
  try {
    run = Model(ParseArguments(arguments, accepted), {&std::cout, &std::cerr}).Judge(false);
  } catch (const HarnessFailure& failure) {
    throw InputError(failure.cause);
  }
  ModelVerdict result = {Text(run["verdict"]), {}, Dump(run)};
  for (const Json& row : run["ops"]) {
    result.ops.push_back({Text(row["function"]), Text(row["value"]), Text(row["op"]), row["line"],
                          Text(row["verdict"]),
                          row["ratio"].is_null() ? NAN : NumberOf(row["ratio"]),
                          Text(row["cause"])});
  }
  return result;
}

}  // namespace difftest::harness
