#include <cmath>
#include <iostream>

#include "harness/base/supervisor.h"
#include "harness/base/text.h"
#include "harness/cli/option_parser.h"
#include "harness/cli/options.h"
#include "harness/library.h"
#include "harness/runs/model.h"

namespace difftest::harness {

ModelVerdict JudgeModel(const std::vector<std::string>& arguments) {
  RunRecipe recipe;
  RunExtras extras;
  OptionList options;
  recipe.ListOptions(options);
  options.Add("save", extras.save);
  const GivenWords given = ParseOptions(options, arguments);
  recipe.model = given.operand();
  RunRecord run;
  try {
    Model model(recipe, {.warn = [](const std::string& text) {
                  std::cerr << "warning: " << Printable(text) << "\n";
                }});
    RefuseToOverwrite(given, model.files());
    run = model.Judge(extras);
  } catch (const HarnessFailure& failure) {
    throw InputError(failure.cause);
  }
  ModelVerdict result = {std::string(Name(run.verdict)), {}, Dump(ToJson(run))};
  for (const OpResult& row : run.ops)
    result.ops.push_back({row.function, row.value, row.op, row.line, std::string(Name(row.verdict)),
                          row.ratio.value_or(NAN), row.cause});
  return result;
}

}  // namespace difftest::harness
