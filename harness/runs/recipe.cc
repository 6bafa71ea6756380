#include "harness/runs/recipe.h"

#include <sched.h>

#include <algorithm>
#include <array>

#include "harness/base/text.h"
#include "harness/base/toml.h"
#include "harness/inputs/case_folder.h"
#include "harness/judge/profiles.h"
#include "harness/runs/torch_model.h"
#include "ir/files/spelled_input.h"
#include "ir/files/tensor_file.h"
#include "ir/format.h"
#include "ir/mil/blob.h"
#include "ir/read.h"

namespace difftest::harness {
namespace {

std::map<std::string, Shape> ParseShapes(const std::vector<std::string>& items) {
  std::map<std::string, Shape> shapes;
  for (const std::string& item : items) {
    const size_t equals = item.rfind('=');
    const size_t start = item.starts_with('%') ? 1 : 0;
    try {
      shapes[equals == std::string::npos ? "" : item.substr(start, equals - start)] =
          ParseShape(item.substr(equals + 1));
    } catch (const InputError& error) {
      throw InputError(Format("--shape {}: {}", item, error.what()));
    }
  }
  return shapes;
}

// A scheduler, a container or `taskset` may allow fewer than the machine has.
int CoresAllowed() {
  std::array<cpu_set_t, 16> cores = {};
  sched_getaffinity(0, sizeof(cores), cores.data());
  return CPU_COUNT_S(sizeof(cores), cores.data());
}

}  // namespace

void DataRecipe::ListOptions(OptionList& list) {
  list.Add("inputs", inputs);
  list.Add("input", spelled_inputs);
  list.Add("weights", weights);
  list.Add("weight-names", weight_names);
  list.Add("partial", is_partial);
  list.Add("shape", shapes);
  list.Add("function", function);
  list.Add("module", module);
  list.Add("seed", seed, 0, kLargestSeed);
  list.Add("max", limits);
}

std::filesystem::path DataRecipe::Blobs() const {
  return !IsTensorFolder(weights) && mil::HoldsBlobs(weights) ? weights : "";
}

Program DataRecipe::ReadModel(const std::string& path) const {
  if (!IsTorchModel(path)) return ReadProgram(path, Blobs(), module);
  ExportRequest request;
  for (const auto& [name, shape] : ParseShapes(shapes))
    request.tokens = shape.empty() ? 0 : shape.back();
  if (IsPretrainedName(path) && !inputs.empty()) {
    for (const auto& [name, x] : ReadTensors(inputs).tensors) request.inputs.emplace_back(name, x);
  }
  return ReadTorchModel(path, request);
}

DataOptions DataRecipe::Options() const {
  return {.inputs = inputs,
          .weights = Blobs().empty() ? weights : "",
          .shapes = ParseShapes(shapes),
          .seed = static_cast<uint64_t>(seed.value_or(0)),
          .spelled_inputs = spelled_inputs,
          .weight_names = weight_names,
          .is_partial = is_partial};
}

void SubjectRecipe::ListOptions(OptionList& list) {
  list.Add("subject", given_name);
  list.Add("opset", opset, 1, 1000);
  list.Add("profile", profile);
  list.Add("config", config);
  list.Add("threads", threads, 1, kMaxThreads);
  list.Add("timeout", timeout, 0.1, kMostSeconds);
  list.Add("memory", megabytes, 512, 1 << 24);
  list.Add("disable-pass", disabled_passes);
  list.Add("simd", simd);
  list.Add("repeat", repeat, 1, kMostRepeats);
}

SubjectSettings SubjectRecipe::Settings() const {
  const Words passes = SplitAll(disabled_passes);
  return {static_cast<int>(threads.value_or(std::clamp(CoresAllowed(), 1, kMaxThreads))),
          simd,
          {passes.begin(), passes.end()},
          static_cast<int>(opset.value_or(0)),
          static_cast<int>(repeat.value_or(1))};
}

Limits SubjectRecipe::LimitsFor(const Subject& subject, Limits usual) const {
  return {timeout.value_or(std::max(usual.seconds, subject.least_timeout())),
          static_cast<size_t>(megabytes.value_or(usual.megabytes))};
}

reference::Profile SubjectRecipe::ProfileOver(reference::Profile base) const {
  if (!profile.empty()) base = ReadProfile(profile, base);
  return config.empty() ? base : GateProfileOf(ReadGateSettings(config), base);
}

void RunRecipe::ListOptions(OptionList& list) {
  subject.ListOptions(list);
  data.ListOptions(list);
  list.Add("dtype", dtype);
  list.Add("prompt", prompt);
  list.Add("decode", decoding_steps, 0, kMostFrames);
  list.Add("frames", frames, 1, kMostFrames);
  list.Add("carry", carries);
  list.Add("names", names);
  list.Add("channels-last", is_channels_last);
  list.Add("expect", expect);
  list.Add("against", against);
  list.Add("float-model", float_model);
  list.Add("min-sqnr", min_sqnr_db, -100, 400);
}

void FuzzRecipe::ListOptions(OptionList& list) {
  subject.ListOptions(list);
  list.Add("op", ops);
  list.Add("kind", kind);
  list.Add("cases", cases, 1, kMostCases);
  list.Add("seconds", seconds, 0, kMostSeconds);
  list.Add("stop-at-first", stops_at_first);
  data.ListOptions(list);
  list.Add("shard", shard);
}

Words CommandOf(RunRecipe recipe) {
  OptionList options;
  recipe.ListOptions(options);
  return options.AsWords({AsOperand(recipe.model)});
}

Words CommandOf(FuzzRecipe recipe) {
  std::ranges::transform(recipe.models, recipe.models.begin(), AsOperand);
  OptionList options;
  recipe.ListOptions(options);
  return options.AsWords(recipe.models);
}

std::optional<DType> ParseDType(const std::string& text) {
  if (text == "f16" || text == "fp16") return DType::kF16;
  if (text == "bf16") return DType::kBF16;
  if (text.empty()) return std::nullopt;
  throw InputError(Format("--dtype needs f16 or bf16, not '{}'", text));
}

}  // namespace difftest::harness
