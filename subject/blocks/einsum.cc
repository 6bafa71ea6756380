#include "subject/blocks/einsum.h"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <set>

#include "subject/blocks/products.h"
#include "subject/blocks/reductions.h"

namespace difftest::subject {
namespace {

// One for each axis. A letter stands for itself, and the axes of an ellipsis count from −1 down.
using Labels = std::vector<int>;

constexpr std::string_view kEllipsis = "...";

int64_t LettersIn(std::string_view term) {
  return std::ranges::count_if(term, [](unsigned char c) { return std::isalpha(c) != 0; });
}

Labels LabelsOf(std::string_view term, int64_t spanned) {
  const size_t dots = term.find(kEllipsis);
  const bool has_dots = dots != std::string_view::npos;
  Require(std::ssize(term) == LettersIn(term) + (has_dots ? std::ssize(kEllipsis) : 0),
          "the equation has more than letters and one ellipsis in a term");
  Labels labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (term[i] != '.') labels.push_back(term[i]);
    for (int64_t axis = -spanned; i == dots && axis < 0; ++axis)
      labels.push_back(static_cast<int>(axis));
  }
  return labels;
}

// With an axis for each of `all`. A label that it has twice takes the diagonal.
View Aligned(const View& x, const Labels& own, const Labels& all) {
  Require(own.size() == x.rank(), "a term does not fit its operand's axes");
  Layout layout = {Shape(all.size(), 1), Shape(all.size(), 0), x.layout.offset};
  for (size_t axis = 0; axis < own.size(); ++axis) {
    const auto first = static_cast<size_t>(std::ranges::find(own, own[axis]) - own.begin());
    Require(x.shape()[axis] == x.shape()[first], "a label names axes of two sizes");
    const auto place = std::ranges::find(all, own[axis]) - all.begin();
    layout.shape[place] = x.shape()[axis];
    layout.strides[place] += x.layout.strides[axis];
  }
  return x.With(layout);
}

View SumOver(Graph& graph, const View& x, const std::vector<int64_t>& axes) {
  if (axes.empty()) return x;
  const View terms = IsFloat(x.dtype) ? x : graph.Cast(x, DType::kI64);  // As in `sum`.
  return ReduceAxes(graph, terms, Reduction::kSum, axes, true);
}

// Multiplies two aligned operands, and sums the axes that nothing needs afterwards.
View Join(Graph& graph, View a, View b, const std::vector<bool>& is_summed) {
  BroadcastShapes(a.shape(), b.shape());
  Axes batch;
  Axes rows;
  Axes depth;
  Axes columns;
  for (size_t axis = 0; axis < a.rank(); ++axis) {
    const bool in_a = a.shape()[axis] != 1;
    const bool in_b = b.shape()[axis] != 1;
    if (in_a && in_b) {
      (is_summed[axis] ? depth : batch).push_back(axis);
      continue;
    }
    View& owner = in_b ? b : a;
    if (is_summed[axis] && (in_a || in_b))
      owner = SumOver(graph, owner, {static_cast<int64_t>(axis)});
    (in_b ? columns : rows).push_back(axis);
  }
  const DType dtype = IsFloat(a.dtype) || a.dtype != b.dtype ? ComputeType(a.dtype) : a.dtype;
  if (depth.empty()) return graph.Map("mul", {a, b}, dtype);

  const auto joined = [](std::initializer_list<Axes> groups) {
    Axes order;
    for (const Axes& group : groups) order.insert(order.end(), group.begin(), group.end());
    return order;
  };
  const auto stacked = [&](const View& x, const Axes& height, const Axes& width) {
    const auto size = [&](const Axes& axes) { return x.Permute(axes).layout.size(); };
    return graph.Reshape(x.Permute(joined({batch, height, width})),
                         {size(batch), size(height), size(width)});
  };
  const View product =
      graph.Cast(MultiplyWide(graph, stacked(a, rows, depth), stacked(b, depth, columns)), dtype);
  Shape shape = a.Permute(joined({batch, rows})).shape();
  for (const size_t axis : columns) shape.push_back(b.shape()[axis]);
  shape.resize(a.rank(), 1);
  return graph.Reshape(product, shape).Permute(Inverse(joined({batch, rows, columns, depth})));
}

}  // namespace

View Contract(Graph& graph, std::string equation, const std::vector<View>& operands) {
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::vector<Labels> terms;
  std::multiset<int> mentions;
  for (size_t start = 0; const View& x : operands) {
    Require(start <= std::min(arrow, equation.size()), "the equation has too few terms");
    const size_t end = std::min({equation.find(',', start), arrow, equation.size()});
    const std::string_view term = std::string_view(equation).substr(start, end - start);
    terms.push_back(LabelsOf(term, std::ssize(x.shape()) - LettersIn(term)));
    mentions.insert(terms.back().begin(), terms.back().end());
    start = end + 1;
  }
  Require(std::ranges::count(equation, ',') + 1 == std::ssize(operands),
          "the equation has too many terms");

  Labels all(mentions.begin(), mentions.end());
  all.erase(std::ranges::unique(all).begin(), all.end());
  Labels result = all;
  std::erase_if(result, [&](int label) { return label > 0 && mentions.count(label) > 1; });
  if (arrow != std::string::npos)
    result = LabelsOf(equation.substr(arrow + 2), all.empty() ? 0 : std::max(-all[0], 0));
  const size_t count = all.size();
  std::erase_if(all, [&](int label) { return std::ranges::count(result, label) > 0; });
  all.insert(all.begin(), result.begin(), result.end());
  Require(all.size() == count, "the result has a label twice, or one that no operand has");

  View y = Aligned(operands.at(0), terms[0], all);
  for (size_t i = 1; i < operands.size(); ++i) {
    std::vector<bool> is_summed(count);
    for (size_t axis = result.size(); axis < count; ++axis) {
      is_summed[axis] = std::ranges::none_of(
          terms | std::views::drop(i + 1),
          [&](const Labels& term) { return std::ranges::count(term, all[axis]) > 0; });
    }
    y = Join(graph, y, Aligned(operands[i], terms[i], all), is_summed);
  }
  std::vector<int64_t> rest;
  for (int64_t axis = std::ssize(result); axis < std::ssize(all); ++axis) {
    if (y.shape()[axis] != 1 || operands.size() == 1) rest.push_back(axis);
  }
  return SumOver(graph, y, rest).Permute(IdentityOrder(result.size()));
}

}  // namespace difftest::subject
