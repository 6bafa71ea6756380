#include "harness/judge/expected.h"

#include <algorithm>
#include <cmath>

#include "harness/data/samples.h"
#include "harness/judge/weak_bound.h"
#include "ir/files/tensor_file.h"
#include "ir/format.h"
#include "ir/onnx/tensors.h"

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

TensorFile OutputsIn(const std::filesystem::path& test_data) {
  TensorFile file;
  for (const Tensor& x : onnx::ReadTestData(test_data, "output"))
    file.tensors.emplace(Format("output #{}", file.tensors.size()), x);
  return file;
}

struct Gap {
  double largest = 0;
  bool is_close = true;
};

Gap Between(const Tensor& a, const Tensor& b, const Tensor& tolerance) {
  if (a.shape() != b.shape()) return {HUGE_VAL, false};
  const double unit = std::max(UnitRoundoff(a.dtype()), UnitRoundoff(b.dtype()));
  Gap gap;
  for (int64_t i = 0; i < a.size(); ++i) {
    const double x = a.At(i);
    const double y = b.At(i);
    if (x == y || (std::isnan(x) && std::isnan(y)) || std::isinf(tolerance.At(i))) continue;
    const double error = std::isfinite(x - y) ? std::abs(x - y) : HUGE_VAL;
    gap.largest = std::max(gap.largest, error);
    gap.is_close &= std::isfinite(error) && error <= tolerance.At(i) + unit * std::abs(y);
  }
  return gap;
}

// A tolerance as large as the values would pass anything.
bool Tells(double tolerance, const Tensor& expected) {
  double largest = 0;
  for (int64_t i = 0; i < expected.size(); ++i)
    largest = std::max(largest, std::abs(expected.At(i)));
  return tolerance <= largest;
}

ExpectedOutput Compare(const Tensor& expected, const Tensor& subject, const Tensor& native,
                       const Tensor& exact, bool is_test_data) {
  const Tensor tolerance = WithWeakBound({native, exact, {}}).bound.Clone();
  double least = 0;
  for (int64_t i = 0; i < tolerance.size(); ++i)
    least = i == 0 ? tolerance.At(i) : std::min(least, tolerance.At(i));
  // ONNX's own runner allows this much, and some of its outputs are typed in with four digits.
  for (int64_t i = 0; is_test_data && IsFloat(expected.dtype()) && i < tolerance.size(); ++i) {
    if (std::isfinite(expected.At(i)))
      tolerance.Set(i, std::max(tolerance.At(i), 1e-7 + 1e-3 * std::abs(expected.At(i))));
  }
  const Gap reference = Between(native, expected, tolerance);
  const Gap own = subject.defined() ? Between(subject, expected, tolerance) : reference;
  ExpectedOutput result = {.reference_error = reference.largest, .tolerance = least};
  if (subject.defined()) result.subject_error = own.largest;
  if (own.is_close && reference.is_close && !Tells(result.tolerance, expected)) {
    result.off = "unknown";
  } else if (own.is_close != reference.is_close) {
    result.off = own.is_close ? "reference" : "subject";
  } else if (!own.is_close) {
    result.off =
        !subject.defined() || Between(subject, native, tolerance).is_close ? "expected" : "all";
  }
  return result;
}

std::string CauseOf(const ExpectedOutput& miss) {
  static const std::map<std::string_view, std::string_view> kWho = {
      {"subject", "the subject is off: LibTorch gives the expected values"},
      {"reference", "the reference is off: the subject gives the expected values"},
      {"expected",
       "the expected values are off, or are for other inputs or weights: no side gives them"},
      {"unknown", "LibTorch is too far from its own run in fp64 to tell, as after a random op"},
      {"all", "the subject, LibTorch and the expected values all differ"}};
  return Format(
      "{}; the largest differences from them are {}{:.3g} for LibTorch, and rounding explains "
      "{:.2g}",
      kWho.at(miss.off),
      miss.subject_error ? Format("{:.3g} for the subject and ", *miss.subject_error) : "",
      miss.reference_error, miss.tolerance);
}

}  // namespace

std::vector<ExpectedOutput> CheckExpected(const std::filesystem::path& path,
                                          const Function& function,
                                          const Observations& observations, const FreeRun& free_run,
                                          Judgement& judgement) {
  const std::vector<std::filesystem::path> samples = SamplesIn(path, function);
  const std::filesystem::path folder = samples.empty() ? path : samples[0];
  const bool is_test_data = onnx::IsTestData(folder);
  const TensorFile file = is_test_data ? OutputsIn(folder) : ReadTensors(path);
  const std::vector<Tensor>& natives = free_run.native.results;
  if (file.tensors.empty()) throw InputError(path.string(), "it holds no tensor");
  if (judgement.outputs.size() < natives.size()) return {};  // A divergence stopped the reference.
  const std::vector outputs(judgement.outputs.begin(),
                            judgement.outputs.begin() + std::ssize(natives));
  std::map<size_t, Tensor> expected;
  for (const auto& [name, tensor] : file.tensors) {
    const size_t i = OutputIndexOf(name, file.tensors.size() == 1, outputs);
    if (i >= outputs.size() || expected.contains(i)) {
      throw InputError(path.string(), Format("'{}' names no further output of the model's {}; call "
                                             "them output0, output1 and so on",
                                             name, outputs.size()));
    }
    expected[i] = TypedAs(file, name, outputs[i].dtype, outputs[i].shape);
    if (expected[i].shape() != outputs[i].shape) {
      throw InputError(path.string(), Format("'{}' is {}, but output {} of the model is {}", name,
                                             Describe(tensor), i, Describe(natives[i])));
    }
  }

  std::vector<ExpectedOutput> results;
  for (const auto& [i, known] : expected) {
    const std::string& key = outputs[i].value;
    Tensor subject = observations.values.contains(key) ? observations.values.at(key) : Tensor();
    if (observations.outputs && i < observations.outputs->results.size())
      subject = observations.outputs->results[i];
    ExpectedOutput& result = results.emplace_back(
        Compare(known, subject, natives[i], free_run.exact.results.at(i), is_test_data));
    result.value = key;
    if (result.off.empty()) continue;
    OpResult& row = judgement.ops.emplace_back();
    const bool is_unknown = result.off == "unknown";
    if (is_unknown) judgement.undecided_outputs.push_back(key);
    row.verdict = is_unknown ? Verdict::kInconclusive : Verdict::kDiverge;
    row.evidence = Evidence::kWeak;
    row.cause = CauseOf(result);
    row.function = function.name;
    row.value = key;
    row.op = "expected output";
    row.line = function.location.line;
  }
  return results;
}

}  // namespace difftest::harness
