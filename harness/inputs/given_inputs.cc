#include "harness/inputs/given_inputs.h"

#include <algorithm>

#include "harness/base/text.h"
#include "harness/inputs/names.h"
#include "ir/files/spelled_input.h"
#include "ir/files/tensor_file.h"
#include "ir/format.h"
#include "ir/onnx/test_data.h"

namespace difftest::harness {

GivenInputs::GivenInputs(const Program& program, const std::vector<const Function*>& functions,
                         const DataOptions& options)
    : path_(options.inputs.string()) {
  const Function& function = *functions.at(0);
  const std::vector<ValueId>& arguments = function.body.arguments;
  if (!options.frames) samples_ = SamplesIn(path_, function);
  if (!samples_.empty()) path_ = samples_[0];
  if (onnx::IsTestData(path_)) {
    std::vector<std::string> names;
    std::vector<std::string> defaults;
    for (const ValueId id : arguments) names.push_back(function.values[id].name);
    for (const Weight& weight : program.weights) {
      if (weight.is_input) defaults.push_back(weight.name());
    }
    tensors_ = onnx::ReadTestData(path_, "input", names, defaults);
  } else if (!path_.empty()) {
    tensors_ = ReadTensors(path_).tensors;
  }
  if (auto unnamed = tensors_.extract(""); unnamed && !arguments.empty())
    tensors_[function.values[arguments[0]].name] = unnamed.mapped();
  if (options.spelled_inputs.empty()) return;
  if (functions.size() > 1 && !options.frames)
    throw InputError("--input is for one function; choose it with --function");
  if (options.spelled_inputs.size() > arguments.size())
    throw InputError(Format("{} takes {}, and --input is given {} times", function.name,
                            Count(arguments.size(), "argument"), options.spelled_inputs.size()));
  for (size_t i = 0; const std::string& text : options.spelled_inputs) {
    const Value& argument = function.values[arguments[i++]];
    tensors_[argument.key] = ReadSpelledInput(text, argument.type);
  }
  if (path_.empty()) path_ = "--input";
}

Tensor GivenInputs::Take(const Value& argument, std::optional<int> frame) {
  Tensor tensor;
  // The last that is there wins.
  for (const std::string& name : {argument.name, argument.key, KeyInFrame(argument.name, frame),
                                  KeyInFrame(argument.key, frame)}) {
    wanted_.insert(name);
    if (!tensors_.contains(name)) continue;
    tensor = tensors_.at(name);
    if (frame > 0 && name != argument.name && name != argument.key)
      given_by_frame_.insert(argument.name);
  }
  if (!tensor.defined()) {
    missing_.insert(KeyInFrame(argument.key, frame));
    missing_stems_.insert(argument.key);
    missing_stems_.insert(argument.name);
  }
  return tensor;
}

Tensor GivenInputs::Take(const Weight& weight) {
  if (!weight.is_input || !tensors_.contains(weight.name())) return {};
  wanted_.insert(weight.name());
  return tensors_.at(weight.name());
}

void GivenInputs::ReportUnused(std::vector<std::string>& warnings) const {
  std::vector<std::string> unused;
  for (const auto& [name, tensor] : tensors_) {
    if (!wanted_.contains(name)) unused.push_back(name);
  }
  const std::vector<std::string> missing(missing_.begin(), missing_.end());
  if (!path_.empty() && unused.size() == tensors_.size() && !(unused.empty() && wanted_.empty())) {
    throw InputError(
        path_, Format("it has none of the model's arguments: it holds {}, and the model has {}{}",
                      Abridge(unused), Abridge({wanted_.begin(), wanted_.end()}),
                      DescribeNearMisses(NearMisses(missing, unused))));
  }
  // A clip may be shorter than its data.
  const auto is_for_a_later_frame = [&](const std::string& name) {
    const std::string stem = name.substr(0, name.rfind('@'));
    return wanted_.contains(stem) && !missing_stems_.contains(stem);
  };
  if (!missing.empty() && !std::ranges::all_of(unused, is_for_a_later_frame)) {
    std::erase_if(unused, is_for_a_later_frame);
    throw InputError(path_, Format("it lacks {}, and holds {}, which the model does not take{}",
                                   Abridge(missing), Abridge(unused),
                                   DescribeNearMisses(NearMisses(missing, unused))));
  }
  if (!unused.empty())
    warnings.push_back(Format("{}: the model has no argument called {}", path_, Abridge(unused)));
}

}  // namespace difftest::harness
