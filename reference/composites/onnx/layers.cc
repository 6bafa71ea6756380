// ONNX's matrix products, normalizations and recurrent layers.

#include <algorithm>
#include <ranges>

#include "ir/format.h"
#include "reference/composites/onnx/node.h"

namespace difftest::reference::onnx {
namespace {

at::Tensor MatMul(const Node& n) {
  if (n.In(0).is_floating_point()) return n("matmul", {n.In(0), n.In(1)});
  return n.Cast(n("matmul", {n.Workable(n.In(0), false), n.Workable(n.In(1), false)}), n.dtype());
}

at::Tensor Gemm(const Node& n) {
  Expect(n.In(0).dim() == 2 && n.In(1).dim() == 2, "it needs two matrices");
  const at::Tensor a = n.Is("transA") ? n.In(0).t() : n.In(0);
  const at::Tensor b = n.Is("transB") ? n.In(1).t() : n.In(1);
  const double alpha = n.Real("alpha", 1);
  const double beta = n.Real("beta", 1);
  if (!n.Has("C") && alpha == 1) return n("mm", {a, b});
  return n("addmm", {n.Has("C") ? n["C"] : a.new_zeros({}), a, b, beta, alpha});
}

at::Tensor BatchNorm(const Node& n) {
  n.Ignore({"momentum"});
  const bool trains = n.opset() < 7 ? !n.Is("is_test") : n.Is("training_mode");
  if (trains || n.results() > 1 || !n.Is("spatial", true))
    throw UnsupportedError("the reference has this op only for inference, by channel");
  const bool is_mixed = n.In(1).scalar_type() != n.dtype() || n.In(3).scalar_type() != n.dtype();
  at::Tensor x = is_mixed ? n.WideAt(0) : n.TermsAt(0);
  if (x.dim() == 1) x = x.unsqueeze(1);  // A batch of one channel.
  const auto parameter = [&](const at::Tensor& p) {
    Expect(p.sizes() == Ints{x.size(1)} && p.is_floating_point(),
           "it needs a float for each channel");
    return n.Cast(p, x.scalar_type());
  };
  const bool is_old = n.Has("var");
  const at::Tensor y =
      n("batch_norm",
        {x, parameter(n.In(1)), parameter(n.In(2)), parameter(n[is_old ? "mean" : "input_mean"]),
         parameter(n[is_old ? "var" : "input_var"]), false, 0.0, n.Real("epsilon", 1e-5F), false});
  return n.Cast(n.In(0).dim() == 1 ? y.squeeze(1) : y, n.dtype());
}

at::Tensor InstanceNorm(const Node& n) {
  Expect(n.In(0).dim() >= 3, "it needs a batch, channels and a side");
  const at::Tensor x = n.WideAt(0);
  const double epsilon = n.Real("epsilon", 1e-5F);
  const at::Tensor y = n("group_norm", {x, x.size(1), n.WideAt(1), n.WideAt(2), epsilon});
  if (n.context().allow && x.numel() > 0 && x.scalar_type() == at::kFloat) {
    // As PyTorch's own kernel does, it may be x · gain + (bias − mean · gain), with the scale in
    // the gain. Each of those may overflow where the result does not.
    const at::Tensor rows = x.to(at::kDouble).flatten(2);
    const auto size = [&](size_t i) { return n.In(i).to(at::kDouble).abs().view({-1, 1}); };
    const at::Tensor mean = rows.mean(2, true);
    const at::Tensor gain = size(1) * ((rows - mean).square().mean(2, true) + epsilon).rsqrt();
    const at::Tensor largest = (rows.abs() + mean.abs()).clamp_min(1) * gain + size(2);
    const at::Tensor may_overflow = largest.gt(RangeOf(DType::kF32).highest * (1 - 0x1p-10));
    if (may_overflow.any().item<bool>())
      n.context().allow(y, largest.fill_(0).masked_fill(may_overflow, HUGE_VAL).view(y.sizes()));
  }
  return n.Cast(y, n.dtype());
}

// Its statistics are in f32, and the scale and the bias are applied in the input's dtype.
Stack LayerNorm(const Node& n) {
  if (n.Whole("stash_type", 1) != 1)
    throw UnsupportedError("the reference keeps statistics in f32");
  const at::Tensor x = n.In(0);
  const Ints shape = x.sizes().slice(n.Axis(x.dim(), -1)).vec();
  const at::Tensor bias = n.Optional("B");
  const bool is_plain = x.dtype() == at::kFloat && n.In(1).sizes() == shape &&
                        (!bias.defined() || bias.sizes() == shape);
  Stack results =
      n.Results("native_layer_norm",
                {n.Cast(x, at::kFloat), shape, is_plain ? n.At(1) : c10::IValue(),
                 is_plain && bias.defined() ? bias : c10::IValue(), n.Real("epsilon", 1e-5F)});
  if (is_plain) return results;
  const at::Tensor y =
      n("mul.Tensor", {n.Cast(results[0].toTensor(), n.dtype()), n.In(1).expand(x.sizes())});
  results[0] = bias.defined() ? n("add.Tensor", {y, bias.expand(x.sizes())}) : y;
  return results;
}

// By its text. Its definition takes the variance in one pass, whose errors would hide others.
at::Tensor GroupNorm(const Node& n) {
  if (n.Whole("stash_type", 1) != 1)
    throw UnsupportedError("the reference keeps statistics in f32");
  const at::Tensor x = n.In(0);
  const int64_t groups = n.Whole("num_groups", 0);
  Expect(x.dim() >= 2 && x.numel() > 0 && groups > 0 && x.size(1) % groups == 0,
         "the groups do not fit the channels");
  const bool stashes = n.opset() >= 21;
  const at::Tensor rows =
      n.Reshape(stashes ? n.Cast(x, at::kFloat) : n.Widen(x), {x.size(0), groups, -1});
  const at::Tensor normalized = n("native_layer_norm", {rows, Ints{rows.size(2)}, c10::IValue(),
                                                        c10::IValue(), n.Real("epsilon", 1e-5F)});
  // Before that opset the scale and the bias are by group.
  const at::Tensor y =
      n.Reshape(n.Cast(normalized, n.dtype()), {x.size(0), stashes ? x.size(1) : groups, -1});
  const auto column = [&](size_t i) { return n.Reshape(n.In(i), {-1, 1}).expand_as(y); };
  return n.Reshape(n("add.Tensor", {n("mul.Tensor", {y, column(1)}), column(2)}), x.sizes().vec());
}

at::Tensor LocalResponseNorm(const Node& n) {
  const at::Tensor x = n.WideAt(0);
  const int64_t size = n.Whole("size", 0);
  Expect(x.dim() >= 2 && size > 0 && size <= kMaxSize, "it needs channels and a size");
  const at::Tensor squares = n(
      "constant_pad_nd", {n("mul.Tensor", {x, x}).movedim(1, -1), Ints{(size - 1) / 2, size / 2}});
  const at::Tensor means = n("mean.dim", {squares.unfold(-1, size, 1), Ints{-1}}).movedim(-1, 1);
  // An engine may slide one sum along the channels, and so keep the rounding of all before.
  if (n.context().allow) {
    n.context().allow(means, x.to(at::kDouble).square().sum(1, true) *
                                 (x.dtype() == at::kDouble ? 0x1p-51 : 0x1p-22));
  }
  const at::Tensor base =
      n("add.Scalar", {n("mul.Scalar", {means, n.Real("alpha", 1e-4F)}), n.Real("bias", 1)});
  return n.Cast(n("div.Tensor", {x, n("pow.Tensor_Scalar", {base, n.Real("beta", 0.75)})}),
                n.dtype());
}

at::Tensor LpNorm(const Node& n) {
  const at::Tensor x = n.WideAt(0);
  const at::Tensor norm =
      n("linalg_vector_norm", {x, n.Whole("p", 2), Ints{n.Whole("axis", -1)}, true});
  return n.Cast(n("masked_fill.Scalar", {n("div.Tensor", {x, norm}), n("eq.Scalar", {norm, 0}), 0}),
                n.dtype());
}

enum class Kind : uint8_t { kRnn, kGru, kLstm };

// One direction of a recurrent layer, in the specification's own letters.
class Cell {
 public:
  Cell(const Node& n, Kind kind, int64_t direction)
      : n_(&n), kind_(kind), gates_(std::array{1, 3, 4}.at(static_cast<size_t>(kind))) {
    activations_ = {kind == Kind::kRnn ? "tanh" : "sigmoid", "tanh", "tanh"};
    activations_.resize(static_cast<size_t>(kind) + 1);
    std::vector<std::string> named;
    const std::string list = n.Has("activations") ? n.Text("activations") : "";
    for (const auto name : list | std::views::split(',')) {
      std::string& lower = named.emplace_back(name.begin(), name.end());
      if (lower != "Relu" && lower != "Sigmoid" && lower != "Tanh")
        throw UnsupportedError(Format("the reference lacks the activation {}", lower));
      lower[0] = static_cast<char>(std::tolower(lower[0]));
    }
    for (size_t i = 0; i < activations_.size() && !named.empty(); ++i)
      activations_[i] = named.at(direction * activations_.size() + i);
    if (n.Is("input_forget")) throw UnsupportedError("the reference couples no gates");

    const int64_t size = n.In(2).size(2);
    Expect(n.In(1).size(1) == gates_ * size && n.In(2).size(1) == gates_ * size &&
               n.Whole("hidden_size", size) == size && size > 0,
           "the weights do not fit the hidden size");
    w_ = n.WideAt(1)[direction].chunk(gates_);
    r_ = n.WideAt(2)[direction].chunk(gates_);
    if (n.Has("B")) b_ = n.Widen(n["B"])[direction].split_with_sizes(Ints(2 * gates_, size));
    if (n.Has("P")) p_ = n.Widen(n["P"])[direction].split_with_sizes(Ints(3, size));
  }

  // The state is h, and an LSTM's c.
  std::vector<at::Tensor> Next(const at::Tensor& x, const std::vector<at::Tensor>& state) const {
    const Node& n = *n_;
    const at::Tensor& h = state[0];
    const auto both = [&](int64_t gate) { return Add(FromInput(x, gate), FromState(h, gate)); };
    if (kind_ == Kind::kRnn) return {Activate(0, both(0))};
    if (kind_ == Kind::kGru) {
      const at::Tensor z = Activate(0, both(0));
      const at::Tensor r = Activate(0, both(1));
      const at::Tensor kept =
          n.Is("linear_before_reset") ? Mul(r, FromState(h, 2)) : FromState(Mul(r, h), 2);
      return {
          Add(Mul(n("rsub.Scalar", {z, 1}), Activate(1, Add(FromInput(x, 2), kept))), Mul(z, h))};
    }
    const auto peeping = [&](int64_t gate, const at::Tensor& c) {
      return Activate(0, p_.empty() ? both(gate) : Add(both(gate), Mul(p_[gate], c)));
    };
    const at::Tensor c =
        Add(Mul(peeping(2, state[1]), state[1]), Mul(peeping(0, state[1]), Activate(1, both(3))));
    return {Mul(peeping(1, c), n(activations_[2], {c})), c};
  }

 private:
  at::Tensor Add(const at::Tensor& a, const at::Tensor& b) const {
    return (*n_)("add.Tensor", {a, b});
  }
  at::Tensor Mul(const at::Tensor& a, const at::Tensor& b) const {
    return (*n_)("mul.Tensor", {a, b});
  }

  at::Tensor FromInput(const at::Tensor& x, int64_t gate) const {
    return (*n_)("linear", {x, w_[gate], b_.empty() ? c10::IValue() : b_[gate]});
  }
  at::Tensor FromState(const at::Tensor& h, int64_t gate) const {
    return (*n_)("linear", {h, r_[gate], b_.empty() ? c10::IValue() : b_[gates_ + gate]});
  }

  at::Tensor Activate(size_t which, const at::Tensor& x) const {
    const double limit = n_->Real("clip", 0);
    return (*n_)(activations_[which], {n_->Has("clip") ? (*n_)("clamp", {x, -limit, limit}) : x});
  }

  const Node* n_;
  Kind kind_;
  int64_t gates_;
  std::vector<std::string> activations_;
  std::vector<at::Tensor> w_, r_, b_, p_;
};

// Gives the hidden state at each step, with zeros past the end of a sequence.
at::Tensor Sweep(const Node& n, const Cell& cell, const at::Tensor& x, bool is_reversed,
                 std::vector<at::Tensor>& state) {
  std::vector<at::Tensor> outputs(x.size(0));
  Ints steps = Sequence(0, x.size(0));
  if (is_reversed) std::ranges::reverse(steps);
  for (const int64_t step : steps) {
    std::vector<at::Tensor> next = cell.Next(x[step], state);
    outputs[step] = next[0];
    if (n.Has("sequence_lens")) {
      const at::Tensor goes_on = n["sequence_lens"].view({x.size(1), 1}).gt(step);
      outputs[step] = n("where.ScalarOther", {goes_on, next[0], 0});
      for (size_t i = 0; i < next.size(); ++i)
        next[i] = n("where.self", {goes_on, next[i], state[i]});
    }
    state = next;
  }
  return n("stack", {outputs, 0});
}

// ONNX does not say whether the last state of no steps is the initial one, or zeros.
void LeaveEmptySequencesOpen(const Node& n, const at::Tensor& last) {
  if (!n.Has("sequence_lens") || !n.context().allow) return;
  const at::Tensor is_open = n["sequence_lens"].view({-1, 1}).le(0).logical_and(last.ne(0));
  if (is_open.any().item<bool>())
    n.context().allow(last,
                      last.new_zeros(last.sizes(), at::kDouble).masked_fill(is_open, HUGE_VAL));
}

auto Recurrent(Kind kind) {
  return [kind](const Node& n) {
    Expect(n.In(0).dim() == 3 && n.In(1).dim() == 3 && n.In(2).dim() == 3,
           "its inputs need three axes");
    // The activations that take parameters are refused. The last only let a node leave Y out.
    n.Ignore({"activation_alpha", "activation_beta", "output_sequence"});
    const int64_t batch_first = n.Is("layout") ? 1 : 0;
    const at::Tensor x = n.WideAt(0).transpose(0, batch_first);
    const std::string direction = n.Choice("direction", {"forward", "reverse", "bidirectional"});
    const Ints shape = {direction == "bidirectional" ? 2 : 1, x.size(1), n.In(2).size(2)};
    Expect(n.In(1).size(0) == shape[0], "the weights do not fit the directions");
    std::vector<std::vector<at::Tensor>> parts(kind == Kind::kLstm ? 3 : 2);
    for (int64_t i = 0; i < shape[0]; ++i) {
      std::vector<at::Tensor> state;
      for (const char* name :
           std::array{"initial_h", "initial_c"} | std::views::take(parts.size() - 1)) {
        const at::Tensor all =
            n.Has(name) ? n.Widen(n[name]).transpose(0, batch_first) : x.new_zeros(shape);
        Expect(all.sizes() == shape, "the state does not fit the input");
        state.push_back(all[i]);
      }
      parts[0].push_back(Sweep(n, Cell(n, kind, i), x, i > 0 || direction == "reverse", state));
      for (size_t k = 1; k < parts.size(); ++k) parts[k].push_back(state[k - 1]);
    }
    Stack results = {n.Cast(n("stack", {parts[0], 1}), n.dtype()).movedim(2, 2 - 2 * batch_first)};
    for (size_t k = 1; k < parts.size(); ++k) {
      const at::Tensor last = n("stack", {parts[k], 0});
      LeaveEmptySequencesOpen(n, last);
      results.emplace_back(n.Cast(last, n.dtype()).transpose(0, batch_first));
    }
    return results;
  };
}

}  // namespace

Table Layers() {
  return {
      {"BatchNormalization", BatchNorm},
      {"Einsum", [](const Node& n) { return n("einsum", {n.Text("equation"), n.Inputs()}); }},
      {"GRU", Recurrent(Kind::kGru)},
      {"Gemm", Gemm},
      {"GroupNormalization", GroupNorm},
      {"InstanceNormalization", InstanceNorm},
      {"LRN", LocalResponseNorm},
      {"LSTM", Recurrent(Kind::kLstm)},
      {"LayerNormalization", LayerNorm},
      {"LpNormalization", LpNorm},
      {"MatMul", MatMul},
      {"RNN", Recurrent(Kind::kRnn)},
  };
}

}  // namespace difftest::reference::onnx
