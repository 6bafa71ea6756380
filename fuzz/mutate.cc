#include "fuzz/mutate.h"

#include <algorithm>
#include <ranges>

#include "fuzz/data.h"
#include "fuzz/edit.h"
#include "fuzz/op_table.h"

namespace difftest::fuzz {
namespace {

// Sizes up to this are a window's or a number of heads, and are what the model is about.
constexpr int64_t kStructuralSize = 8;

// A size changes alike wherever it stands, so that what fitted together still does.
void MapSizes(Case& c, const std::function<int64_t(int64_t)>& map) {
  std::map<int64_t, int64_t> mapped;
  for (const SizeSlot& slot : SizeSlots(c)) {
    if (!mapped.contains(slot.size)) mapped[slot.size] = map(slot.size);
    Resize(c, slot, mapped.at(slot.size));
  }
}

void MutateSizes(Draw& draw, Case& c) {
  const auto budget = draw.Weighted<int64_t>({{80, 3000}, {19, 20'000}, {1, 400'000}});
  if (draw.Flip()) {
    // Halving keeps most reshapes and strided neighbours valid.
    for (int round = 0; round < 12 && c.elements() > budget; ++round)
      MapSizes(c, [](int64_t size) { return size > kStructuralSize ? (size + 1) / 2 : size; });
  } else if (c.elements() > budget) {
    MapSizes(c, [&](int64_t size) {
      return size > kStructuralSize ? std::min(size, draw.Pick({4, 8, 8, 16}) + draw.Between(-1, 1))
                                    : size;
    });
  }
  if (draw.Flip())
    MapSizes(c, [&](int64_t size) { return draw.OneIn(3) ? size + draw.Between(-1, 1) : size; });
  if (!draw.OneIn(5)) return;
  for (Variable& x : c.variables) {  // A larger batch.
    if (x.source != Variable::Source::kInput || x.shape.size() < 2 || x.shape[0] != 1) continue;
    Resize(c, {.size = 1, .leaf = Ref{static_cast<size_t>(&x - c.variables.data())}}, 2);
  }
}

void MutateDTypes(Draw& draw, Case& c) {
  const DType own = c.DTypeOf(c.steps[0]);
  // ONNX's quantizers have no f64, and most of its ops had no bf16 until opset 22.
  if (c.is_onnx() && IsFloat(own)) return Retype(c, own, draw.Pick({DType::kF16, DType::kF32}));
  if (!IsFloat(own)) return;
  Retype(c, own,
         c.is_mil() ? draw.Pick({DType::kF16, DType::kF32})
                    : draw.Pick({DType::kF16, DType::kBF16, DType::kF32, DType::kF64}));
}

// Redraws a parameter that is a number or a leaf.
void Redraw(Case& c, Operand& value, const std::function<double(DType)>& element) {
  if (std::holds_alternative<double>(value)) value = element(DType::kF32);
  if (std::holds_alternative<int64_t>(value)) value = static_cast<int64_t>(element(DType::kI64));
  const Ref* ref = std::get_if<Ref>(&value);
  if (ref == nullptr || !c[*ref].is_leaf()) return;
  Variable& x = c[*ref];
  x.contents = Tensor(x.dtype, x.shape);
  for (int64_t i = 0; i < x.contents.size(); ++i) x.contents.Set(i, element(x.dtype));
}

void MutateQuantizer(Draw& draw, Case& c, Step& step) {
  const auto* least = step.Find<int64_t>("quant_min");
  const auto* most = step.Find<int64_t>("quant_max");
  for (auto& [name, value] : step.arguments) {
    if (PlainName(name) == "scale" && draw.Flip()) {
      Redraw(c, value, [&, scale = 0.0](DType dtype) mutable {
        if (scale == 0) scale = DrawScale(draw, dtype);
        return scale * draw.Pick({1.0, 1.0, 0.75});
      });
    } else if (PlainName(name) == "zero_point" && draw.Flip()) {
      Redraw(c, value, [&](DType dtype) {
        Range codes = SizeOf(dtype) == 1 ? RangeOf(dtype) : Range{0, 127};
        if (least != nullptr && most != nullptr)
          codes = {static_cast<double>(*least), static_cast<double>(*most)};
        return static_cast<double>(DrawZeroPoint(draw, codes));
      });
    }
  }
}

// The scale of the quantizer that reads the leaf, if one does.
std::optional<double> QuantizerScale(const Case& c, Ref leaf) {
  for (const Step& step : c.steps) {
    if (RoleOf(step.op) != Role::kQuantize || step.Reads()[0] != leaf) continue;
    if (const auto* number = step.Find<double>("scale")) return *number;
    const Ref* scales = step.Find<Ref>(c.is_onnx() ? "y_scale" : "scale");
    if (scales != nullptr && c[*scales].contents.size() > 0) return c[*scales].contents.At(0);
  }
  return std::nullopt;
}

void Refill(Draw& draw, Case& c) {
  const Pattern pattern = DrawPattern(draw, CaseKind::kMutation);
  for (size_t i = 0; i < c.variables.size(); ++i) {
    Variable& x = c.variables[i];
    if (!x.is_leaf()) continue;
    const bool is_positive = IsReadAs(c, {i}, {"running_var", "input_var", "var", "scale"});
    const bool is_data = x.source == Variable::Source::kInput && !is_positive &&
                         (IsFloat(x.dtype) || SizeOf(x.dtype) == 1) &&
                         !IsReadAs(c, {i}, {"zero_point", "indices"});
    if (x.contents.defined() && !is_data) continue;
    x.pattern = is_data ? pattern : Pattern::kNormal;
    x.contents = (is_positive ? FillPositive : Fill)(x.dtype, x.shape, x.pattern, draw.Bits());
    if (const std::optional<double> scale = QuantizerScale(c, {i}); scale && draw.Flip()) {
      x.pattern = draw.Flip() ? Pattern::kTies : Pattern::kSaturating;
      x.contents = FillForQuantizer(x.dtype, x.shape, x.pattern, *scale, draw.Bits());
    }
  }
  WrapIndices(c);
}

}  // namespace

Mutator::Mutator(const std::vector<Case>& models, const std::vector<std::string>& ops) {
  for (const Case& model : models) {
    for (size_t step = 0; step < model.steps.size(); ++step) {
      const std::string& op = model.steps[step].op;
      if (std::ranges::count(ops, op) > 0) sites_[op].push_back({&model, step});
    }
  }
}

std::vector<size_t> Mutator::Neighbourhood(Draw& draw, Site site, int64_t count) const {
  // Neighbours are near in the order of a run too, but for a skip connection.
  constexpr size_t kReach = 48;
  const std::vector<Step>& steps = site.model->steps;
  const auto feeds = [&](size_t from, size_t to) {
    return std::ranges::find_first_of(steps[from].results, steps[to].Reads()) !=
           steps[from].results.end();
  };
  std::vector<size_t> chosen = {site.step};
  while (std::ssize(chosen) < count) {
    std::vector<size_t> neighbours;
    for (size_t i = site.step - std::min(site.step, kReach);
         i < std::min(steps.size(), site.step + kReach); ++i) {
      const auto touches = [&](size_t member) {
        return i < member ? feeds(i, member) : feeds(member, i);
      };
      if (std::ranges::count(chosen, i) == 0 && std::ranges::any_of(chosen, touches) &&
          sites_.contains(steps[i].op))
        neighbours.push_back(i);
    }
    if (neighbours.empty()) break;
    chosen.push_back(draw.Pick(neighbours));
  }
  std::ranges::sort(chosen);
  return chosen;
}

Case Mutator::Next(Draw& draw, const Runner& run) const {
  constexpr int kTries = 12;
  const std::vector<Site>& sites =
      std::next(sites_.begin(), draw.Between(0, std::ssize(sites_) - 1))->second;
  const Site site = draw.Pick(sites);
  for (int tries = 0;; ++tries) {
    const int64_t count = tries < kTries / 2 ? draw.Between(1, 6 - tries) : 1;
    Case c = Excerpt(*site.model, Neighbourhood(draw, site, count));
    c.kind = CaseKind::kMutation;
    ForgetResults(c);
    if (tries < kTries) {
      MutateSizes(draw, c);
      if (draw.OneIn(3)) MutateDTypes(draw, c);
      for (Step& step : c.steps) MutateQuantizer(draw, c, step);
    }
    Refill(draw, c);
    if (Evaluate(c, run) || tries == kTries) return c;
  }
}

}  // namespace difftest::fuzz
