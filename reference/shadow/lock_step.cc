// The interpreter with a shadow: after each op it shows the witness what is expected, and goes on
// from the value that the witness hands back.

#include <algorithm>

#include "ir/error.h"
#include "reference/bounds/rules.h"
#include "reference/bounds/sum.h"
#include "reference/bounds/trades.h"
#include "reference/definitions/definitions.h"
#include "reference/ensemble/record.h"
#include "reference/interpreter/interpreter.h"
#include "reference/interpreter/results.h"
#include "reference/interpreter/tensors.h"
#include "reference/reference.h"
#include "reference/shadow/shadows.h"

namespace difftest::reference {
namespace {

// Which sites each tensor depends on: the one that made it, and the last that wrote its storage.
class Provenance {
 public:
  void AddSources(const at::Tensor& x, std::vector<size_t>& sources) const {
    for (const size_t* site : {makers_.Find(x.unsafeGetTensorImpl()),
                               writers_.Find(x.storage().unsafeGetStorageImpl())}) {
      if (site != nullptr && std::ranges::count(sources, *site) == 0) sources.push_back(*site);
    }
  }

  void Note(const at::Tensor& x, size_t site, bool wrote) {
    makers_.Set(WeakKey(x), site);
    if (wrote) writers_.Set(x.storage().getWeakStorageImpl(), site);
  }

  void ForgetDead() {
    makers_.ForgetDead();
    writers_.ForgetDead();
  }

 private:
  WeakMap<c10::TensorImpl, size_t> makers_;
  WeakMap<c10::StorageImpl, size_t> writers_;
};

bool ReadsOnlySizes(const Op& op) {
  return op.name == "mil.shape" || op.name == "onnx.Shape" || op.name == "onnx.Size" ||
         op.name == "onnx.EyeLike";
}

// The error of a value that an earlier frame kept to itself is unknown, but LibTorch's tells its
// size.
Estimate OfHiddenState(const at::Tensor& native, const at::Tensor& value) {
  constexpr double kMargin = 4;
  const at::Tensor off = (native.to(at::kDouble) - value).abs().nan_to_num(0, 0);
  return {.value = value,
          .is_bounded = false,
          .node = RecordError({native, {.value = value}},
                              kMargin * off.maximum(off.square().mean().sqrt()))};
}

Reruns RerunsOf(const std::shared_ptr<RegionNode>& node, const Shape& shape,
                const Profile& profile) {
  Reruns reruns = {.are_indices = node->is_index};
  try {
    const Runs runs = Rerun(node, profile);
    reruns.are_unsettled = node->is_unsettled || node->is_shuffled;
    reruns.ranking = node->ranking;
    for (const at::Tensor& x : runs) reruns.results.push_back(Export(x.view(shape)));
  } catch (const c10::Error&) {
    return {};  // As when rounding has tipped an index out of range.
  } catch (const UnsupportedError&) {
    return {};
  }
  if (reruns.results.size() == 1) reruns.results.resize(kFewestRuns + 1, reruns.results[0]);
  if (profile.inputs == Profile::Inputs::kExact) return reruns;
  reruns.truncated = reruns.results.back();
  reruns.results.pop_back();
  return reruns;
}

Estimate Recorded(const Call& call) {
  Estimate estimate = EstimateWithBound(call);
  estimate.unordered = nullptr;  // A rule may hand its operand's on.
  if (!estimate.is_exact()) estimate.node = RecordCall(call, estimate);
  return estimate;
}

// (self, k, axis, largest, sorted)
std::shared_ptr<Unordered> AsIfSorted(const Operator& callee, const Call& top_k) {
  Stack arguments = top_k.arguments();
  arguments[4] = true;
  Call call(callee, arguments, [&](const at::Tensor&) { return top_k.At(0); }, top_k.profile());
  callee.Call(arguments);
  const at::Tensor sorted = arguments[top_k.result_index()].toTensor();
  call.SetResult(sorted, top_k.result_index(), 0);
  return std::make_shared<Unordered>(Operand{sorted, Recorded(call)},
                                     c10::maybe_wrap_dim(top_k[2].toInt(), sorted.dim()));
}

class LockStep : public Interpreter {
 public:
  LockStep(const Job& job, const Witness& witness, bool with_bounds)
      : Interpreter(job),
        witness_(witness),
        with_bounds_(with_bounds),
        profile_(std::make_shared<Profile>(job.profile)) {}

 protected:
  void BeforeRun(const Stack& arguments) override {
    for (const auto& [index, value] : job().true_inputs) {
      if (!arguments.at(index).isTensor()) continue;
      const at::Tensor& x = arguments[index].toTensor();
      shadows_.Write(
          x, with_bounds_ ? OfHiddenState(Snapshot(x), Borrow(value)) : Estimate{Borrow(value)});
    }
  }

  Composer::Context ContextFor(const Op* op) override {
    Composer::Context context = Interpreter::ContextFor(op);
    if (!with_bounds_) return context;
    context.allow = [this](const at::Tensor& x, const at::Tensor& error) {
      const Operand before = shadows_.Read(x);
      Estimate after = WithMoreError(before, error);
      after.node = RecordError(before, error);
      shadows_.Write(x, after);
    };
    context.may_round = [this](const at::Tensor& x, DType dtype, const at::Tensor& error) {
      const Operand before = shadows_.Read(x);
      Estimate after = WithMoreError(before, error);
      after.node = RecordRounding(before, dtype);
      shadows_.Write(x, after);
    };
    return context;
  }

  void Apply(const Operator& callee, Stack& stack) override {
    // An op that writes is read first. Any other may turn out to be a view, which needs nothing.
    const Stack arguments = stack;
    const auto read = [&] {
      return Call(callee, arguments, [&](const at::Tensor& x) { return Read(x); }, *profile_);
    };
    std::optional<Call> call;
    const Definition* definition = with_bounds_ ? FindDefinition(callee.plain_name()) : nullptr;
    std::vector<Operand> steps;
    if (Writes(&callee, arguments)) {
      call = read();
      if (definition != nullptr) steps = Follow(*definition, arguments);
    }
    Interpreter::Apply(callee, stack);
    if (definition != nullptr && !call) steps = Follow(*definition, arguments);
    ForEachResult(&callee, arguments, stack, [&](const Result& result) {
      if (result.is_view) return;
      if (!call) call = read();
      call->SetResult(result.tensor, result.index, result.element);
      if (result.index < steps.size()) {
        Estimate estimate = EstimateAsDefined(*call, steps[result.index]);
        if (!estimate.is_exact() && !estimate.node) estimate.node = RecordCall(*call, estimate);
        return shadows_.Write(result.tensor, estimate);
      }
      // A composite may pad or widen an operand on its way to the product.
      const bool keeps_step =
          call->name() == "aten.constant_pad_nd" || call->name() == "aten._to_copy";
      if (keeps_step && call->At(0).step > 0)
        steps_.Set(result.tensor.storage().getWeakStorageImpl(), call->At(0).step);
      if (!with_bounds_) return shadows_.Write(result.tensor, {call->Oracle()});
      Estimate estimate = Recorded(*call);
      if (IsUnsortedTopK(*call) && callee.written().empty())
        estimate.unordered = AsIfSorted(callee, *call);
      shadows_.Write(result.tensor, std::move(estimate));
    });
  }

  void CallOperator(const Function& function, const Op& op, const Operator* callee, Stack& stack,
                    const Step& run) override {
    std::vector<size_t> sources;
    for (const at::Tensor& x : TensorsIn(stack)) {
      if (callee == nullptr ? !ReadsOnlySizes(op)
                            : ReadsElements(callee->plain_name()) ||
                                  (!callee->written().empty() && !CoversStorage(x)))
        provenance_.AddSources(x, sources);
    }
    const Stack operands = stack;
    run(stack);
    if (job().profile.rounds_bias) NoteStep(op, operands, stack);
    ForEachResult(callee, operands, stack, [&](const Result& result) {
      if (!result.is_view) AllowTolerance(op, result.tensor);
      // An empty result is no evidence for what came before it.
      const Site site = {result.is_view ? Site::Kind::kView : Site::Kind::kComputed, &function, &op,
                         KeyOf(keys_, function, op, stack, result),
                         result.tensor.numel() > 0 ? sources : std::vector<size_t>()};
      provenance_.Note(result.tensor, Visit(site, result.tensor), !result.is_view);
    });
    shadows_.ForgetDead();
  }

  // It is within a rounding of the true value, and a right engine's is within another.
  void AfterDequantizing(const at::Tensor& weight) override {
    if (!with_bounds_) return;
    const at::Tensor value = weight.to(at::kDouble).contiguous();
    const double unit = UnitRoundoff(DTypeOf(weight).value_or(DType::kF32));
    shadows_.Write(weight, {.value = value, .error = [=](Tier) {
                              return value.abs().mul_(2 * unit).nan_to_num_(0, 0);
                            }});
  }

  void AfterMove(const Function& function, const Op& op, const at::Tensor& from,
                 const at::Tensor& to) override {
    Site site = {Site::Kind::kPlumbing, &function, &op, "", {}};
    if (!op.results.empty()) site.key = keys_.Next(function.values[op.results[0]]);
    provenance_.AddSources(from, site.sources);
    if (!CoversStorage(to)) provenance_.AddSources(to, site.sources);
    if (op.kind != OpKind::kAlias) shadows_.Write(AsReal(to), Read(from).estimate);
    const size_t id = Visit(site, AsReal(to));
    if (op.kind != OpKind::kAlias) provenance_.Note(to, id, true);
  }

  void AfterRun(Site::Kind kind, size_t index, const Value& value,
                const at::Tensor& contents) override {
    Site site = {kind, job().function, nullptr, value.key, {}, index};
    provenance_.AddSources(contents, site.sources);
    Visit(site, contents);
  }

 private:
  // The results of the steps that define an op. None if the definition is not for these operands.
  std::vector<Operand> Follow(const Definition& definition, const Stack& arguments) {
    Composer::Context context = ContextFor(nullptr);
    context.widens = !job().profile.computes_in_half;
    const Stack results = definition(Composer(context, arguments));
    std::vector<Operand> operands;
    for (const c10::IValue& result : results) operands.push_back(Read(result.toTensor()));
    return operands;
  }

  // What a user's rule allows the op is carried on from its result, like any other error.
  void AllowTolerance(const Op& op, const at::Tensor& x) {
    const Tolerance* tolerance = with_bounds_ ? job().profile.ToleranceFor(op.name) : nullptr;
    if (tolerance == nullptr || x.numel() == 0) return;
    const Operand before = shadows_.Read(x);
    const at::Tensor size = before.Value().to(at::kDouble).abs().nan_to_num(0, 0);
    const at::Tensor error = size * tolerance->rtol + tolerance->atol;
    Estimate after = WithMoreError(before, error);
    after.node = RecordApproximation(before, error);
    shadows_.Write(x, after);
  }

  Operand Read(const at::Tensor& x) const {
    Operand operand = shadows_.Read(AsReal(x));
    if (const double* step = steps_.Find(x.storage().unsafeGetStorageImpl())) operand.step = *step;
    return operand;
  }

  void NoteStep(const Op& op, const Stack& operands, const Stack& results) {
    const size_t place = op.FindOperand("scale").value_or(1);
    if (op.name.find("quantize") == std::string::npos || op.name.find("fake") != std::string::npos)
      return;
    // A quantized tensor brings its scale with it.
    const c10::IValue scale =
        place < operands.size() ? operands[place] : Read(operands[0].toTensor()).step;
    steps_.ForgetDead();
    steps_.Set(
        results[0].toTensor().storage().getWeakStorageImpl(),
        scale.isTensor() ? Magnitude({scale.toTensor()}).largest : scale.toScalar().toDouble());
  }

  bool GivesOutput(const Site& site) const {
    return site.op != nullptr && site.function == job().function &&
           std::ranges::find_first_of(site.op->results, site.function->body.results) !=
               site.op->results.end();
  }

  size_t Visit(const Site& site, const at::Tensor& x) {
    const std::optional<Tensor> observed = witness_(site, [&] { return Expect(x); });
    // A view is compared and not written, or a wrong one would spoil its base. The exception is a
    // base that was never seen, since its views are the only sight of it that there will be.

    const bool adopts = with_bounds_ && !RepeatsElements(x) &&
                        (site.kind == Site::Kind::kComputed || !shadows_.IsExact(x));
    if (adopts && observed && observed->dtype() == DTypeOf(x) && x.sizes() == observed->shape()) {
      Overwrite(x, Borrow(*observed));
      // A kernel that stores one of its outputs need not read it back for the next.
      const Profile trades = {.keeps_excess_precision =
                                  job().profile.keeps_excess_precision || GivesOutput(site)};
      Estimate adopted = AsAdopted(x, trades);
      if (adopted.error) adopted.node = RecordUnrounding({Snapshot(x), adopted});
      shadows_.Write(x, adopted);
      if (CoversStorage(x)) provenance_.Note(x, sites_, true);
    }
    constexpr size_t kSitesPerSweep = 1024;
    if (sites_ % kSitesPerSweep == 0) provenance_.ForgetDead();
    return sites_++;
  }

  Expectation Expect(const at::Tensor& x) const {
    const Operand operand = shadows_.Read(x);
    const std::shared_ptr<const Unordered>& unordered = operand.estimate.unordered;
    if (!unordered || unordered->sorted.native.sizes() != x.sizes()) return Expect(operand);
    Expectation expected = Expect(unordered->sorted);
    expected.unordered_axis = unordered->axis;
    return expected;
  }

  Expectation Expect(const Operand& operand) const {
    const Tensor native = Export(operand.native);
    const Estimate& estimate = operand.estimate;
    Expectation expected = {
        .native = native,
        .oracle = estimate.is_exact() ? native : Export(operand.Value()),
        .bound = operand.has_error() ? Export(operand.Error(Tier::kTypical)) : Tensor(),
        .is_bounded = estimate.is_bounded,
        .replay = estimate.replay};
    // The bound of one op that adds nothing up is as tight as reruns would be.
    const std::shared_ptr<RegionNode>& node = estimate.node;
    if (node && (node->depth > 0 || node->is_index || estimate.sum || !estimate.is_bounded)) {
      expected.rerun = [node, shape = native.shape(), profile = profile_] {
        return RerunsOf(node, shape, *profile);
      };
    }
    return expected;
  }

  const Witness& witness_;
  bool with_bounds_;
  std::shared_ptr<const Profile> profile_;  // Reruns may outlive the job.
  Shadows shadows_;
  Provenance provenance_;
  WeakMap<c10::StorageImpl, double> steps_;
  KeyCounter keys_;
  size_t sites_ = 0;
};

}  // namespace

Outputs RunInLockStep(const Job& job, const Witness& witness) {
  return LockStep(job, witness, true).Run();
}

Outputs RunFreely(const Job& job, const Witness& witness) {
  return LockStep(job, witness, false).Run();
}

}  // namespace difftest::reference
