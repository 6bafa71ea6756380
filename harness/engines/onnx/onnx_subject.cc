#include "harness/engines/onnx/onnx_subject.h"

#include <algorithm>
#include <ranges>

#include "harness/engines/onnx/translate.h"
#include "harness/inputs/case_folder.h"
#include "ir/case/program.h"
#include "ir/files/file.h"
#include "ir/onnx/exposing.h"
#include "ir/onnx/reader.h"
#include "ir/onnx/types.h"
#include "ir/onnx/writer.h"

namespace difftest::harness {
namespace {

// The variable that an output is, or those that it has stacked, one for each turn of a loop.
struct Destination {
  std::string output;
  std::vector<size_t> variables;
  bool is_stacked = false;
};
using Destinations = std::vector<Destination>;

bool IsAsInItsFile(const reference::Job& job) {
  const Program& program = *job.program;
  const auto is_own = [](const Tensor& given, const Weight& weight) {
    return given.data<void>() == weight.data.data<void>();
  };
  std::error_code ignored;
  return onnx::IsFromFile(program) && program.default_float == DType::kF32 &&
         std::ranges::equal(job.weights, program.weights, is_own) &&
         std::filesystem::exists(program.path, ignored);
}

// Throws UnsupportedError.
OnnxModel OwnModelOf(const reference::Job& job) {
  const Function& function = *job.function;
  OnnxModel model;
  if (IsAsInItsFile(job)) {
    model.path = job.program->path;
    model.bytes = FileContents(model.path).text();
  } else {
    model.bytes = onnx::Write(*job.program, function, job.weights);
  }
  for (size_t i = 0; const ValueId id : function.body.arguments) {
    const std::string& type = function.values[id].type.text;
    if (type.ends_with("int4") || type.ends_with("float4e2m1"))
      throw UnsupportedError("an input of four bits cannot be handed over");
    model.inputs[function.values[id].name] = job.inputs[i++];
  }
  for (const ValueId id : function.body.results) model.outputs.push_back(function.values[id].name);
  return model;
}

std::vector<onnx::Shown> Expose(const std::map<std::string, DType>& wanted, OnnxModel& model) {
  if (wanted.empty()) return {};
  onnx::Exposed exposed = onnx::WithOutputs(model.bytes, wanted);
  model.bytes = std::move(exposed.bytes);
  model.outputs = std::move(exposed.outputs);
  return std::move(exposed.shown);
}

// By name: the variables of each value that is asked for. One in a loop has a variable for each
// turn, and can be shown only if all of them have one shape.
std::map<std::string, std::vector<size_t>> VariablesByName(const reference::Job& job,
                                                           const FlatProgram& flat,
                                                           const Refs& results) {
  std::map<std::string, size_t> by_key;
  for (size_t i = 0; i < flat.keys.size(); ++i) by_key[flat.keys[i]] = i;
  std::set<size_t> asked;
  for (const Ref ref : results | std::views::drop(OutputsOf(flat).size())) asked.insert(ref.index);
  std::map<std::string, std::vector<size_t>> found;
  for (const Value& value : job.function->values) {
    std::vector<size_t> variables;
    for (KeyCounter keys; variables.empty() || value.repeats;) {
      const auto next = by_key.find(keys.Next(value));
      if (next == by_key.end()) break;
      variables.push_back(next->second);
    }
    const auto is_wanted = [&](size_t i) {
      return asked.contains(i) || job.stand_ins.contains(flat.keys[i]);
    };
    const auto is_like_first = [&](size_t i) {
      return flat.c.variables[i].shape == flat.c.variables[variables[0]].shape;
    };
    if (value.key == value.name && std::ranges::any_of(variables, is_wanted) &&
        std::ranges::all_of(variables, is_like_first))
      found[value.name] = std::move(variables);
  }
  return found;
}

Tensor Turn(const Tensor& stack, size_t turn) {
  Tensor x(stack.dtype(), {stack.shape().begin() + 1, stack.shape().end()});
  std::ranges::copy(stack.bytes().subspan(turn * x.bytes().size(), x.bytes().size()),
                    x.bytes().begin());
  return x;
}

std::map<size_t, Tensor> Sorted(const NamedTensors& outputs, const Destinations& destinations,
                                const Case& c) {
  std::map<size_t, Tensor> values;
  for (const auto& [output, variables, is_stacked] : destinations) {
    if (!outputs.contains(output)) continue;
    const Tensor& y = outputs.at(output);
    if (y.dtype() != c.variables[variables[0]].dtype)
      throw std::runtime_error("it gave another dtype than the model declares");
    if (!is_stacked) values[variables[0]] = y;
    const size_t turns = is_stacked && !y.shape().empty() ? y.shape()[0] : 0;
    for (size_t i = 0; i < std::min(turns, variables.size()); ++i)
      values[variables[i]] = Turn(y, i);
  }
  return values;
}

int64_t BytesOf(const Destinations& destinations, const Case& c) {
  int64_t bytes = 0;
  for (const Destination& destination : destinations) {
    for (const size_t i : destination.variables)
      bytes += ElementCount(c.variables[i].shape) * SizeOf(c.variables[i].dtype);
  }
  return bytes;
}

}  // namespace

OnnxSubject::OnnxSubject(const SubjectSettings& settings) : FlatSubject(settings) {
  if (opset() >= to_onnx::kOldestOpset && opset() <= to_onnx::kNewestOpset) return;
  throw InputError(Format("difftest translates to opsets {} to {}, not {}", to_onnx::kOldestOpset,
                          to_onnx::kNewestOpset, settings.opset));
}

int OnnxSubject::opset() const {
  return settings().opset != 0 ? settings().opset : to_onnx::kUsualOpset;
}

bool OnnxSubject::Supports(std::string_view op_name) const {
  return onnx::IsOnnxOp(op_name) || to_onnx::CanTranslate(op_name);
}

// Kernels differ on either side of opset 19, and ceil mode changed in 22.
std::vector<int> OnnxSubject::Opsets() const {
  return {to_onnx::kOldestOpset, 0, to_onnx::kNewestOpset};
}

std::string OnnxSubject::TranslationOf(const FlatProgram& flat) const {
  std::vector<std::string> names = flat.keys;
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) names[i] = Format("v{}", i);
  }
  return Serialize(to_onnx::Translate(flat.c, OutputsOf(flat), names, opset()));
}

std::map<std::string, std::string> OnnxSubject::FilesFor(const reference::Job& job) const {
  try {
    return {{kOnnxFile, TranslationOf(Flatten(job))}};
  } catch (const UnsupportedError&) {
    return {};
  }
}

// What lies in a branch or a loop can be asked for only once the reference has run it.
bool OnnxSubject::Shows(const Program& program, const Function& function, const Op& op) const {
  return onnx::IsFromFile(program) &&
         std::ranges::any_of(function.body.ops, [&](const Op& own) { return &own == &op; });
}

NamedTensors OnnxSubject::StandInsFor(const reference::Job& job,
                                      const std::set<std::string>& keys) {
  OnnxModel model = OwnModelOf(job);
  std::map<std::string, DType> wanted;
  for (const std::string& key : keys) wanted[key] = DType::kF32;  // Only a branch needs the dtype.
  Expose(wanted, model);
  NamedTensors values = Open(std::move(model), {})();
  std::erase_if(values, [&](const auto& entry) { return !keys.contains(entry.first); });
  return values;
}

FlatSubject::Loaded OnnxSubject::Load(const Case& c, const Refs& results,
                                      const std::set<std::string>& without_passes) {
  const std::vector<std::string> names = NamesOf(c);
  OnnxModel model = {Serialize(to_onnx::Translate(c, results, names, opset())), true};
  for (size_t i = 0; i < names.size(); ++i) {
    if (c.variables[i].source == Variable::Source::kInput)
      model.inputs[names[i]] = c.variables[i].contents;
  }
  Destinations destinations;
  for (const Ref ref : results)
    destinations.push_back({model.outputs.emplace_back(names[ref.index]), {ref.index}});
  model.result_bytes = BytesOf(destinations, c);
  return [session = Open(std::move(model), without_passes), destinations, &c] {
    return Sorted(session(), destinations, c);
  };
}

FlatSubject::Loaded OnnxSubject::LoadWhole(const reference::Job& job, const FlatProgram& flat,
                                           const Refs& results,
                                           const std::set<std::string>& without_passes) {
  if (!flat.c.is_onnx()) return Load(flat.c, results, without_passes);
  OnnxModel model = OwnModelOf(job);
  Destinations destinations;
  for (size_t i = 0; i < model.outputs.size(); ++i)
    destinations.push_back({model.outputs[i], {flat.results.at(i).index}});
  const auto variables = VariablesByName(job, flat, results);
  std::map<std::string, DType> wanted;
  for (const auto& [name, own] : variables) wanted[name] = flat.c.variables[own[0]].dtype;
  for (const onnx::Shown& shown : Expose(wanted, model))
    destinations.push_back({shown.output, variables.at(shown.value), shown.is_stacked});
  model.result_bytes = BytesOf(destinations, flat.c);
  // A session that ran again would go on to other random numbers.
  const Session session = job.stand_ins.empty()
                              ? Open(std::move(model), without_passes)
                              : [=, this] { return Open(model, without_passes)(); };
  return [session, destinations, &flat] { return Sorted(session(), destinations, flat.c); };
}

}  // namespace difftest::harness
