#include "harness/engines/dump.h"

#include <algorithm>
#include <cstring>

#include "harness/base/text.h"
#include "harness/base/toml.h"
#include "harness/engines/dump_binding.h"
#include "harness/inputs/names.h"
#include "harness/judge/compare.h"
#include "harness/judge/profiles.h"
#include "ir/files/spelled_input.h"
#include "ir/format.h"
#include "ir/scanner.h"

namespace difftest::harness {
namespace {

// The metadata. docs/reference/files.md describes it; all of it is optional.
constexpr const char* kFormatKey = "difftest_dump";
constexpr const char* kFormat = "1";
constexpr const char* kSeedKey = "seed";
constexpr const char* kMadeUpKey = "made_up";
constexpr const char* kOrderKey = "order";
constexpr const char* kProfileKey = "difftest_profile";
constexpr std::string_view kShapePrefix = "shape:";

// Takes the elements of `x` to lie with the channels last, and gives them in `shape`.
Tensor ChannelsFirst(const Tensor& x, const Shape& shape) {
  Tensor y(x.dtype(), shape);
  if (y.size() == 0) return y;
  const int64_t channels = shape[1];
  const int64_t pixels = y.size() / shape[0] / channels;
  const size_t width = SizeOf(x.dtype());
  for (int64_t i = 0; i < y.size(); ++i) {
    const int64_t from =
        (i / pixels / channels * pixels + i % pixels) * channels + i / pixels % channels;
    std::memcpy(&y.bytes()[i * width], &x.bytes()[from * width], width);
  }
  return y;
}

void NoteChannelsLast(Judgement& judgement, std::vector<std::string>& warnings) {
  std::vector<std::string> keys;
  for (const Mismatch& mismatch : judgement.mismatches) {
    const Tensor& right = mismatch.expected.native;
    if (right.shape().size() < 3 || right.size() != mismatch.observed.size() ||
        !Passes(
            Compare(ChannelsFirst(mismatch.observed, right.shape()), mismatch.expected).verdict))
      continue;
    OpResult& row = judgement.ops[mismatch.row];
    row.cause += "; it agrees if it is read as channels-last";
    keys.push_back(row.value);
  }
  if (keys.empty()) return;
  warnings.push_back(
      Format("the dump looks channels-last, from {} on; --channels-last reads each tensor of rank "
             "4 as NxHxWxC",
             keys[0]));
}

void NoteHalfPrecision(const Judgement& judgement, std::vector<std::string>& warnings) {
  for (const Mismatch& mismatch : judgement.mismatches) {
    const DType dtype = mismatch.observed.dtype();
    if (!IsHalf(dtype) || mismatch.expected.native.dtype() != DType::kF32) continue;
    warnings.push_back(
        Format("the dump is in {0}; if the device ran in it, give --dtype {0}", Name(dtype)));
    return;
  }
}

}  // namespace

void NoteOdditiesOfDump(Judgement& judgement, std::vector<std::string>& warnings) {
  NoteChannelsLast(judgement, warnings);
  NoteHalfPrecision(judgement, warnings);
}

DumpSubject::DumpSubject(const std::filesystem::path& path, const std::filesystem::path& names,
                         bool is_channels_last)
    : path_(path.string()), file_(ReadTensors(path)) {
  file_.tensors = Renamed(file_.tensors, names, warnings_);
  for (auto& [key, x] : file_.tensors) {
    if (const Shape s = x.shape(); is_channels_last && s.size() == 4)
      x = ChannelsFirst(x, {s[0], s[3], s[1], s[2]});
  }
  bound_ = file_.tensors;
  const auto format = file_.metadata.find(kFormatKey);
  if (format != file_.metadata.end() && format->second != kFormat) {
    throw InputError(path_,
                     Format("this dump has format {}, from a newer difftest; this one reads {}",
                            format->second, kFormat));
  }
}

reference::Profile DumpSubject::profile() const {
  if (!file_.metadata.contains(kProfileKey)) return {};
  return ProfileOf(TomlTable::Parse(file_.metadata.at(kProfileKey), path_ + ", in its metadata"),
                   {});
}

std::vector<std::string> DumpSubject::Bind(const std::vector<reference::Job>& jobs,
                                           bool is_partial) {
  BoundDump bound = BindDump(file_.tensors, jobs, is_partial);
  bound_ = std::move(bound.tensors);
  std::ranges::move(bound.warnings, std::back_inserter(warnings_));
  return bound.assumed;
}

std::vector<std::string> DumpSubject::KeysOfAllFrames() const {
  std::vector<std::string> keys;
  for (const auto& [key, value] : bound_) keys.push_back(key);
  return keys;
}

bool DumpSubject::Shows(const Program& /*program*/, const Function& function, const Op& op) const {
  if (op.results.empty()) return false;
  const std::string key = KeyCounter().Next(function.values[op.results[0]]);
  return bound_.contains(key) || bound_.contains(KeyInFrame(key, 0));
}

// A key in a loop stands for one value of each turn.
NamedTensors DumpSubject::StandInsFor(const reference::Job& job,
                                      const std::set<std::string>& keys) {
  NamedTensors values = Run(job, {}).values;
  std::erase_if(values, [&](const auto& entry) {
    return !keys.contains(entry.first) &&
           !keys.contains(entry.first.substr(0, entry.first.rfind('@')));
  });
  return values;
}

std::vector<std::pair<std::string, Tensor>> DumpSubject::InOrder() const {
  std::vector<std::string> rest = KeysOfAllFrames();
  std::ranges::sort(rest, NaturalLess);
  std::vector<std::string> keys =
      file_.metadata.contains(kOrderKey) ? Split(file_.metadata.at(kOrderKey), '\n') : file_.order;
  keys.insert(keys.end(), rest.begin(), rest.end());
  NamedTensors left = file_.tensors;
  std::vector<std::pair<std::string, Tensor>> tensors;
  for (const std::string& key : keys) {
    if (const auto entry = left.extract(key)) tensors.emplace_back(key, entry.mapped());
  }
  return tensors;
}

Observations DumpSubject::Run(const reference::Job& job,
                              const std::set<std::string>& /*without_passes*/) {
  const std::string suffix = KeyInFrame("", job.frame);
  Observations observations;
  for (const auto& [key, value] : bound_) {
    if (key.ends_with(suffix))
      observations.values[key.substr(0, key.size() - suffix.size())] = value;
  }
  return observations;
}

void DumpSubject::Constrain(DataOptions& options, bool user_gave_seed) const {
  const auto& metadata = file_.metadata;
  if (options.shapes.empty() && options.inputs.empty() && options.spelled_inputs.empty()) {
    for (const auto& [key, shape] : metadata) {
      if (key.starts_with(kShapePrefix))
        options.shapes[key.substr(kShapePrefix.size())] = ParseShape(shape);
    }
  }
  if (user_gave_seed) return;

  const bool has_seed = metadata.contains(kSeedKey);
  if (has_seed && !ParseWhole(metadata.at(kSeedKey), options.seed)) {
    throw InputError(path_, Format("the seed '{}' in its metadata is not a whole number",
                                   metadata.at(kSeedKey)));
  }
  const auto was_made_up = [&](std::string_view what) {
    return has_seed && (!metadata.contains(kMadeUpKey) ||
                        metadata.at(kMadeUpKey).find(what) != std::string::npos);
  };
  options.may_make_up_inputs = was_made_up("inputs");
  options.may_make_up_weights = was_made_up("weights");
  options.must_make_up_weights = options.may_make_up_weights && metadata.contains(kMadeUpKey);
}

TensorFile DumpOf(const NamedTensors& values, const reference::Profile& profile) {
  TensorFile file = {values, {{kFormatKey, kFormat}}};
  for (const std::string& line : Declarations(profile)) file.metadata[kProfileKey] += line + "\n";
  return file;
}

void SaveDump(const std::filesystem::path& path, const NamedTensors& values,
              const std::vector<OpResult>& ops, const Data& data, uint64_t seed,
              const reference::Profile& profile) {
  TensorFile file = DumpOf(values, profile);
  for (const OpResult& row : ops) {
    if (values.contains(row.value)) file.metadata[kOrderKey] += row.value + "\n";
  }
  std::vector<std::string> made_up;
  if (data.made_up_inputs) made_up.emplace_back("inputs");
  if (data.made_up_weights) made_up.emplace_back("weights");
  if (!made_up.empty()) {
    file.metadata[kSeedKey] = std::to_string(seed);
    file.metadata[kMadeUpKey] = Join(made_up, ",");
  }
  for (const reference::Job& job : data.jobs) {
    for (size_t i = 0; i < job.inputs.size(); ++i) {
      const Value& argument = job.function->values[job.function->body.arguments[i]];
      file.metadata[std::string(kShapePrefix) + argument.key] = ToString(job.inputs[i].shape());
    }
  }
  WriteSafetensors(path, file);
}

}  // namespace difftest::harness
