// The interpreter with a shadow: after each op it shows the witness what is expected, and goes on
// from the value that the witness hands back.

#include <algorithm>

#include "reference/bounds/rules.h"
#include "reference/interpreter/interpreter.h"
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
    makers_.Set(c10::weak_intrusive_ptr(
                    c10::intrusive_ptr<c10::TensorImpl>::reclaim_copy(x.unsafeGetTensorImpl())),
                site);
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

class LockStep : public Interpreter {
 public:
  LockStep(const Job& job, const Witness& witness, bool with_bounds)
      : Interpreter(job), witness_(witness), with_bounds_(with_bounds) {}

 private:
  void CallOperator(const Function& function, const Op& op, const Operator& callee,
                    Stack& stack) override {
    std::vector<at::Tensor> operands;
    for (const c10::IValue& argument : stack)
      ForEachTensor(argument, [&](const at::Tensor& x) { operands.push_back(x); });
    std::vector<size_t> sources;
    for (const at::Tensor& x : operands) {
      if (ReadsElements(callee) || (!callee.written().empty() && !CoversStorage(x)))
        provenance_.AddSources(x, sources);
    }

    // An op that writes is read first. Any other may turn out to be a view, which needs nothing.
    const Stack arguments = stack;
    const auto read = [&] {
      return Call(callee, arguments, [&](const at::Tensor& x) { return shadows_.Read(x); });
    };
    std::optional<Call> call;
    const bool writes = !callee.written().empty() && arguments[callee.written()[0]].isTensor();
    if (writes) call = read();
    callee.Call(stack);

    for (size_t i = 0; i < stack.size(); ++i) {
      size_t element = 0;
      ForEachTensor(stack[i], [&](const at::Tensor& result) {
        // Such as the batch's statistics, which batch norm leaves empty in inference.
        if (i > 0 && result.numel() == 0) return;
        const bool is_view = !writes && std::ranges::any_of(operands, [&](const at::Tensor& x) {
          return x.is_alias_of(result);
        });
        if (!is_view) {
          if (!call) call = read();
          call->SetResult(result, i, element);
          shadows_.Write(result,
                         with_bounds_ ? EstimateWithBound(*call) : Estimate{call->Oracle()});
        }
        // An empty result is no evidence for what came before it.
        const Site site = {is_view ? Site::Kind::kView : Site::Kind::kComputed, &function, &op,
                           KeyOf(function, op, stack, i, element++),
                           result.numel() > 0 ? sources : std::vector<size_t>()};
        provenance_.Note(result, Visit(site, result), !is_view);
      });
    }
    shadows_.ForgetDead();
  }

  // A list of tensors may be written as one result, or as one for each.
  std::string KeyOf(const Function& function, const Op& op, const Stack& results, size_t index,
                    size_t element) {
    const bool is_spread = results.size() != op.results.size();
    const size_t position = is_spread ? element : index;
    if (position >= op.results.size()) return "";
    const std::string key = keys_.Next(function.values[op.results[position]]);
    return is_spread || results[index].isTensor() ? key : key + "#" + std::to_string(element);
  }

  void AfterMove(const Function& function, const Op& op, const at::Tensor& from,
                 const at::Tensor& to) override {
    Site site = {Site::Kind::kPlumbing, &function, &op, "", {}};
    if (!op.results.empty()) site.key = keys_.Next(function.values[op.results[0]]);
    provenance_.AddSources(from, site.sources);
    if (!CoversStorage(to)) provenance_.AddSources(to, site.sources);
    if (op.kind != OpKind::kAlias) shadows_.Write(to, shadows_.Read(from).estimate);
    const size_t id = Visit(site, to);
    if (op.kind != OpKind::kAlias) provenance_.Note(to, id, true);
  }

  void AfterRun(Site::Kind kind, size_t index, const Value& value,
                const at::Tensor& contents) override {
    Site site = {kind, job().function, nullptr, value.key, {}, index};
    provenance_.AddSources(contents, site.sources);
    Visit(site, contents);
  }

  size_t Visit(const Site& site, const at::Tensor& x) {
    const std::optional<Tensor> observed = witness_(site, [&] { return Expect(x); });
    // A view is compared and not written, or a wrong one would spoil its base. The exception is a
    // base that was never seen, since its views are the only sight of it that there will be.
    const bool repeats = std::ranges::count(x.strides(), 0) > 0 && !x.is_contiguous();
    const bool adopts =
        with_bounds_ && !repeats && (site.kind == Site::Kind::kComputed || !shadows_.IsExact(x));
    if (adopts && observed && observed->dtype() == DTypeOf(x) && x.sizes() == observed->shape()) {
      Overwrite(x, Borrow(*observed));
      shadows_.Write(x, {});
      if (CoversStorage(x)) provenance_.Note(x, sites_, true);
    }
    constexpr size_t kSitesPerSweep = 1024;
    if (sites_ % kSitesPerSweep == 0) provenance_.ForgetDead();
    return sites_++;
  }

  Expectation Expect(const at::Tensor& x) const {
    const Operand operand = shadows_.Read(x);
    const Tensor native = Export(x);
    return {.native = native,
            .oracle = operand.estimate.is_exact() ? native : Export(operand.Value()),
            .bound = operand.has_error() ? Export(operand.Error(Tier::kTypical)) : Tensor(),
            .is_bounded = operand.estimate.is_bounded,
            .replay = operand.estimate.replay};
  }

  const Witness& witness_;
  bool with_bounds_;
  Shadows shadows_;
  Provenance provenance_;
  KeyCounter keys_;
  size_t sites_ = 0;
};

}  // namespace

void RunInLockStep(const Job& job, const Witness& witness) { LockStep(job, witness, true).Run(); }

void RunFreely(const Job& job, const Witness& witness) { LockStep(job, witness, false).Run(); }

}  // namespace difftest::reference
