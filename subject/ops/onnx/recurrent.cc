// RNN, GRU and LSTM, unrolled. The state stays in the compute type.

#include <map>
#include <ranges>

#include "subject/blocks/movement.h"
#include "subject/blocks/products.h"
#include "subject/ops/onnx/arguments.h"

namespace difftest::subject::onnx {
namespace {

// The hidden state, and an LSTM's cell state.
using State = std::vector<Formula>;

// The weights and activations of one direction.
class Direction {
 public:
  Direction(const Arguments& in, int64_t index, std::vector<std::string_view> activations)
      : in_(&in), index_(index), size_(in[2].shape()[2]), activations_(std::move(activations)) {
    const std::string named = in.Text("activations", "");
    for (int64_t i = -index * std::ssize(activations_);
         const auto part : named | std::views::split(',')) {
      static const std::map<std::string_view, const char*> kFunctions = {
          {"Sigmoid", "sigmoid"}, {"Tanh", "tanh"}, {"Relu", "relu"}};
      const std::string_view name(part.begin(), part.end());
      if (!kFunctions.contains(name))
        throw UnsupportedError(Format("the engine's recurrent ops lack the activation {}", name));
      if (i >= 0 && i < std::ssize(activations_)) activations_[i] = kFunctions.at(name);
      ++i;
    }
  }

  const Arguments& in() const { return *in_; }

  // What `x` adds to a gate, through the weights of input 1 or 2 and their half of the bias.
  Formula Term(size_t input, const Formula& x, int64_t gate) const {
    const View weights = (*in_)[input];
    const Formula y = x.With(MultiplyWide(in_->graph(), x, SwapAxes(Part(weights, gate), 0, 1)));
    const int64_t skipped = input == 2 ? weights.shape()[1] / size_ : 0;
    return in_->Has("B") ? y + Part(in_->Named("B"), skipped + gate) : y;
  }

  View Part(const View& all, int64_t gate) const {
    Require(all.rank() >= 2 && all.shape()[0] > index_ && all.shape()[1] >= (gate + 1) * size_,
            "a weight does not fit the directions and the hidden size");
    return all.Select(0, index_).Slice(0, gate * size_, size_);
  }

  Formula Activate(size_t which, const Formula& x) const {
    const double limit = in_->Real("clip", 0);
    return (in_->Has("clip") ? x("clamp", -limit, limit) : x)(activations_.at(which));
  }

  Formula Output(const Formula& cell) const { return cell(activations_.at(2)); }

 private:
  const Arguments* in_;
  int64_t index_;
  int64_t size_;
  std::vector<std::string_view> activations_;
};

using Cell = State (*)(const Direction&, const Formula& x, const State&);

State PlainCell(const Direction& d, const Formula& x, const State& state) {
  return {d.Activate(0, d.Term(1, x, 0) + d.Term(2, state[0], 0))};
}

// The gates are update, reset and candidate.
State GruCell(const Direction& d, const Formula& x, const State& state) {
  const Formula& hidden = state[0];
  const auto gate = [&](int64_t i) {
    return d.Activate(0, d.Term(1, x, i) + d.Term(2, hidden, i));
  };
  const Formula remembered = d.in().Flag("linear_before_reset") ? gate(1) * d.Term(2, hidden, 2)
                                                                : d.Term(2, gate(1) * hidden, 2);
  const Formula candidate = d.Activate(1, d.Term(1, x, 2) + remembered);
  const Formula update = gate(0);
  return {update("multiply_add", -1, 1) * candidate + update * hidden};
}

// The gates are input, output, forget and candidate.
State LstmCell(const Direction& d, const Formula& x, const State& state) {
  if (d.in().Flag("input_forget")) throw UnsupportedError("the engine's LSTM couples no gates");
  const auto sum = [&](int64_t i) { return d.Term(1, x, i) + d.Term(2, state[0], i); };
  const auto gate = [&](int64_t i, const Formula& cell) {
    return d.Activate(0, d.in().Has("P") ? sum(i) + cell * d.Part(d.in().Named("P"), i) : sum(i));
  };
  const Formula cell = gate(2, state[1]) * state[1] + gate(0, state[1]) * d.Activate(1, sum(3));
  return {gate(1, cell) * d.Output(cell), cell};
}

// `x` is steps,batch,inputs. Past the end of its sequence, an item keeps its state and gives zeros.
View Unroll(Cell cell, const Direction& d, const View& x, bool is_reversed, State& state) {
  const int64_t steps = x.shape()[0];
  std::vector<View> outputs(steps);
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t step = is_reversed ? steps - 1 - i : i;
    State next = cell(d, state[0].With(x.Select(0, step)), state);
    Formula output = next[0];
    if (const std::optional<View> lengths = d.in().IfGiven("sequence_lens")) {
      const View has_ended =
          output.With(AlongAxis(d.in().graph(), *lengths, 0, 2))("le", static_cast<double>(step));
      output = output.Unless(has_ended, 0);
      for (size_t k = 0; k < next.size(); ++k) next[k] = next[k].Unless(has_ended, state[k]);
    }
    state = next;
    outputs[step] = output.view().Unsqueeze(0).Unsqueeze(0);
  }
  return Concatenate(d.in().graph(), outputs, 0, x.dtype);
}

Lowering Recurrent(Cell cell, const std::vector<std::string_view>& activations,
                   const std::vector<std::string_view>& initial) {
  return [=](const Arguments& in) {
    Graph& graph = in.graph();
    const auto laid_out = [&](const View& y) { return in.Flag("layout") ? SwapAxes(y, 0, 1) : y; };
    const View x = laid_out(in[0]);
    Require(x.rank() == 3 && x.shape()[0] > 0 && in[2].rank() == 3 && in[2].shape()[2] > 0,
            "the input or the weights have the wrong shape");
    Require(in.Int("hidden_size", in[2].shape()[2]) == in[2].shape()[2],
            "the weights do not fit the hidden size");
    // No activation that it has takes a parameter, and it always computes the whole sequence.
    in.Ignore({"activation_alpha", "activation_beta", "output_sequence"});
    const std::string direction = in.Choice("direction", {"forward", "reverse", "bidirectional"});
    const Shape shape = {direction == "bidirectional" ? 2 : 1, x.shape()[1], in[2].shape()[2]};
    std::vector<std::vector<View>> parts(1 + initial.size());
    for (int64_t i = 0; i < shape[0]; ++i) {
      State state;
      for (const std::string_view name : initial) {
        const View all = in.Has(name) ? laid_out(in.Named(name)) : graph.Scalar(x.dtype, 0);
        state.emplace_back(graph, all.BroadcastTo(shape).Select(0, i));
      }
      parts[0].push_back(
          Unroll(cell, {in, i, activations}, x, i == 1 || direction == "reverse", state));
      for (size_t k = 0; k < state.size(); ++k)
        parts[1 + k].push_back(state[k].view().Unsqueeze(0));
    }
    const View y = Concatenate(graph, parts[0], 1, x.dtype);
    std::vector<View> results = {in.Flag("layout") ? y.Permute({2, 0, 1, 3}) : y};
    for (size_t k = 1; k < parts.size(); ++k)
      results.push_back(laid_out(Concatenate(graph, parts[k], 0, x.dtype)));
    return results;
  };
}

}  // namespace

Table RecurrentOps() {
  return {{"GRU", Recurrent(GruCell, {"sigmoid", "tanh"}, {"initial_h"})},
          {"LSTM", Recurrent(LstmCell, {"sigmoid", "tanh", "tanh"}, {"initial_h", "initial_c"})},
          {"RNN", Recurrent(PlainCell, {"tanh"}, {"initial_h"})}};
}

}  // namespace difftest::subject::onnx
