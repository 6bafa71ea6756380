#include "harness/engines/recorded.h"

#include <algorithm>
#include <utility>

#include "ir/files/tensor_file.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// It takes them out of `tensors`: the results by their places, and what is written by its
// argument's key.
Outputs TakeOutputs(NamedTensors& tensors, const Function& function, const std::string& path) {
  Outputs outputs;
  for (size_t i = 0; i < function.body.results.size(); ++i) {
    const auto result = tensors.extract(Format("output{}", i));
    if (!result) throw InputError(path, Format("it lacks output{}", i));
    outputs.results.push_back(result.mapped());
  }
  for (size_t i = 0; i < function.body.arguments.size(); ++i) {
    if (const auto written = tensors.extract(function.values[function.body.arguments[i]].key))
      outputs.mutated_inputs[i] = written.mapped();
  }
  return outputs;
}

}  // namespace

RecordedSubject::RecordedSubject(const RecordedFiles& files, Recording recording)
    : recording_(std::move(recording)),
      path_(files.values),
      values_(ReadTensorFile(files.values).tensors),
      of_pytorch_(ReadTensorFile(files.reference).tensors) {
  of_pytorch_.insert(values_.begin(), values_.end());
}

Observations RecordedSubject::Run(const reference::Job& job,
                                  const std::set<std::string>& /*without_passes*/) {
  return Observed(values_, *job.function);
}

Observations RecordedSubject::OfPyTorch(const Function& function) const {
  return Observed(of_pytorch_, function);
}

Observations RecordedSubject::Observed(NamedTensors values, const Function& function) const {
  Observations observations = {.values = std::move(values), .remark = recording_.remark};
  observations.outputs = TakeOutputs(observations.values, function, path_);
  // At its op, it has a line and a region.
  for (size_t i = 0; i < function.body.results.size(); ++i) {
    const std::string& key = function.values[function.body.results[i]].key;
    if (std::ranges::count(recording_.last_views, key) > 0)
      observations.values.emplace(key, observations.outputs->results[i]);
  }
  for (const std::string& key : withheld_) observations.values.erase(key);
  return observations;
}

}  // namespace difftest::harness
