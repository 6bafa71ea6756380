#include "harness/inputs/flatten.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "harness/base/supervisor.h"
#include "harness/inputs/traced_case.h"
#include "ir/op_name.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

using reference::Effect;

// A write gives a storage new contents. Its views are taken again when they are next read.
class Flattener {
 public:
  explicit Flattener(TracedCase traced) : traced_(std::move(traced)) {
    flat_.c.onnx_opset = traced_.whole.onnx_opset;
    for (size_t i = 0; i < traced_.whole.variables.size(); ++i) {
      tensors_.push_back({.base = i, .root = i});
      if (traced_.whole.variables[i].is_leaf()) tensors_[i].value = Declare({i});
    }
  }

  FlatProgram Run(bool takes_strides) {
    for (index_ = 0; index_ < traced_.whole.steps.size(); ++index_) {
      if (traced_.broken.contains(index_) ||
          (!takes_strides && traced_.whole.steps[index_].op == "aten.as_strided"))
        Refuse("it takes strides or complex numbers, which cannot be handed over");
      Follow(traced_.whole.steps[index_], traced_.effects[index_]);
    }
    return std::move(flat_);
  }

 private:
  // What a variable of the trace holds by now.
  struct State {
    Ref value = {};
    size_t base;  // What it is a view of, or else itself.
    size_t root;
    const Step* view = nullptr;  // Null too if it is its base under another name.
    int writes = 0;              // How many its root had seen when `value` was made.
  };

  [[noreturn]] void Refuse(const std::string& reason) const {
    throw UnsupportedError(reason, traced_.ops[index_]);
  }

  void Follow(const Step& step, Effect effect) {
    const Refs reads = step.Reads();
    if (effect == Effect::kReturns) {
      const Ref value = Read(reads[0].index);
      (step.arguments.size() == 1
           ? flat_.results.emplace_back()
           : flat_.mutated_inputs[std::get<int64_t>(step.arguments[1].value)]) = value;
    } else if (effect == Effect::kCopies) {
      tensors_[step.results[0].index].value = Read(reads[0].index);
    } else if (effect == Effect::kOverwrites) {
      Write(reads[0].index, Read(reads[1].index));
    } else if (effect == Effect::kWrites) {
      const Ref value = Written(step);
      flat_.keys[value.index] = traced_.keys[step.results[0].index];
      Write(reads[0].index, value);
      Link(step.results[0], value, reads[0], nullptr);
    } else {
      Step copy = OnPresentValues(step);
      for (Ref& result : copy.results) {
        const Ref old = std::exchange(result, Declare(result));
        tensors_[old.index].value = result;
        if (effect == Effect::kViews) Link(old, result, reads[0], &step);
      }
      Append(std::move(copy));
    }
  }

  Ref Declare(Ref old) {
    flat_.keys.push_back(traced_.keys[old.index]);
    const Ref ref = flat_.c.Add(traced_.whole[old]);
    flat_.c[ref].has_type = true;
    return ref;
  }

  void Link(Ref old, Ref value, Ref base, const Step* view) {
    const size_t root = tensors_[base.index].root;
    tensors_[old.index] = {value, base.index, root, view, tensors_[root].writes};
  }

  void Append(Step step) {
    flat_.c.steps.push_back(std::move(step));
    flat_.ops.push_back(traced_.ops[index_]);
  }

  Step OnPresentValues(Step step) {
    // LibTorch's name for an op may have more arguments than the model's has.
    std::erase_if(step.arguments, [](const Argument& x) { return x.name.empty(); });
    ForEachRead(step, [&](Ref& ref) { ref = Read(ref.index); });
    return step;
  }

  // Adds a step that the trace does not have, and so no type for.
  Refs Compute(Step step, size_t results = 1) {
    step.results.clear();
    while (step.results.size() < results) step.results.push_back(flat_.c.Add({}));
    flat_.keys.resize(flat_.c.variables.size());
    Append(step);
    if (!Evaluate(flat_.c, RunNatively)) Refuse("it has no form that does not write in place");
    return step.results;
  }

  Ref Written(const Step& step) {
    const Ref value = Compute(OnPresentValues(step))[0];
    const DType dtype = traced_.whole[step.results[0]].dtype;
    if (flat_.c[value].dtype == dtype) return value;
    return Compute(
        {"prims.convert_element_type", {{"a", value}, {"dtype", ScalarTypeCode(dtype)}}})[0];
  }

  Ref Read(size_t id) {
    State& x = tensors_[id];
    const int writes = tensors_[x.root].writes;
    if (std::exchange(x.writes, writes) == writes) return x.value;
    if (x.view == nullptr) return x.value = Read(x.base);
    const Refs& results = x.view->results;
    const auto place = std::ranges::find(results, Ref{id}) - results.begin();
    return x.value = Compute(OnPresentValues(*x.view), results.size())[place];
  }

  void Write(size_t id, Ref value) {
    State& x = tensors_[id];
    if (x.base == id) {
      ++x.writes;
    } else {
      Write(x.base, x.view == nullptr ? value : IntoBase(*x.view, x.base, value));
      x.writes = tensors_[x.root].writes;
    }
    x.value = value;
  }

  // What the base holds once its view holds `value`.
  Ref IntoBase(Step view, size_t base, Ref value) {
    if (view.op == "aten.slice.Tensor" || view.op == "aten.select.int") {
      view.op = view.op == "aten.select.int" ? "aten.select_scatter" : "aten.slice_scatter";
      view.arguments[0].value = Read(base);
      view.arguments.insert(view.arguments.begin() + 1, {"src", value});
      return Compute(view)[0];
    }
    const Shape& shape = traced_.whole.variables[base].shape;
    if (HasTrait(view.op, reference::Trait::kKeepsOrder) &&
        ElementCount(shape) == ElementCount(flat_.c[value].shape)) {
      if (shape == flat_.c[value].shape) return value;
      return Compute({"aten.reshape", {{"self", value}, {"shape", shape}}})[0];
    }
    view.arguments[0].value = value;
    if (view.op == "aten.permute") {
      const Ints order = std::get<Ints>(view.arguments[1].value);
      const int64_t rank = std::ssize(order);
      for (int64_t i = 0; i < rank; ++i)
        std::get<Ints>(view.arguments[1].value)[(order[i] + rank) % rank] = i;
    } else if (view.op != "aten.t" && view.op != "aten.transpose.int") {
      Refuse(Format("it writes through {}, which cannot be undone", view.op));
    }
    return Compute(view)[0];
  }

  TracedCase traced_;
  std::vector<State> tensors_;
  size_t index_ = 0;  // Of the trace's step.
  FlatProgram flat_;
};

}  // namespace

Refs OutputsOf(const FlatProgram& flat) {
  Refs all = flat.results;
  std::ranges::copy(flat.mutated_inputs | std::views::values, std::back_inserter(all));
  Refs outputs;
  for (const Ref ref : all) {
    if (!flat.c[ref].is_leaf() && std::ranges::count(outputs, ref) == 0) outputs.push_back(ref);
  }
  return outputs;
}

FlatProgram Flatten(const reference::Job& job, bool keeps_all_contents) {
  const Running running(Side::kReference);
  return Flattener(TraceCase(job, {.keeps_contents = [=](size_t) { return keeps_all_contents; },
                                   .keeps_effects = true}))
      .Run(false);
}

FlatProgram WithoutWrites(const reference::Job& job) {
  return Flattener(
             TraceCase(job, {.keeps_contents = reference::AllContents, .keeps_effects = true}))
      .Run(true);
}

}  // namespace difftest::harness
