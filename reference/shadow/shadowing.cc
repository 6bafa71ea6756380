#include "reference/shadow/shadowing.h"

#include <algorithm>

#include "reference/bounds/float8.h"
#include "reference/bounds/rules.h"
#include "reference/bounds/sum.h"
#include "reference/bounds/trades.h"
#include "reference/ensemble/record.h"
#include "reference/interpreter/tensors.h"
#include "reference/shadow/expect.h"

namespace difftest::reference {
namespace {

Estimate Recorded(const Call& call) {
  Estimate estimate = EstimateWithBound(call);
  estimate.unordered = nullptr;  // A rule may hand its operand's on.
  if (!estimate.is_exact()) estimate.node = RecordCall(call, estimate);
  return estimate;
}

std::shared_ptr<Unordered> AsIfSorted(const Operator& callee, const Call& top_k) {
  Stack arguments = top_k.arguments();
  arguments[top_k.PlaceOf("sorted")] = true;
  Call call(callee, arguments, [&](const at::Tensor&) { return top_k.At(0); }, top_k.profile());
  callee.Call(arguments);
  const at::Tensor sorted = arguments[top_k.result_index()].toTensor();
  call.SetResult(sorted, top_k.result_index(), 0);
  return std::make_shared<Unordered>(Operand{sorted, Recorded(call)},
                                     c10::maybe_wrap_dim(top_k["dim"].toInt(), sorted.dim()));
}

}  // namespace

Shadowing::Shadowing(Profile profile, bool keeps_bounds)
    : profile_(std::make_shared<Profile>(std::move(profile))),
      keeps_bounds_(keeps_bounds),
      native_{.op = nullptr,
              .apply = &Operator::Call,
              .default_float = at::kFloat,
              .declared = {},
              .quantized = &quantized_} {}

Composer::Context Shadowing::ContextFor(const Op* op) {
  Composer::Context context = native_;
  context.op = op;
  context.apply = [this](const Operator& callee, Stack& stack) { Apply(callee, stack); };
  if (!keeps_bounds_) return context;
  context.defers_zero_points = profile_->defers_zero_points;
  context.stores_steps = profile_->stores_steps;
  context.ggml_kernel = profile_->ggml_kernel;
  context.starts_region = [this](const at::Tensor& x) { return shadows_.StartsRegion(x); };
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

void Shadowing::Apply(const Operator& callee, Stack& stack) {
  // An op that writes is read first. Any other may turn out to be a view, which needs nothing.
  const Stack arguments = stack;
  const auto read = [&] {
    return Call(
        callee, arguments,
        [&](const at::Tensor& x) { return FoldedInto(callee, StoredIfExact(Read(x))); }, *profile_);
  };
  std::optional<Call> call;
  const Definition* definition = keeps_bounds_ ? FindDefinition(callee.plain_name()) : nullptr;
  std::vector<Operand> defined;
  if (Writes(&callee, arguments)) {
    call = read();
    if (definition != nullptr) defined = Follow(*definition, arguments);
  }
  native_.apply(callee, stack);
  if (definition != nullptr && !call) defined = Follow(*definition, arguments);
  ForEachResult(&callee, arguments, stack, [&](const Result& result) {
    if (result.is_view) return;
    if (!call) call = read();
    // The earlier steps of a composite would else be held until it ends.
    constexpr int64_t kLargeResult = 1 << 20;
    if (result.tensor.numel() >= kLargeResult) shadows_.ForgetDead();
    call->SetResult(result.tensor, result.index, result.element);
    Estimate estimate;
    if (result.index >= defined.size()) {
      estimate = EstimateOf(callee, *call);
    } else {
      estimate = EstimateAsDefined(*call, defined[result.index]);
      if (!estimate.is_exact() && !estimate.node) estimate.node = RecordCall(*call, estimate);
    }
    if (profile_->gpu != Gpu::kNone) origins_.Follow(*call);
    const bool is_new = !estimate.is_exact() && !call->Is(Trait::kPicks);
    shadows_.Write(result.tensor, is_new ? Stored({result.tensor, estimate}).estimate : estimate);
  });
}

Operand Shadowing::Stored(Operand x) const {
  const at::Tensor error = keeps_bounds_ ? ErrorOfStorage(x, *profile_) : at::Tensor();
  if (!error.defined()) return x;
  Estimate stored = WithMoreError(x, error);
  stored.sum = StillOpen(x, error);
  stored.node = RecordStorage(x, *profile_);
  x.estimate = std::move(stored);
  return x;
}

// What an op computes has been stored already.
Operand Shadowing::StoredIfExact(Operand x) const {
  return x.estimate.is_exact() ? Stored(std::move(x)) : x;
}

Operand Shadowing::FoldedInto(const Operator& callee, Operand x) const {
  const at::Tensor error = ErrorOfFolding(x, callee.plain_name(), *profile_);
  if (!error.defined()) return x;
  Estimate folded = WithMoreError(x, error);
  folded.node = RecordError(x, error);
  x.estimate = std::move(folded);
  return x;
}

Estimate Shadowing::EstimateOf(const Operator& callee, const Call& call) {
  // A composite may pad or widen an operand on its way to the product.
  const bool keeps_scale = call.name() == "aten.constant_pad_nd" || call.name() == "aten._to_copy";
  if (keeps_scale && call.At(0).scale > 0)
    scales_.Set(call.result().storage().getWeakStorageImpl(), call.At(0).scale);
  if (!keeps_bounds_) {
    const Estimate unrounded = {.value = call.Oracle(), .is_bounded = false};
    return {MakesCodes(call) ? AsCodes(call, unrounded).value : unrounded.value};
  }
  Estimate estimate = Recorded(call);
  if (IsUnsortedTopK(call) && callee.written().empty())
    estimate.unordered = AsIfSorted(callee, call);
  return estimate;
}

std::vector<Site> Shadowing::Run(const Op& op, const Operator* callee, Stack& stack,
                                 const std::function<void(Stack&)>& run,
                                 const std::function<std::string(const Result&)>& key_of) {
  std::vector<size_t> sources;
  const bool reads = ReadsElements(callee != nullptr ? callee->plain_name() : op.name);
  const bool writes = callee != nullptr && !callee->written().empty();
  for (const at::Tensor& x : TensorsIn(stack)) {
    // What a write leaves of the storage is a source too.
    if (reads || (writes && !CoversStorage(x))) provenance_.AddSources(x, sources);
  }
  const Stack operands = stack;
  run(stack);
  if (profile_->rounds_bias) NoteScale(op, operands, stack);
  std::vector<Site> sites;
  ForEachResult(callee, operands, stack, [&](const Result& result) {
    if (!result.is_view) AllowTolerance(op, result.tensor);
    const Site::Kind kind = result.is_view ? Site::Kind::kView : Site::Kind::kComputed;
    Site& site = sites.emplace_back(
        Numbered({kind, op.name, op.location.line, key_of(result)}, result.tensor));
    site.first_of_op = sites[0].id;
    // An empty result is no evidence for what came before it.
    if (result.tensor.numel() > 0) site.sources = sources;
    provenance_.Note(result.tensor, site.id, !result.is_view);
  });
  shadows_.ForgetDead();
  return sites;
}

Site Shadowing::Move(const Op& op, const at::Tensor& from, const at::Tensor& to) {
  Site site = Numbered({Site::Kind::kPlumbing, op.name, op.location.line}, AsReal(to));
  provenance_.AddSources(from, site.sources);
  if (!CoversStorage(to)) provenance_.AddSources(to, site.sources);
  if (op.kind == OpKind::kAlias) return site;
  shadows_.Write(AsReal(to), Read(from).estimate);
  origins_.Set(to, origins_.Of(from));
  provenance_.Note(to, site.id, true);
  return site;
}

Site Shadowing::Output(Site::Kind kind, size_t index, const at::Tensor& x) {
  Site site = Numbered({.kind = kind, .index = index}, x);
  provenance_.AddSources(x, site.sources);
  return site;
}

Site Shadowing::Numbered(Site site, const at::Tensor& x) {
  constexpr size_t kSitesPerSweep = 1024;
  if (sites_ % kSitesPerSweep == 0) provenance_.ForgetDead();
  site.id = site.first_of_op = sites_++;
  site.value = std::make_shared<at::Tensor>(x);
  return site;
}

// Its error is unknown, but LibTorch's tells the size of that.
void Shadowing::AssumeHidden(const at::Tensor& x, const at::Tensor& truth) {
  constexpr double kMargin = 4;
  if (!keeps_bounds_) return shadows_.Write(x, {truth});
  const at::Tensor native = Snapshot(x);
  const at::Tensor off = (native.to(at::kDouble) - truth).abs().nan_to_num(0, 0);
  const at::Tensor error = kMargin * off.maximum(off.square().mean().sqrt());
  shadows_.Write(x, {.value = truth,
                     .is_bounded = false,
                     .node = RecordError({native, {.value = truth}}, error)});
}

// It is within a rounding of the true value, and a right engine's is within another.
void Shadowing::AssumeRoundedOnce(const at::Tensor& x) {
  if (!keeps_bounds_) return;
  const at::Tensor value = Snapshot(x).contiguous();
  const double unit = UnitRoundoff(DTypeOf(x).value_or(DType::kF32));
  shadows_.Write(x, {.value = value, .error = [=](Tier) {
                       return value.abs().to(at::kDouble).mul_(2 * unit).nan_to_num_(0, 0);
                     }});
}

Expectation Shadowing::Expect(const at::Tensor& x) const {
  return ExpectationOf(StoredIfExact(shadows_.Read(x)), profile_);
}

void Shadowing::Adopt(const Site& site, const Tensor& value) {
  const at::Tensor& x = *site.value;
  // A view is compared and not written, or a wrong one would spoil its base. The exception is a
  // base that was never seen, since its views are the only sight of it that there will be.
  const bool is_writable =
      !RepeatsElements(x) && (site.kind == Site::Kind::kComputed || !shadows_.IsExact(x));
  if (!is_writable || value.dtype() != DTypeOf(x) || x.sizes() != value.shape()) return;
  Overwrite(x, Borrow(value));
  // A kernel that stores one of its outputs need not read it back for the next.
  Estimate adopted = AsAdopted(
      x, {.keeps_excess_precision = profile_->keeps_excess_precision || site.is_returned});
  if (adopted.error) {
    adopted.node = RecordUnrounding({Snapshot(x), adopted});
    adopted = Stored({Snapshot(x), adopted}).estimate;
  }
  shadows_.Write(x, adopted);
  if (CoversStorage(x)) provenance_.Note(x, site.id, true);
}

// The results of the steps that define an op. None if the definition is not for these operands.
std::vector<Operand> Shadowing::Follow(const Definition& definition, const Stack& arguments) {
  Composer::Context context = ContextFor(nullptr);
  context.widens = !profile_->computes_in_half;
  const Stack results = definition(Composer(context, arguments));
  std::vector<Operand> operands;
  for (const c10::IValue& result : results) operands.push_back(Read(result.toTensor()));
  return operands;
}

// What a user's rule allows the op is carried on from its result, like any other error.
void Shadowing::AllowTolerance(const Op& op, const at::Tensor& x) {
  const Tolerance* tolerance = keeps_bounds_ ? profile_->ToleranceFor(op.name) : nullptr;
  if (tolerance == nullptr || x.numel() == 0) return;
  const Operand before = shadows_.Read(x);
  const at::Tensor size = before.Value().to(at::kDouble).abs().nan_to_num(0, 0);
  const at::Tensor error = size * tolerance->rtol + tolerance->atol;
  Estimate after = WithMoreError(before, error);
  after.node = RecordApproximation(before, error);
  shadows_.Write(x, after);
}

Operand Shadowing::Read(const at::Tensor& x) const {
  Operand operand = shadows_.Read(AsReal(x));
  if (const double* scale = scales_.Find(x.storage().unsafeGetStorageImpl()))
    operand.scale = *scale;
  operand.origin = origins_.Of(x);
  return operand;
}

void Shadowing::NoteScale(const Op& op, const Stack& operands, const Stack& results) {
  const size_t place = op.FindOperand("scale").value_or(1);
  if (op.name.find("quantize") == std::string::npos || op.name.find("fake") != std::string::npos)
    return;
  // A quantized tensor brings its scale with it.
  const c10::IValue scale =
      place < operands.size() ? operands[place] : Read(operands[0].toTensor()).scale;
  scales_.ForgetDead();
  scales_.Set(
      results[0].toTensor().storage().getWeakStorageImpl(),
      scale.isTensor() ? Magnitude({scale.toTensor()}).largest : scale.toScalar().toDouble());
}

}  // namespace difftest::reference
