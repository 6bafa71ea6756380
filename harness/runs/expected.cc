#include "harness/runs/expected.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "harness/base/text.h"
#include "harness/inputs/given_inputs.h"
#include "harness/inputs/retype.h"
#include "harness/judge/compare.h"
#include "harness/judge/judge_job.h"
#include "harness/judge/resolution.h"
#include "harness/judge/spread.h"
#include "ir/files/tensor_file.h"
#include "ir/format.h"
#include "ir/onnx/test_data.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

// By the output's key, or else by the number that the name ends in. A lone tensor is the first.
size_t OutputIndexOf(const std::string& name, bool is_alone, const std::vector<Port>& outputs) {
  const auto found = std::ranges::find(outputs, name, &Port::value);
  if (found != outputs.end()) return found - outputs.begin();
  const std::string digits = name.substr(name.find_last_not_of("0123456789") + 1);
  if (digits.empty()) return is_alone ? 0 : outputs.size();
  return digits.size() < 9 ? std::stoul(digits) : outputs.size();
}

TensorFile OutputsIn(const std::filesystem::path& test_data, const std::vector<Port>& outputs) {
  std::vector<std::string> keys;
  for (const Port& output : outputs) keys.push_back(output.value);
  TensorFile file = {onnx::ReadTestData(test_data, "output", keys)};
  for (const auto& [name, tensor] : file.tensors) {
    if (std::ranges::count(keys, name) > 0) continue;
    throw InputError(test_data.string(),
                     Format("'{}' is none of the model's outputs: {}", name, Abridge(keys)));
  }
  return file;
}

// What each result should be, with nothing adopted on the way.
std::vector<reference::Expectation> ExpectationsOfResults(const reference::Job& job) {
  std::vector<reference::Expectation> results;
  reference::LockStep lock_step(job.profile);
  lock_step.Run(job, [&](const reference::Site& site) {
    if (site.kind == reference::Site::Kind::kResult) results.push_back(lock_step.Expect(site));
  });
  return results;
}

// A Dropout has no reference only while it trains.
bool IsRandom(const OpResult& row) {
  return HasTrait(row.op, reference::Trait::kRandom) ||
         (row.op == "onnx.Dropout" && row.verdict == Verdict::kUnsupported);
}

// By more than any agreement lets pass. A stand-in hides its own rounding and all before it,
// which known values have in another way, so no bound holds between the two.
bool IsFarOff(const Tensor& known, const reference::Expectation& right) {
  if (known.shape() != right.oracle.shape()) return true;
  const ErrorStatistics errors = Distance(known, right.oracle);
  return errors.rms_error > kCoarsestResolution * errors.rms_value &&
         Fails(Compare(known, right).verdict);
}

double LargestGap(const Tensor& a, const Tensor& b) {
  if (a.shape() != b.shape()) return HUGE_VAL;
  double largest = 0;
  for (int64_t i = 0; i < a.size(); ++i) {
    if (!IsSameClass(a.At(i), b.At(i))) return HUGE_VAL;
    if (std::isfinite(a.At(i))) largest = std::max(largest, std::abs(a.At(i) - b.At(i)));
  }
  return largest;
}

Tensor Converted(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : Tensor::Of(dtype, x.shape(), ValuesOf(x));
}

// Where any integer is right, as at a tie, known-good values say which is meant.
bool PicksOthers(const Tensor& subject, const Tensor& known, const reference::Expectation& right) {
  if (IsFloat(known.dtype()) || !right.is_bounded || known != right.native) return false;
  for (int64_t i = 0; right.bound.defined() && i < known.size(); ++i) {
    if (std::isinf(right.bound.At(i)) && subject.At(i) != known.At(i)) return true;
  }
  return false;
}

ExpectedOutput Weigh(const Tensor& known, const Tensor& subject, reference::Expectation right,
                     bool is_test_data) {
  const DType dtype = right.native.dtype();
  // ONNX's own runner allows this much, and some of its outputs are typed in with four digits.
  const reference::Tolerance typed = {.op = "", .rtol = 1e-3, .atol = 1e-7};
  const reference::Tolerance stored = {.op = "", .rtol = 2 * UnitRoundoff(known.dtype())};
  if (IsFloat(dtype) && (is_test_data || known.dtype() != dtype))
    right = WithTolerance(right, is_test_data ? typed : stored, true);

  const Comparison of_known = Compare(Converted(known, dtype), right);
  ExpectedOutput result = {.reference_error = LargestGap(right.native, known),
                           .tolerance = of_known.worst ? of_known.worst->bound : 0};
  // They may be PyTorch's own, which is now and then outside a bound.
  const bool is_known_off = Fails(of_known.verdict) &&
                            !(result.reference_error <= LargestGap(right.native, right.oracle) / 2);
  bool is_subject_off = false;
  if (subject.defined()) {
    result.subject_error = LargestGap(subject, known);
    is_subject_off = (is_known_off || result.subject_error > 0) &&
                     (Fails(Compare(subject, right).verdict) || PicksOthers(subject, known, right));
  }
  if (is_known_off && is_subject_off) {
    result.off = result.subject_error < result.reference_error / 4 ? "reference" : "all";
  } else if (is_known_off || is_subject_off) {
    result.off = is_known_off ? "expected" : "subject";
  } else if (of_known.verdict == Verdict::kInconclusive &&
             result.subject_error.value_or(result.reference_error) > 0) {
    result.off = "unknown";
  }
  return result;
}

std::string CauseOf(const ExpectedOutput& miss, bool may_be_stand_in) {
  static const std::map<std::string_view, std::string_view> kWho = {
      {"subject", "the subject is off: LibTorch gives the expected values"},
      {"reference", "the reference is off: the subject gives the expected values"},
      {"expected",
       "the expected values are off, or are for other inputs or weights: no side gives them"},
      {"unknown",
       "rounding, or an op that is random or has no reference, explains too much of the values to "
       "tell"},
      {"all", "the subject, LibTorch and the expected values all differ"}};
  return Format(
      "{}; the largest differences from them are {}{:.3g} for LibTorch, and rounding explains "
      "{:.2g}",
      may_be_stand_in ? "an op that has no reference is off, or the expected values are"
                      : kWho.at(miss.off),
      miss.subject_error ? Format("{:.3g} for the subject and ", *miss.subject_error) : "",
      miss.reference_error, miss.tolerance);
}

}  // namespace

std::vector<std::filesystem::path> ExpectedSets(const std::filesystem::path& path,
                                                const Function& function, size_t samples) {
  std::vector<std::filesystem::path> sets = SamplesIn(path, function);
  // Arrays may also be the several outputs of one set.
  if (sets.empty() || (sets[0].extension() == ".npy" && (samples == 1 || sets.size() != samples)))
    return {path};
  if (sets.size() > 1 && sets.size() != samples) {
    throw InputError(path.string(), Format("it has {} of outputs, and the inputs are {}",
                                           Count(sets.size(), "set"), Count(samples, "sample")));
  }
  return sets;
}

std::vector<ExpectedOutput> CheckExpected(const std::filesystem::path& path,
                                          const reference::Job& job,
                                          const Observations& observations, Judgement& judgement) {
  const Function& function = *job.function;
  const bool is_test_data = onnx::IsTestData(path);
  const std::vector<reference::Expectation> rights = ExpectationsOfResults(job);
  if (judgement.outputs.size() < rights.size()) return {};  // A divergence stopped the reference.
  const std::vector outputs(judgement.outputs.begin(),
                            judgement.outputs.begin() + std::ssize(rights));
  const TensorFile file = is_test_data ? OutputsIn(path, outputs) : ReadTensors(path);
  if (file.tensors.empty()) throw InputError(path.string(), "it holds no tensor");
  const bool is_random = std::ranges::any_of(judgement.ops, IsRandom);
  std::map<size_t, Tensor> expected;
  for (const auto& [name, tensor] : file.tensors) {
    const size_t i = OutputIndexOf(name, file.tensors.size() == 1, outputs);
    if (i >= outputs.size() || expected.contains(i)) {
      throw InputError(path.string(), Format("'{}' names no further output of the model's {}; call "
                                             "them output0, output1 and so on",
                                             name, outputs.size()));
    }
    expected[i] =
        AsComputed(TypedAs(file, name, outputs[i].dtype, outputs[i].shape), outputs[i].dtype);
    if (expected[i].shape() != outputs[i].shape && !is_random && job.stand_ins.empty()) {
      throw InputError(path.string(), Format("'{}' is {}, but output {} of the model is {}", name,
                                             Describe(tensor), i, Describe(rights[i].native)));
    }
  }

  std::vector<ExpectedOutput> results;
  for (const auto& [i, known] : expected) {
    const std::string& key = outputs[i].value;
    Tensor subject = observations.values.contains(key) ? observations.values.at(key) : Tensor();
    if (const Outputs* shipped = observations.FindShippedOutputs();
        shipped != nullptr && i < shipped->results.size())
      subject = shipped->results[i];
    ExpectedOutput& result = results.emplace_back(Weigh(known, subject, rights[i], is_test_data));
    result.value = key;
    const bool is_in_doubt = result.off == "expected" && (is_random || !job.stand_ins.empty());
    if (is_in_doubt && (is_random || !IsFarOff(Converted(known, outputs[i].dtype), rights[i])))
      result.off = "unknown";
    if (result.off.empty()) continue;
    const bool is_unknown = result.off == "unknown";
    if (is_unknown) judgement.undecided_outputs.push_back(key);
    OpResult& row = judgement.ops.emplace_back(
        FunctionRow(function, is_unknown ? Verdict::kInconclusive : Verdict::kDiverge,
                    CauseOf(result, is_in_doubt && !is_unknown)));
    row.evidence = Evidence::kWeak;
    row.value = key;
    row.op = "expected output";
  }
  return results;
}

void KeepWorst(const std::vector<ExpectedOutput>& next, std::vector<ExpectedOutput>& outputs) {
  const auto severity = [](const ExpectedOutput& output) {
    return std::tuple(!output.off.empty(), output.off != "unknown", output.subject_error);
  };
  for (const ExpectedOutput& output : next) {
    const auto kept = std::ranges::find(outputs, output.value, &ExpectedOutput::value);
    if (kept == outputs.end()) {
      outputs.push_back(output);
    } else if (severity(output) > severity(*kept)) {
      *kept = output;
    }
  }
}

}  // namespace difftest::harness
