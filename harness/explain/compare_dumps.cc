#include "harness/explain/compare_dumps.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "harness/explain/causes/diagnose.h"
#include "harness/explain/causes/explain.h"
#include "harness/explain/precision/closeness.h"
#include "harness/judge/compare.h"

namespace difftest::harness {
namespace {

using Tensors = std::vector<std::pair<std::string, Tensor>>;
using Pairs = std::vector<std::pair<size_t, size_t>>;

// Those after the first few mostly inherit their differences.
constexpr int kMostExplained = 3;

Pairs ByName(const Tensors& a, const Tensors& b) {
  std::map<std::string, size_t> places;
  for (const auto& [name, x] : b) places.emplace(name, places.size());
  Pairs pairs;
  for (size_t i = 0; i < a.size(); ++i) {
    if (places.contains(a[i].first)) pairs.emplace_back(i, places.at(a[i].first));
  }
  return pairs;
}

// A quick measure, from a few elements: 1 if they are the same, and 0 if they are unrelated.
double Likeness(const Tensor& a, const Tensor& b) {
  constexpr int64_t kSamples = 61;
  double apart = 0;
  double size = 0;
  for (int64_t k = 0; k < std::min(kSamples, a.size()); ++k) {
    const int64_t i = a.size() <= kSamples ? k : k * a.size() / kSamples;
    if (!std::isfinite(a.At(i) - b.At(i))) continue;
    apart += std::abs(a.At(i) - b.At(i));
    size += std::abs(a.At(i)) + std::abs(b.At(i));
  }
  return apart == 0 ? 1 : 1 - apart / size;
}

// One pair that is alike outweighs several that share only a shape.
float Worth(const Tensor& a, const Tensor& b) {
  constexpr double kOfShape = 0.05;
  return static_cast<float>(kOfShape + std::pow(Likeness(a, b), 4));
}

// Pairs of one shape that keep both orders. Where one engine shows values that the other fuses
// away, there is a choice, and the values decide it.
Pairs ByOrderAndShape(const Tensors& a, const Tensors& b) {
  constexpr size_t kMostCells = 50'000'000;
  if (a.size() * b.size() > kMostCells)
    throw InputError("the dumps have too many tensors to pair by order; give --names");
  std::vector best(a.size() + 1, std::vector<float>(b.size() + 1));
  for (size_t i = a.size(); i-- > 0;) {
    for (size_t k = b.size(); k-- > 0;) {
      const bool fits = a[i].second.shape() == b[k].second.shape();
      const float paired = fits ? best[i + 1][k + 1] + Worth(a[i].second, b[k].second) : 0;
      best[i][k] = std::max({paired, best[i + 1][k], best[i][k + 1]});
    }
  }
  Pairs pairs;
  for (size_t i = 0, k = 0; i < a.size() && k < b.size();) {
    if (best[i][k] == best[i + 1][k]) {
      ++i;
    } else if (best[i][k] == best[i][k + 1]) {
      ++k;
    } else {
      pairs.emplace_back(i++, k++);
    }
  }
  return pairs;
}

// The RMS of what is finite and not masked.
double UsualSize(const Tensor& x) {
  double squares = 0;
  double count = 0;
  for (int64_t i = 0; i < x.size(); ++i) {
    if (!std::isfinite(x.At(i)) || LooksMasked(x.At(i))) continue;
    squares += x.At(i) * x.At(i);
    ++count;
  }
  return std::sqrt(squares / std::max(count, 1.0));
}

// B as if it were judged by A, with `share` of an element and of the tensor's usual size allowed.
Example ExampleOf(const Tensor& a, const Tensor& b, double share) {
  Example example = {b, Widened(a), Tensor(DType::kF64, a.shape())};
  const double usual = UsualSize(a);
  for (int64_t i = 0; i < a.size(); ++i) {
    const double x = a.At(i);
    const double y = b.At(i);
    const double bound = std::isfinite(x) ? share * std::max(std::abs(x), usual) : 0;
    const bool is_same = x == y || (std::isnan(x) && std::isnan(y));
    const double ratio =
        std::isfinite(x - y) && bound > 0 ? std::abs(x - y) / bound : kLargestRatio;
    example.bound.data<double>()[i] = bound;
    if (example.ratios.emplace_back(is_same ? 0 : ratio) > 1) example.wrong.push_back(i);
  }
  return example;
}

// The diagnosis speaks of a right and a wrong side, and here there are none.
std::vector<std::string> Neutral(std::vector<std::string> clauses) {
  for (std::string& text : clauses) {
    for (const auto& [judging, neutral] :
         {std::pair<std::string_view, std::string_view>("is wrong", "differs"),
          {"wrong", "differing"},
          {"NaN is right", "A has NaN"},
          {"the result", "A"}}) {
      for (size_t at = 0; (at = text.find(judging, at)) != std::string::npos;)
        text.replace(at, judging.size(), neutral);
    }
  }
  return clauses;
}

void Measure(const Tensor& a, const Tensor& b, std::optional<double> min_sqnr_db, bool explains,
             TensorPair& pair) {
  if (a.shape() != b.shape()) {
    const std::optional<Note> note = ShapePattern(b.shape(), a.shape());
    pair.patterns = {note ? note->text : "the shapes differ"};
    return;
  }
  Closeness closeness;
  closeness.Add(b, a);
  const double unit = std::max(UnitRoundoff(a.dtype()), UnitRoundoff(b.dtype()));
  const Example example =
      ExampleOf(a, b, min_sqnr_db ? std::pow(10, -*min_sqnr_db / 20) : std::sqrt(unit));
  pair.parts = min_sqnr_db ? closeness.sqnr_db() < *min_sqnr_db : !example.wrong.empty();
  pair.sqnr_db = closeness.sqnr_db();
  pair.cosine = closeness.cosine();
  pair.max_difference = Distance(b, example.oracle).max_error;
  pair.differing = std::ssize(example.wrong);
  if (!pair.parts || !explains || example.wrong.empty()) return;
  pair.patterns = Neutral(Clauses(Explain(example, nullptr, {}).diagnosis));
  pair.picture = PictureOf(example);
}

std::vector<std::string> Unpaired(const Tensors& tensors, const auto& paired) {
  const std::set<size_t> places(paired.begin(), paired.end());
  std::vector<std::string> names;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!places.contains(i)) names.push_back(tensors[i].first);
  }
  return names;
}

}  // namespace

DumpComparison CompareDumps(const DumpSubject& a, const DumpSubject& b,
                            std::optional<double> min_sqnr_db) {
  const Tensors first = a.InOrder();
  const Tensors second = b.InOrder();
  const Pairs named = ByName(first, second);
  const Pairs pairs = named.empty() ? ByOrderAndShape(first, second) : named;
  const auto path = [](const DumpSubject& dump) {
    return dump.name().substr(dump.name().find(':') + 1);
  };
  DumpComparison result = {path(a),
                           path(b),
                           named.empty() ? "order and shape" : "name",
                           min_sqnr_db,
                           Unpaired(first, pairs | std::views::keys),
                           Unpaired(second, pairs | std::views::values)};
  for (int explained = 0; const auto& [i, k] : pairs) {
    const Tensor& x = first[i].second;
    const Tensor& y = second[k].second;
    TensorPair pair = {first[i].first, second[k].first, Describe(x), Describe(y), x.size()};
    Measure(x, y, min_sqnr_db, explained < kMostExplained, pair);
    if (pair.parts && explained++ == 0) result.first = result.pairs.size();
    result.pairs.push_back(std::move(pair));
  }
  return result;
}

std::string_view DumpComparison::verdict() const {
  if (pairs.empty()) return "inconclusive";
  return first ? "part" : "alike";
}

void ListFields(Fields& fields, DumpComparison& comparison) {
  fields.Derived("format", 1);
  fields.Derived("verdict", comparison.verdict());
  fields("a", comparison.a);
  fields("b", comparison.b);
  fields("paired_by", comparison.paired_by);
  fields("min_sqnr_db", comparison.min_sqnr_db);
  fields("first", comparison.first);
  fields("only_in_a", comparison.only_in_a);
  fields("only_in_b", comparison.only_in_b);
  fields("pairs", comparison.pairs);
}

}  // namespace difftest::harness
