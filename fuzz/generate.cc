#include "fuzz/generate.h"

#include <rapidcheck/shrinkable/Create.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>

#include "fuzz/builder.h"
#include "fuzz/motifs.h"
#include "fuzz/mutate.h"
#include "fuzz/shrink.h"
#include "ir/error.h"

namespace difftest::fuzz {
namespace {

// Each op stands in it as often as it is to be drawn.
using Urn = std::vector<const OpRow*>;

// The ops that a graph in one format is made of.
struct Dialect {
  Urn all;
  std::map<Role, Urn> by_role;
  Urn in_place;
  Urn arithmetic;  // On two tensors.
};

// What tends to follow an op, so that graphs hold the patterns that engines rewrite.
std::optional<Role> Follower(Draw& draw, std::optional<Role> last) {
  using enum Role;
  using Next = std::optional<Role>;
  if (!last)
    return draw.Weighted<Next>(
        {{8, kProduct}, {3, kDequantize}, {1, kQuantize}, {3, kReduction}, {7, {}}});
  switch (*last) {
    case kProduct:
      return draw.Weighted<Next>({{14, kEpilogue}, {1, kQuantize}, {2, kView}, {3, {}}});
    case kEpilogue:
      return draw.Weighted<Next>(
          {{7, kEpilogue}, {4, kProduct}, {2, kQuantize}, {2, kView}, {5, {}}});
    case kQuantize:
      return draw.Weighted<Next>({{8, kDequantize}, {1, kView}, {1, {}}});
    case kDequantize:
      return draw.Weighted<Next>({{8, kProduct}, {1, kView}, {1, {}}});
    default:
      return draw.Weighted<Next>({{3, kProduct}, {2, kView}, {2, kCopy}, {2, kReduction}, {9, {}}});
  }
}

// Whether later ops would have anything to tell from it.
bool IsAlive(const Tensor& x) {
  const int64_t step = x.size() / 16 + 1;
  int64_t dead = 0;
  for (int64_t i = 0; i < x.size(); i += step) dead += std::isfinite(x.At(i)) ? 0 : step;
  return 2 * dead <= x.size();
}

bool IsAdmitted(const Space& space, const Case& c) {
  return !space.admits ||
         std::ranges::all_of(c.steps, [&](const Step& step) { return space.admits(c, step); });
}

class GraphWriter {
 public:
  GraphWriter(Builder& builder, const Space& space, const Dialect& dialect, const Runner& run)
      : b_(builder),
        space_(space),
        dialect_(dialect),
        run_(run),
        writes_(!dialect.in_place.empty() && b_.OneIn(3)) {}

  void Write(int64_t length) {
    constexpr int64_t kGraphsPerLayer = 100;
    const bool has_layers =
        dialect_.by_role.contains(Role::kProduct) && dialect_.by_role.contains(Role::kEpilogue);
    if (has_layers && !writes_ && b_.MaybeLayer(kGraphsPerLayer, kModestLayer)) return WriteLayer();
    b_.RuleOutLayer();
    // A lone op is what is left if the ops that there are do not combine.
    for (int64_t tries = 0; std::ssize(b_.result().steps) < length && tries < 12 * length; ++tries)
      TryStep();
    Case& c = b_.result();
    for (const Ref value : values_) c[value].is_returned = !c[value].is_leaf() && b_.OneIn(10);
  }

 private:
  static constexpr size_t kMostSteps = 20;

  // A product at a real size, and what an engine fuses into it.
  void WriteLayer() {
    const Case& c = b_.result();
    const int64_t length = b_.Between(2, 3);
    for (int64_t tries = 0, ops = 0; ops < length && tries < 4 * length; ++tries) {
      const OpRow* op = b_.Pick(UrnOf(ops == 0 ? Role::kProduct : Role::kEpilogue));
      std::optional<Ref> focus;
      if (ops > 0) focus = c.steps.back().results.at(0);
      ops += TryOp(*op, focus, {}) ? 1 : 0;
    }
  }

  void TryStep() {
    std::optional<Ref> focus;
    if (!values_.empty() && !b_.OneIn(12)) focus = b_.OneIn(4) ? b_.Pick(values_) : values_.back();
    const Case& c = b_.result();
    const OpRow* op = b_.Pick(UrnAfter(focus));
    std::optional<Ref> partner;
    if (const Refs reads = focus ? c.steps.back().Reads() : Refs(); !reads.empty()) {
      const bool has_reduced = RoleOf(c.steps.back().op) == Role::kReduction;
      if (!dialect_.arithmetic.empty() && b_.OneIn(has_reduced ? 2 : 10)) {
        // A result meets what it was made from, as in a skip connection or a normalization.
        op = b_.Pick(dialect_.arithmetic);
        focus = values_.back();
        partner = reads[0];
      } else if (b_.OneIn(14)) {
        // The same op on the same value, with other attributes, tempts an engine to merge the two.
        op = FindOp(c.steps.back().op);
        focus = reads[0];
      }
    }
    TryOp(*op, focus, partner);
  }

  bool TryOp(const OpRow& op, std::optional<Ref> focus, std::optional<Ref> partner) {
    const Case& c = b_.result();
    const size_t first = c.variables.size();
    if ((writes_ && !op.has_fixed_strides) || !b_.Generate(op, focus, partner)) return false;
    if (c.steps.size() > kMostSteps || !Evaluate(b_.result(), run_) || !IsWorthKeeping(first) ||
        !IsAdmitted(space_, c)) {
      b_.Undo();
      return false;
    }
    for (size_t i = first; i < c.variables.size(); ++i) {
      const Step* producer = c.Producer({i});
      const bool is_plain = producer == nullptr ? c.variables[i].source == Variable::Source::kInput
                                                : b_.MayBeRead({i});
      if (is_plain && c.variables[i].contents.size() > 0) values_.push_back({i});
    }
    return true;
  }

  const Urn& UrnAfter(std::optional<Ref> focus) {
    const Step* last = focus ? b_.result().Producer(*focus) : nullptr;
    if (writes_ && focus && b_.OneIn(3)) return dialect_.in_place;
    if (writes_ && focus && b_.OneIn(3)) return UrnOf(b_.OneIn(3) ? Role::kCopy : Role::kView);
    return UrnOf(Follower(b_, last == nullptr ? std::nullopt : std::optional(RoleOf(last->op))));
  }

  const Urn& UrnOf(std::optional<Role> role) const {
    return role && dialect_.by_role.contains(*role) ? dialect_.by_role.at(*role) : dialect_.all;
  }

  bool IsWorthKeeping(size_t first) const {
    const Case& c = b_.result();
    return std::all_of(c.variables.begin() + static_cast<std::ptrdiff_t>(first), c.variables.end(),
                       [&](const Variable& x) {
                         return x.is_leaf() || (x.contents.size() <= 4 * b_.budget() + 1000 &&
                                                IsAlive(x.contents));
                       });
  }

  Builder& b_;
  const Space& space_;
  const Dialect& dialect_;
  const Runner& run_;
  bool writes_;
  Refs values_;  // That later steps may start from.
};

class CaseSource {
 public:
  CaseSource(Space space, Runner run)
      : space_(std::move(space)), run_(std::move(run)), mutator_(space_.models, space_.ops) {
    std::array<Dialect, 3> dialects;
    for (const OpRow& op : AllOps()) {
      if (std::ranges::count(space_.ops, op.name) == 0) continue;
      single_.insert(single_.end(), op.weight, &op);
      if (StandsAlone(op.role)) continue;
      Dialect& dialect =
          dialects.at(op.name.starts_with("onnx.") ? 2 : size_t{op.name.starts_with("mil.")});
      const auto add = [&](Urn& urn) { urn.insert(urn.end(), op.weight, &op); };
      if (Step{op.name, {}}.writes_in_place()) {
        add(dialect.in_place);
      } else {
        add(dialect.all);
        add(dialect.by_role[op.role]);
        if (op.role == Role::kEpilogue &&
            (op.name.ends_with(".Tensor") || op.signature == "x y" || op.signature == "A B") &&
            op.name != "aten.clamp.Tensor")
          add(dialect.arithmetic);
      }
    }
    std::ranges::copy_if(dialects, std::back_inserter(dialects_),
                         [](const Dialect& d) { return !d.all.empty(); });
    if (single_.empty()) throw UnsupportedError("the subject has none of the ops to fuzz");
    if (!space_.models.empty() && mutator_.empty())
      throw UnsupportedError("the model has none of the ops to fuzz");
  }

  Case Next(const rc::Random& random, int size) const {
    rc::Random rest = random;
    Draw draw(rest.split());
    const bool is_graph =
        !dialects_.empty() && (space_.kind ? space_.kind == CaseKind::kGraph : draw.OneIn(5));
    const auto next = [&] {
      return space_.models.empty() ? Generate(rest, is_graph, size) : mutator_.Next(draw, run_);
    };
    Case c = next();
    for (int tries = 0; space_.admits && tries < kMostTries; ++tries, c = next()) {
      if (Evaluate(c, run_) && IsAdmitted(space_, c)) break;
      rest = rest.split();
    }
    c.settings = DrawSettings(draw, c);
    return c;
  }

  const Runner& run() const { return run_; }

 private:
  static constexpr int kMostTries = 100;
  static constexpr int64_t kGraphsPerMotif = 40;

  std::optional<Case> MaybeMotif(const rc::Random& random) const {
    Builder b(random, CaseKind::kGraph);
    if (b.OneIn(kGraphsPerMotif)) {
      WriteMotif(b);
    } else if (b.OneIn(kGraphsPerMotif)) {
      WriteImageBlock(b);
    } else if (b.OneIn(4 * kGraphsPerMotif)) {
      WriteQuantizedProduct(b);
    } else if (b.OneIn(kGraphsPerMotif)) {
      WriteTransformerBlock(b);
    } else {
      return std::nullopt;
    }
    const auto is_wanted = [&](const Step& step) {
      return std::ranges::count(space_.ops, step.op) > 0;
    };
    if (!std::ranges::all_of(b.result().steps, is_wanted) || !Evaluate(b.result(), run_))
      return std::nullopt;
    return std::move(b.result());
  }

  Case Generate(const rc::Random& random, bool is_graph, int size) const {
    if (std::optional<Case> motif =
            is_graph ? MaybeMotif(rc::Random(random).split().split()) : std::nullopt)
      return std::move(*motif);
    Builder b(random, is_graph ? CaseKind::kGraph : CaseKind::kOp);
    if (is_graph) {
      const Dialect& dialect = b.OneIn(3) ? dialects_.back() : dialects_.front();
      const int64_t longest = b.OneIn(3) ? 2 + 18 * size / rc::kNominalSize : 7;
      GraphWriter(b, space_, dialect, run_).Write(b.Between(2, longest));
    }
    if (b.result().steps.empty()) b.Generate(*b.Pick(single_));
    return std::move(b.result());
  }

  SubjectSettings DrawSettings(Draw& draw, const Case& c) const {
    // Threads take long to start, and only large tensors are split among them.
    const bool is_large = std::ranges::any_of(
        c.variables, [](const Variable& x) { return ElementCount(x.shape) > 2000; });
    SubjectSettings settings;
    if (is_large ? !draw.OneIn(5) : draw.OneIn(40)) settings.threads = draw.Pick({2, 2, 3, 4, 7});
    const uint64_t target = draw.Bits();
    if (!space_.simd.empty()) settings.simd = space_.simd[target % space_.simd.size()];
    if (!space_.opsets.empty()) settings.opset = space_.opsets[target % space_.opsets.size()];
    if (space_.passes.empty() || !draw.OneIn(5)) return settings;
    const int64_t rarity = draw.Pick({1, 2, 6, 6});
    for (const std::string& pass : space_.passes) {
      if (draw.OneIn(rarity)) settings.disabled_passes.insert(pass);
    }
    return settings;
  }

  Space space_;
  Runner run_;
  Mutator mutator_;
  Urn single_;
  std::vector<Dialect> dialects_;
};

}  // namespace

rc::Gen<Case> Cases(Space space, Runner run) {
  const auto source = std::make_shared<const CaseSource>(std::move(space), std::move(run));
  return [source](const rc::Random& random, int size) {
    return rc::shrinkable::shrinkRecur(
        source->Next(random, size), [source](const Case& c) { return Shrink(c, source->run()); });
  };
}

Case CaseAt(const rc::Gen<Case>& cases, uint64_t seed, uint64_t index) {
  return cases(rc::Random({seed, index, 0, 0}), rc::kNominalSize).value();
}

}  // namespace difftest::fuzz
