#include "harness/runs/against/source.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "harness/base/text.h"
#include "harness/inputs/retype.h"
#include "harness/judge/spread.h"
#include "harness/runs/torch_model.h"
#include "ir/format.h"
#include "ir/read.h"

namespace difftest::harness {
namespace {

bool IsQuantized(const Program& program) {
  bool found = false;
  for (const Function& function : program.functions) {
    ForEachOp(function, [&](const Function&, const Op& op) {
      for (const char* part : {"uantize", ".QLinear", "Integer", "NBits"})
        found |= op.name.find(part) != std::string::npos;
    });
  }
  return found;
}

std::vector<std::string> ArgumentsOf(const Function& function) {
  std::vector<std::string> names;
  for (const ValueId id : function.body.arguments) names.push_back(function.values[id].name);
  return names;
}

// For each of the source's arguments, the place of the model's: by name if all of either's have a
// namesake, and else in order. One that the exporter has pruned gets the place past the last.
// Empty if they do not fit.
std::vector<size_t> PlacesOf(const Function& source, const Function& model) {
  const std::vector<std::string> names = ArgumentsOf(model);
  std::vector<size_t> places;
  for (const std::string& name : ArgumentsOf(source))
    places.push_back(std::ranges::find(names, name) - names.begin());
  const size_t lacking = std::ranges::count(places, names.size());
  if (lacking == 0 || places.size() - lacking == names.size()) return places;
  places.resize(places.size() == names.size() ? names.size() : 0);
  std::iota(places.begin(), places.end(), 0);
  return places;
}

// Exporters change the width of an input, as of i64 to i32, and no more.
Tensor InDTypeOf(const Value& argument, const Tensor& x, const std::string& source) {
  const DType dtype = argument.type.dtype.value_or(x.dtype());
  if (dtype == x.dtype()) return x;
  Tensor y = Tensor::Of(dtype, x.shape(), ValuesOf(x));
  if (IsFloat(dtype) == IsFloat(x.dtype()) && (IsFloat(dtype) || ValuesOf(y) == ValuesOf(x)))
    return y;
  throw InputError(source, Format("the input {} is {} in it or in the model, and {} in the other",
                                  argument.name, Name(dtype), Name(x.dtype())));
}

// ONNX Runtime's converter to f16 rounds no weight to 0. Empty if that makes no difference.
std::vector<Tensor> KeptFromZero(const Program& wide, const Program& narrow) {
  std::vector<Tensor> weights;
  bool differs = false;
  for (size_t k = 0; k < wide.weights.size(); ++k) {
    const Tensor& given = wide.weights[k].data;
    const Tensor& rounded = narrow.weights[k].data;
    Tensor& kept = weights.emplace_back(rounded);
    for (int64_t i = 0, lost = 0; rounded.dtype() == DType::kF16 && i < given.size(); ++i) {
      if (rounded.At(i) != 0 || given.At(i) == 0) continue;
      if (lost++ == 0) kept = rounded.Clone();
      kept.Set(i, std::copysign(FormatOf(DType::kF16).least_positive(), given.At(i)));
      differs = true;
    }
  }
  return differs ? weights : std::vector<Tensor>();
}

}  // namespace

std::optional<DType> PrecisionOf(const Program& program) {
  std::map<DType, int64_t> counts;
  for (const Weight& weight : program.weights) {
    if (IsHalf(weight.dtype) || weight.dtype == DType::kF32)
      counts[weight.dtype] += ElementCount(weight.shape);
  }
  if (counts.empty()) return std::nullopt;
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

Source::Source(std::string name, const Program& model) : name_(std::move(name)), model_(&model) {
  if (!IsPretrainedName(name_))
    Adopt(IsTorchModel(name_) ? ReadTorchModel(name_) : ReadProgram(name_));
}

void Source::Adopt(const Program& program) {
  if (IsQuantized(*model_) && !IsQuantized(program)) {
    throw InputError(model_->path,
                     "it is quantized, so it parts from its source by design; give --against to "
                     "the float model, and measure this one's loss with --float-model");
  }
  for (const Weight& weight : program.weights) {
    if (!weight.data.defined())
      throw InputError(
          name_, Format("a source has to hold its weights, and this lacks {}", weight.name()));
  }
  const std::optional<DType> dtype = PrecisionOf(*model_);
  const bool is_other = dtype && PrecisionOf(program) && dtype != PrecisionOf(program);
  program_ = is_other ? Retype(program, *dtype) : program;
  nonzero_weights_ = is_other ? KeptFromZero(program, program_) : std::vector<Tensor>();
}

NamedTensors Source::ExamplesFor(const Function& function) const {
  if (program_.examples.empty()) return {};
  const std::vector<std::string> names = ArgumentsOf(program_.Entry());
  NamedTensors examples;
  for (size_t i = 0; const size_t place : PlacesOf(program_.Entry(), function)) {
    const Tensor& x = program_.examples.at(names[i++]);
    if (place == function.body.arguments.size()) continue;
    const Value& argument = function.values[function.body.arguments[place]];
    examples[argument.name] = InDTypeOf(argument, x, name_);
  }
  return examples;
}

std::vector<reference::Job> Source::JobsLike(const reference::Job& job) {
  const std::vector<std::string> names = ArgumentsOf(*job.function);
  // Half precision is made here, from weights that have lost nothing.
  ExportRequest request = {.dtype = DType::kF32};
  std::vector<Shape> shapes;
  for (size_t i = 0; i < names.size(); ++i) {
    request.inputs.emplace_back(names[i], job.inputs[i]);
    shapes.push_back(job.inputs[i].shape());
  }
  if (IsPretrainedName(name_) && (program_.functions.empty() || shapes != exported_for_))
    Adopt(ReadTorchModel(name_, request));
  exported_for_ = shapes;

  const Function& function = program_.Entry();
  const std::vector<size_t> places = PlacesOf(function, *job.function);
  if (places.size() != function.body.arguments.size() ||
      (std::ranges::count(places, names.size()) > 0 && program_.examples.empty())) {
    throw InputError(
        name_,
        Format(
            "its inputs are {}, and the model's are {}; export it with the source's names for them",
            Abridge(ArgumentsOf(function)), Abridge(names)));
  }
  reference::Job own = {&program_, &function, {}, {}};
  for (const Weight& weight : program_.weights) own.weights.push_back(weight.data);
  for (size_t i = 0; const size_t place : places) {
    const Value& argument = function.values[function.body.arguments[i++]];
    const bool is_pruned = place == names.size();
    const Tensor& x = own.inputs.emplace_back(InDTypeOf(
        argument, is_pruned ? program_.examples.at(argument.name) : job.inputs[place], name_));
    if (is_pruned || !argument.type.is_tensor() || argument.type.Admits(x.dtype(), x.shape()))
      continue;
    throw InputError(name_, Format("its input {} is {}, and the model's {} is {}; see --shape",
                                   argument.name, argument.type.text, names[place], Describe(x)));
  }
  std::vector<reference::Job> jobs = {own};
  if (!nonzero_weights_.empty()) jobs.emplace_back(own).weights = nonzero_weights_;
  return jobs;
}

}  // namespace difftest::harness
