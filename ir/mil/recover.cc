#include "ir/mil/recover.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/case/case.h"
#include "ir/format.h"

namespace difftest::mil {
namespace {

constexpr std::string_view kEvenWindows =
    "convolutions and pools are padded as little as fits, and evenly";
constexpr std::string_view kEvenPads = "pad adds half on each side, and an odd element after";
constexpr std::string_view kTiledSlices = "slices of one tensor follow each other along the axis";
constexpr std::string_view kLeadingSlices =
    "slices that leave part of the axis unused start at its beginning";

// Whether the argument says what the op does, and is not data that it works on.
bool IsStructural(std::string_view argument, const Weight& weight) {
  static const std::set<std::string_view> kData = {"a",       "b",     "cond",   "data",
                                                   "indices", "input", "offset", "quantized_data",
                                                   "values",  "x",     "y",      "zero_point"};
  if (IsFloat(weight.dtype)) return argument.starts_with("scale_factor");
  return !kData.contains(argument);
}

// Thrown by a rule, with the reason.
struct Unrecoverable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// One op, with what is known of its arguments.
class KnownOp {
 public:
  KnownOp(const Function& function, const Op& op, const std::map<ValueId, const Op*>& definitions,
          const std::vector<Tensor>& weights)
      : function_(&function), op_(&op), definitions_(&definitions), weights_(&weights) {}

  const Op& op() const { return *op_; }
  std::string name() const {
    return op_->results.empty() ? op_->name : function_->values[op_->results[0]].key;
  }

  ValueId Argument(std::string_view name) const {
    const std::optional<size_t> place = op_->FindOperand(name);
    if (!place) throw Unrecoverable(Format("the op has no '{}'", name));
    return op_->operands[*place];
  }
  Shape ShapeOf(std::string_view name) const { return StaticShape(Argument(name)); }
  Shape Result(size_t i = 0) const { return StaticShape(op_->results.at(i)); }
  Shape DeclaredResult() const {
    return function_->values[op_->results.at(0)].type.shape.value_or(Shape());
  }

  // Null if it is left out, or is no constant of that kind.
  const Op* Definition(std::string_view name, OpKind kind) const {
    const auto found =
        op_->FindOperand(name) ? definitions_->find(Argument(name)) : definitions_->end();
    return found != definitions_->end() && found->second->kind == kind ? found->second : nullptr;
  }
  bool Knows(std::string_view name) const {
    const Op* constant = Definition(name, OpKind::kWeight);
    return constant != nullptr && (*weights_)[constant->target].defined();
  }
  // `count` of them, which are all `fallback` if the argument is left out.
  Ints Get(std::string_view name, size_t count, int64_t fallback) const {
    Ints ints(count, fallback);
    if (!op_->FindOperand(name)) return ints;
    const Op* constant = Definition(name, OpKind::kWeight);
    const Tensor value = constant != nullptr ? (*weights_)[constant->target] : Tensor();
    if (!value.defined() || IsFloat(value.dtype()) || value.size() != std::ssize(ints))
      throw Unrecoverable(Format("that takes a known '{}'", name));
    for (size_t i = 0; i < count; ++i)
      ints[i] = static_cast<int64_t>(std::clamp(value.At(i), -0x1p31, 0x1p31));
    return ints;
  }
  bool Is(std::string_view name, const std::string& text) const {
    const Op* constant = Definition(name, OpKind::kConstant);
    return constant != nullptr && constant->constant == Constant(text);
  }

 private:
  Shape StaticShape(ValueId id) const {
    const std::optional<Shape>& shape = function_->values[id].type.shape;
    if (!shape || std::ranges::count(*shape, kDynamic) > 0)
      throw Unrecoverable("the shapes around it are dynamic");
    return *shape;
  }

  const Function* function_;
  const Op* op_;
  const std::map<ValueId, const Op*>* definitions_;
  const std::vector<Tensor>* weights_;
};

void RequireFit(bool fits) {
  if (!fits) throw Unrecoverable("no value fits the declared shapes");
}

// The first permutation that fits. Any other may differ only in axes of size 1.
Ints Permutation(const Shape& from, const Shape& to) {
  RequireFit(std::ranges::is_permutation(from, to));
  Shape unused = from;
  Ints order;
  for (const int64_t size : to) {
    if (size > 1 && std::ranges::count(from, size) > 1)
      throw Unrecoverable("several permutations fit the declared shapes");
    order.push_back(std::ranges::find(unused, size) - unused.begin());
    unused[order.back()] = kDynamic;
  }
  return order;
}

Ints Repeats(const Shape& from, Shape to) {
  RequireFit(from.size() == to.size() && ElementCount(from) > 0);
  for (size_t axis = 0; axis < to.size(); ++axis) to[axis] /= from[axis];
  return to;
}

Ints SplitSizes(const KnownOp& site) {
  const int64_t rank = std::ssize(site.ShapeOf("x"));
  const int64_t axis = site.Get("axis", 1, 0)[0];
  Ints sizes;
  for (size_t i = 0; i < site.op().results.size(); ++i) {
    RequireFit(std::ssize(site.Result(i)) == rank && axis >= -rank && axis < rank);
    sizes.push_back(site.Result(i)[(axis + rank) % rank]);
  }
  return sizes;
}

class Recovery {
 public:
  Recovery(const Program& program, std::vector<Tensor>& weights)
      : program_(program), known_(weights), weights_(weights) {}

  void Visit(const Function& function) {
    std::map<ValueId, const Op*> definitions;
    ForEachOp(function, [&](const Function&, const Op& op) {
      for (const ValueId id : op.results) definitions[id] = &op;
      const KnownOp site(function, op, definitions, known_);
      for (const std::string& argument : op.operand_names) {
        const Op* constant = site.Definition(argument, OpKind::kWeight);
        if (constant != nullptr && !site.Knows(argument) &&
            IsStructural(argument, program_.weights[constant->target]))
          Recover(site, argument, constant->target);
      }
    });
    for (const auto& [axis, tiling] : tilings_) {
      for (const std::string& name : tiling.guessed)
        Assume(tiling.next == tiling.size ? kTiledSlices : kLeadingSlices, name);
    }
    tilings_.clear();
  }

  const Conventions& assumed() const { return assumed_; }

 private:
  // The slices of one tensor along one axis, so far.
  struct Tiling {
    int64_t size = 0;
    int64_t next = 0;
    std::vector<std::string> guessed = {};
  };

  void Assume(std::string_view convention, const std::string& name) {
    if (std::ranges::count(assumed_[convention], name) == 0) assumed_[convention].push_back(name);
  }

  void Recover(const KnownOp& site, const std::string& argument, size_t index) {
    const Weight& weight = program_.weights[index];
    try {
      const Ints values = Apply(site, argument, ElementCount(weight.shape));
      RequireFit(std::ssize(values) == ElementCount(weight.shape));
      const Tensor tensor = Tensor::Of(weight.dtype, weight.shape, {values.begin(), values.end()});
      if (weights_[index].defined() && weights_[index] != tensor)
        throw Unrecoverable("the ops that share it need different values");
      weights_[index] = tensor;
    } catch (const Unrecoverable& reason) {
      const BlobReference blob = weight.blob.value_or(BlobReference());
      throw InputError(program_.path, site.op().location,
                       Format("{}: {} needs its '{}', constant '{}' at offset {} of {}. That "
                              "file is missing, and {}; give its folder with --weights",
                              site.op().name, site.name(), argument, weight.name(), blob.offset,
                              blob.path, reason.what()));
    }
  }

  Ints Apply(const KnownOp& site, const std::string& argument, int64_t length) {
    const std::string rule = site.op().name.substr(site.op().name.find('.') + 1) + "." + argument;
    if (rule == "conv.pad" || rule == "avg_pool.pad" || rule == "max_pool.pad")
      return site.Is("pad_type", "custom") ? WindowPadding(site) : Ints(length);
    if (rule == "pad.pad") return Padding(site, length / 2);
    if (rule == "reshape.shape" && std::ranges::count(site.DeclaredResult(), kDynamic) <= 1)
      return site.DeclaredResult();
    if (rule == "slice_by_index.begin") return Bounds(site).first;
    if (rule == "slice_by_index.end") return Bounds(site).second;
    if (rule == "split.split_sizes") return SplitSizes(site);
    if (rule == "tile.reps") return Repeats(site.ShapeOf("x"), site.Result());
    if (rule == "transpose.perm") return Permutation(site.ShapeOf("x"), site.Result());
    throw Unrecoverable("no rule tells it from the declared shapes");
  }

  Ints WindowPadding(const KnownOp& site) {
    const Shape from = site.ShapeOf("x");
    const Shape to = site.Result();
    const bool is_conv = site.op().name == "mil.conv";
    RequireFit(from.size() > 2 && to.size() == from.size() &&
               (!is_conv || site.ShapeOf("weight").size() == from.size()));
    const size_t axes = from.size() - 2;
    Ints pad;
    for (size_t i = 0; i < axes; ++i) {
      const int64_t kernel =
          is_conv ? site.ShapeOf("weight")[2 + i] : site.Get("kernel_sizes", axes, 1)[i];
      const int64_t stride = site.Get("strides", axes, 1)[i];
      const int64_t overhang = site.Get("ceil_mode", 1, 0)[0] * (stride - 1);
      // Any total from `least` on, but less than a stride more, gives the declared size.
      const int64_t least = (to[2 + i] - 1) * stride +
                            (kernel - 1) * site.Get("dilations", axes, 1)[i] + 1 - from[2 + i] -
                            overhang;
      int64_t total = std::max<int64_t>(least, 0);
      if (total % 2 != 0 && total + 1 < least + stride) ++total;
      RequireFit(total < least + stride);
      pad.insert(pad.end(), {total / 2, total - total / 2});
    }
    Assume(kEvenWindows, site.name());
    return pad;
  }

  Ints Padding(const KnownOp& site, size_t axes) {
    const Shape from = site.ShapeOf("x");
    const Shape to = site.Result();
    RequireFit(to.size() == from.size() && axes <= from.size());
    Ints pad;
    for (size_t axis = from.size() - axes; axis < from.size(); ++axis) {
      const int64_t total = to[axis] - from[axis];
      RequireFit(total >= 0);
      pad.insert(pad.end(), {total / 2, total - total / 2});
    }
    if (from != to) Assume(kEvenPads, site.name());
    return pad;
  }

  const std::pair<Ints, Ints>& Bounds(const KnownOp& site) {
    const auto [entry, is_new] = bounds_.try_emplace(&site.op());
    if (!is_new) return entry->second;
    auto& [begin, end] = entry->second;
    const Shape from = site.ShapeOf("x");
    Shape to = site.Result();
    if (site.Get("stride", from.size(), 1) != Ints(from.size(), 1))
      throw Unrecoverable("no rule covers a slice with a stride");
    for (size_t axis = 0; axis < std::min(from.size(), to.size() + 1); ++axis) {
      if (site.Get("squeeze_mask", from.size(), 0)[axis] != 0)
        to.insert(to.begin() + static_cast<std::ptrdiff_t>(axis), 1);
    }
    RequireFit(to.size() == from.size());
    for (size_t axis = 0; axis < from.size(); ++axis) {
      begin.push_back(to[axis] == from[axis] ? 0 : Start(site, axis, to[axis]));
      end.push_back(begin.back() + to[axis]);
      RequireFit(begin.back() >= 0 && end.back() <= from[axis]);
    }
    return entry->second;
  }

  int64_t Start(const KnownOp& site, size_t axis, int64_t count) {
    const Shape from = site.ShapeOf("x");
    const auto at = [&](std::string_view name) { return site.Get(name, from.size(), 0)[axis]; };
    const auto position = [&](std::string_view name) {
      return std::clamp<int64_t>(at(name) < 0 ? at(name) + from[axis] : at(name), 0, from[axis]);
    };
    // A squeezed axis takes 'begin' alone.
    const bool has_end = at("squeeze_mask") == 0;
    Tiling& tiling = tilings_.try_emplace({site.Argument("x"), axis}, from[axis]).first->second;
    int64_t start = tiling.next;
    if (at("begin_mask") != 0 || site.Knows("begin")) {
      start = at("begin_mask") != 0 ? 0 : position("begin");
    } else if (has_end && (at("end_mask") != 0 || site.Knows("end"))) {
      start = (at("end_mask") != 0 ? from[axis] : position("end")) - count;
    } else if (start + count > from[axis]) {
      throw Unrecoverable("the slices of this tensor overlap, so no convention places them");
    } else {
      tiling.guessed.push_back(site.name());
    }
    tiling.next = start + count;
    return start;
  }

  const Program& program_;
  const std::vector<Tensor> known_;
  std::vector<Tensor>& weights_;
  std::map<std::pair<ValueId, size_t>, Tiling> tilings_;
  std::map<const Op*, std::pair<Ints, Ints>> bounds_;
  Conventions assumed_;
};

}  // namespace

Conventions RecoverConstants(const Program& program, const std::vector<const Function*>& functions,
                             std::vector<Tensor>& weights) {
  Recovery recovery(program, weights);
  for (const Function* function : functions) recovery.Visit(*function);
  return recovery.assumed();
}

}  // namespace difftest::mil
