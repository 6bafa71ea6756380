#include "fuzz/builder.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <stdexcept>
#include <utility>

#include "ir/onnx/types.h"

namespace difftest::fuzz {
namespace {

using Source = Variable::Source;

// From here on, a case is made large on purpose: engines split such work among threads.
constexpr int64_t kLarge = 32768;

// The first that has attention, and the last that ONNX Runtime has most kernels for.
constexpr int kOnnxOpset = 23;

int64_t DrawBudget(Draw& draw, CaseKind kind) {
  if (kind != CaseKind::kOp)
    return draw.Weighted<int64_t>({{120, 96}, {70, 400}, {9, 3000}, {1, kLarge}});
  return draw.Weighted<int64_t>(
      {{1100, 48}, {650, 300}, {215, 2500}, {50, kLarge}, {3, 4 * kLarge}});
}

// Many processors take a hundred times as long over denormals, and a long sum of equal terms has
// each of its elements replayed. Neither fits a timeout at a layer's size.
Pattern Affordable(Pattern pattern) {
  using enum Pattern;
  return pattern == kTiny || pattern == kDenormal || pattern == kConstant ? kNormal : pattern;
}

}  // namespace

Builder::Builder(const rc::Random& random, CaseKind kind)
    : Draw(random),
      case_{kind},
      budget_(DrawBudget(*this, kind)),
      pattern_(DrawPattern(*this, kind)),
      layer_draw_(rc::Random(random).split()) {}

std::optional<Layer> Builder::MaybeLayer(int64_t odds, int64_t most_elements) {
  std::optional<Draw> draw = std::exchange(layer_draw_, std::nullopt);
  if (draw && draw->OneIn(odds)) {
    layer_ = DrawLayer(*draw, most_elements);
    budget_ = layer_->elements();
    pattern_ = Affordable(pattern_);
  }
  return layer_;
}

bool Builder::Generate(const OpRow& op, std::optional<Ref> focus, std::optional<Ref> partner) {
  partner_ = partner;
  op_ = &op;
  if (onnx::IsOnnxOp(op.name)) case_.onnx_opset = op.onnx_opset > 0 ? op.onnx_opset : kOnnxOpset;
  // A reduction is where the order of work shows most, and so where size matters most.
  if (case_.kind == CaseKind::kOp && op.role == Role::kReduction && OneIn(9)) budget_ = kLarge;
  in_place_ = Step{op.name, {}}.writes_in_place();
  focus_ = focus;
  self_ = std::nullopt;
  first_variable_ = case_.variables.size();
  first_step_ = case_.steps.size();
  op.generate(*this);
  if (!focus || self_ == focus) return true;
  Undo();
  return false;
}

void Builder::Undo() {
  case_.variables.resize(first_variable_);
  case_.steps.resize(first_step_);
}

Ref Builder::Root(Ref x) const {
  const Step* step = case_.Producer(x);
  const bool aliases =
      step != nullptr && (step->writes_in_place() || RoleOf(step->op) == Role::kView);
  return aliases ? Root(step->Reads()[0]) : x;
}

int64_t Builder::Size(int64_t most) {
  most = std::max<int64_t>(most, 1);
  const int64_t beside = Between(-1, 1);
  const auto size =
      Weighted<int64_t>({{3, 1},
                         {9, Between(2, 5)},
                         {4, Between(6, 13)},
                         {4, Pick({8, 8, 16, 16, 24, 32, 48, 64, 96, 128, 256, 512}) + beside},
                         {1, Between(1, most)}});
  return size <= most ? size : Between(1, most);
}

// Two long axes, which are most often the last two.
std::optional<Shape> Builder::MaybeLayerShape(int64_t rank) {
  const bool reduces = op_ != nullptr && role() == Role::kReduction;
  const std::optional<Layer> layer =
      rank < 2 ? std::nullopt : MaybeLayer(reduces ? 50 : 200, reduces ? kWideLayer : kModestLayer);
  if (!layer) return std::nullopt;
  Shape shape(rank, 1);
  const Ints axes = Flip() ? Permutation(rank) : Ints{rank - 1, rank - 2};
  shape[axes[0]] = layer->longest();
  shape[axes[1]] = layer->middle();
  if (OneIn(3)) std::swap(shape[axes[0]], shape[axes[1]]);
  return shape;
}

Shape Builder::AnyShape(int64_t rank, bool may_be_empty) {
  if (const std::optional<Shape> shape = MaybeLayerShape(rank)) return *shape;
  Shape shape(rank, 1);
  const Ints order = Permutation(rank);
  for (const int64_t axis : order) shape[axis] = Size(budget_ / ElementCount(shape));
  if (rank == 0) return shape;
  if (budget_ > 1000) {
    shape[order[0]] = 1;
    if (rank > 1 && Flip()) shape[order[1]] = 1;
    const int64_t rest = budget_ / ElementCount(shape);
    shape[order[0]] = std::max<int64_t>(rest + Pick<int64_t>({-1, 0, 1, rest / 4, rest / 2}), 1);
  }
  // On a square, a rewrite that mixes up two axes still fits.
  if (rank > 1 && budget_ < 1000 && OneIn(5)) shape[rank - 1] = shape[rank - 2] = Between(2, 4);
  if (may_be_empty && OneIn(40)) shape[order[0]] = 0;
  return shape;
}

Shape Builder::Partner(Shape shape, bool may_grow) {
  enum class Form : uint8_t { kSame, kScalar, kPerColumn, kPerChannel, kAny };
  using enum Form;
  may_grow &= !is_layer();
  const Form form =
      Weighted<Form>({{6, kSame}, {2, kScalar}, {2, kPerColumn}, {2, kPerChannel}, {3, kAny}});
  if (form == kSame) return shape;
  if (form == kScalar || shape.empty()) return may_grow && Between(0, 1) == 1 ? Shape{1} : Shape();
  if (form == kPerColumn) return {shape.back()};
  if (form == kPerChannel && shape.size() > 2) {
    Shape vector(shape.size() - 1, 1);
    vector[0] = shape[1];
    return vector;
  }
  for (int64_t& size : shape) {
    if (OneIn(3)) size = size == 1 && may_grow ? Between(1, 3) : 1;
  }
  if (may_grow && shape.size() < 5 && OneIn(6)) shape.insert(shape.begin(), Between(1, 3));
  return shape;
}

Ints Builder::Axes(int64_t rank) {
  Ints axes = Permutation(rank);
  axes.resize(Flip() ? 1 : Between(1, rank));
  for (int64_t& axis : axes) axis = Spelled(axis, rank);
  return axes;
}

Shape Builder::Sizes(int64_t count, int64_t most) {
  Shape sizes(count);
  for (int64_t& size : sizes) size = Size(most);
  return sizes;
}

Operand Builder::Number(DType dtype) {
  if (dtype == DType::kBool) return Flip();
  const Range range = RangeOf(dtype);
  if (!IsFloat(dtype) || OneIn(4))
    return std::max(Pick<int64_t>({0, 0, 0, 1, 2, 3, -1, -2, 7, 100, -100}),
                    range.lowest < 0 ? int64_t{-100} : 0);
  return Pick(
      {0.5, 0.5, -1.5, 0.1, 1e-3, 6.0, 1e4, 0.0, 0.0, 4 * Uniform() - 2, 4 * Uniform() - 2});
}

Tensor Builder::Data(DType dtype, const Shape& shape, bool is_positive) {
  return (is_positive ? FillPositive : Fill)(dtype, shape, pattern_, Bits());
}

Ref Builder::Input(const Tensor& contents) {
  return case_.Add({Source::kInput, contents.dtype(), contents.shape(), contents});
}

Ref Builder::Constant(const Tensor& contents) {
  return case_.Add({Source::kWeight, contents.dtype(), contents.shape(), contents});
}

// The operands of a case mostly share its pattern: a sum is exact only if all of them are whole.
Ref Builder::Leaf(Source source, DType dtype, const Shape& shape, bool is_positive) {
  const bool is_hostile = pattern_ >= Pattern::kTiny;
  Pattern pattern = OneIn(8) ? DrawPattern(*this, case_.kind) : pattern_;
  if (is_hostile && !case_.variables.empty() && Flip()) pattern = Pattern::kNormal;
  if (is_layer()) pattern = Affordable(pattern);
  return case_.Add({source, dtype, shape,
                    (is_positive ? FillPositive : Fill)(dtype, shape, pattern, Bits()), pattern});
}

// The same elements as a leaf has, but transposed, channels last, with gaps, offset or repeated.
Ref Builder::Strided(Source source, DType dtype, const Shape& shape, bool is_positive,
                     bool may_overlap) {
  const int64_t rank = std::ssize(shape);
  if (rank == 0 || ElementCount(shape) == 0 || !OneIn(rank == 4 ? 3 : 4))
    return Leaf(source, dtype, shape, is_positive);
  const bool is_mil = op().starts_with("mil.");
  const char* permute = is_mil ? "mil.transpose" : "aten.permute";
  Shape stored = shape;
  if (rank > 1 && !OneIn(3)) {
    const Ints order = rank == 4 && !OneIn(3) ? Ints{0, 3, 1, 2} : Permutation(rank);
    for (int64_t axis = 0; axis < rank; ++axis) stored[order[axis]] = shape[axis];
    return Add(case_.is_onnx() ? "onnx.Transpose" : permute,
               {Leaf(source, dtype, stored, is_positive), order}, dtype, shape);
  }
  if (case_.is_onnx()) return Leaf(source, dtype, shape, is_positive);
  const int64_t axis = Between(0, rank - 1);
  if (may_overlap && !is_mil && Flip()) {
    stored[axis] = 1;
    return Add("aten.expand", {Leaf(source, dtype, stored, is_positive), shape, false}, dtype,
               shape);
  }
  const int64_t start = Between(0, is_layer() && shape[axis] < 4 ? 0 : 3);
  const int64_t step = Between(1, budget_ > kWideLayer ? 1 : 2);
  const int64_t end = start + shape[axis] * step;
  stored[axis] = end + Between(0, is_layer() && shape[axis] < 4 ? 0 : 1);
  const Ref base = Leaf(source, dtype, stored, is_positive);
  if (!is_mil) return Add("aten.slice.Tensor", {base, axis, start, end, step}, dtype, shape);
  Ints begins(rank, 0);
  Ints steps(rank, 1);
  begins[axis] = start;
  steps[axis] = step;
  stored[axis] = end;
  return Add("mil.slice_by_index", {base, begins, stored, steps}, dtype, shape);
}

// A model does not write to its weights, and a write to elements that overlap is undefined.
bool Builder::IsWritable(Ref x) const {
  if (Root(x) == x) return case_[x].source != Source::kWeight;
  const Step* step = case_.Producer(x);
  return step->op != "aten.expand" && step->op != "aten.unfold" && IsWritable(step->Reads()[0]);
}

bool Builder::Fits(Ref x, const Need& need) const {
  return std::ranges::count(need.dtypes, dtype(x)) > 0 && rank(x) >= need.least_rank &&
         rank(x) <= need.most_rank && (need.may_be_empty || ElementCount(shape(x)) > 0) &&
         (!in_place_ || IsWritable(x));
}

Ref Builder::Self(const Need& need) {
  if (focus_ && Fits(*focus_, need)) return *(self_ = focus_);
  DType dtype = Pick(need.dtypes);
  if (layer_ && layer_->work() > kMostWorkInAnyDType && role() == Role::kProduct &&
      std::ranges::count(need.dtypes, DType::kF32) > 0)
    dtype = DType::kF32;
  const int64_t rank = std::clamp<int64_t>(Pick({0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4, 4, 4, 5}),
                                           need.least_rank, need.most_rank);
  const Shape shape = need.shape.empty() ? AnyShape(rank, need.may_be_empty) : need.shape;
  const Source source = !in_place_ && OneIn(12) ? Source::kWeight : Source::kInput;
  const bool is_positive = need.prefers_positive && (ElementCount(shape) < 4 || !OneIn(4));
  return *(self_ = Strided(source, dtype, shape, is_positive, !in_place_));
}

bool Builder::MayBeRead(Ref x) const {
  const Step* producer = case_.Producer(x);
  if (producer == nullptr) return true;
  // Rounding may change how many elements these find, and later ops are fitted to one count.
  static const std::set<std::string> kCounting = {"aten.masked_select", "aten.nonzero",
                                                  "onnx.Compress", "onnx.NonZero"};
  const auto is_given = [&](Ref operand) { return case_[Root(operand)].is_leaf(); };
  if (kCounting.contains(producer->op)) return is_given(producer->Reads().back());
  // Floats of four bits pass for float8 in a case, but not in a file.
  const auto* to = producer->op == "onnx.Cast" ? producer->Find<int64_t>("to") : nullptr;
  if (to != nullptr && *to == onnx::CodeOf(DType::kF8E4M3Fn, 4)) return false;
  return !StandsAlone(RoleOf(producer->op));
}

Refs Builder::Shareable(DType dtype, const std::function<bool(const Shape&)>& fits) const {
  Refs shared;
  for (size_t i = 0; i < case_.variables.size(); ++i) {
    const Variable& x = case_.variables[i];
    if (!x.contents.defined() || x.dtype != dtype || !fits(x.shape)) continue;
    if (!MayBeRead({i})) continue;
    // PyTorch does not define a write that overlaps only a part of what the op reads.
    if (in_place_ && self_ && Ref{i} != self_ && Root({i}) == Root(*self_)) continue;
    shared.push_back({i});
  }
  return shared;
}

Ref Builder::Beside(Ref x, DType dtype, bool may_grow) {
  const Shape own = shape(x);
  const auto fits = [&](const Shape& other) {
    int64_t count = 1;
    for (size_t back = 1; back <= std::max(own.size(), other.size()); ++back) {
      const int64_t a = back <= own.size() ? own[own.size() - back] : 1;
      const int64_t b = back <= other.size() ? other[other.size() - back] : 1;
      if (a != b && b != 1 && (a != 1 || !may_grow)) return false;
      count *= std::max(a, b);
    }
    return may_grow ? count <= 4 * budget_ + 1000 : other.size() <= own.size();
  };
  if (partner_ && fits(shape(*partner_))) return *partner_;
  const Refs shared =
      Shareable(dtype, [&](const Shape& other) { return other != own && fits(other); });
  return !shared.empty() && OneIn(4) ? Pick(shared) : Other(dtype, Partner(own, may_grow));
}

Ref Builder::Other(DType dtype, const Shape& shape, bool is_positive) {
  const Refs shared =
      Shareable(dtype, [&](const Shape& other) { return other == shape && !is_positive; });
  if (!shared.empty() && OneIn(shared.size() > 1 ? 2 : 7)) return Pick(shared);
  const bool is_weight =
      case_.kind == CaseKind::kOp ? OneIn(4) : ElementCount(shape) < 16 || Flip();
  return Strided(is_weight ? Source::kWeight : Source::kInput, dtype, shape, is_positive, true);
}

Ref Builder::Parameter(DType dtype, const Shape& shape, bool is_positive) {
  if (OneIn(5)) return Other(dtype, shape, is_positive);
  return Leaf(Source::kWeight, dtype, shape, is_positive);
}

void Builder::AddStep(std::string_view op_name, std::vector<Operand> operands, int64_t results) {
  const std::vector<fuzz::Parameter>& parameters = ParametersOf(op_name);
  if (operands.size() > parameters.size())
    throw std::logic_error(std::string(op_name) + " has more operands than its signature");
  operands.resize(parameters.size());
  Step& step = case_.steps.emplace_back(std::string(op_name));
  for (size_t i = 0; i < operands.size(); ++i) {
    // ONNX's attributes are f32.
    if (auto* real = std::get_if<double>(&operands[i]); real != nullptr && case_.is_onnx())
      *real = static_cast<float>(*real);
    step.arguments.push_back({parameters[i].name, std::move(operands[i])});
  }
  while (std::ssize(step.results) < results) step.results.push_back(case_.Add({}));
}

Ref Builder::Emit(std::vector<Operand> operands, int64_t results) {
  const Ref first = {case_.variables.size()};
  AddStep(op(), std::move(operands), results);
  return first;
}

Ref Builder::Add(std::string_view op_name, std::vector<Operand> operands, DType dtype,
                 const Shape& shape) {
  AddStep(op_name, std::move(operands), 1);
  case_.variables.back() = {.dtype = dtype, .shape = shape};
  return {case_.variables.size() - 1};
}

Shape Factorize(Draw& draw, int64_t count) {
  Shape shape(draw.Between(1, 4), 1);
  const auto any = [&]() -> int64_t& { return shape[draw.Between(0, std::ssize(shape) - 1)]; };
  for (int64_t factor = 2; factor * factor <= count; ++factor) {
    for (; count % factor == 0; count /= factor) any() *= factor;
  }
  any() *= count;
  return shape;
}

}  // namespace difftest::fuzz
