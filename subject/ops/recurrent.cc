// LSTM, GRU and the plain RNN, unrolled. The state stays in the compute type.

#include <algorithm>

#include "subject/blocks/movement.h"
#include "subject/blocks/products.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {
namespace {

// The hidden state, and an LSTM's cell state.
using State = std::vector<Formula>;

// Gives the next state from what the input and the hidden state add to the gates.
using Cell = std::function<State(const Formula& input, const Formula& hidden, const State& state)>;

Formula Gate(const Formula& gates, int64_t index, int64_t count) {
  const int64_t size = gates.shape()[1] / count;
  return gates.With(gates.view().Slice(1, index * size, size));
}

// The gates are input, forget, candidate and output.
State LstmCell(const Formula& input, const Formula& hidden, const State& state) {
  const Formula gates = hidden + input;
  const Formula kept = Gate(gates, 1, 4)("sigmoid") * state.at(1);
  const Formula cell =
      Gate(gates, 0, 4)("sigmoid")("multiply_add", Gate(gates, 2, 4)("tanh"), kept);
  return {Gate(gates, 3, 4)("sigmoid") * cell("tanh"), cell};
}

// The gates are reset, update and candidate.
State GruCell(const Formula& input, const Formula& hidden, const State& state) {
  const auto opened = [&](int64_t i) {
    return (Gate(input, i, 3) + Gate(hidden, i, 3))("sigmoid");
  };
  const Formula candidate = (opened(0) * Gate(hidden, 2, 3) + Gate(input, 2, 3))("tanh");
  return {(state[0] - candidate) * opened(1) + candidate};
}

Cell PlainCell(std::string_view activation) {
  return [activation](const Formula& input, const Formula& hidden, const State& /*state*/) {
    return State{(hidden + input)(activation)};
  };
}

// One layer in one direction. `x` is steps,batch,inputs, and so is the result. The parameters are
// the input's and the state's weights, their biases if there are any, and maybe a projection.
View Unroll(Graph& graph, const Cell& cell, const View& x, std::span<const View> parameters,
            bool is_reversed, State& state) {
  const auto linear = [&](const View& y, size_t weight, bool has_bias) {
    Require(parameters[weight].rank() == 2, "a weight is not a matrix");
    const Formula product(graph, MultiplyWide(graph, y, SwapAxes(parameters[weight], 0, 1)));
    return has_bias ? product + parameters[weight + 2] : product;
  };
  const bool has_biases = parameters.size() >= 4;
  const Formula inputs = linear(x, 0, has_biases);
  std::vector<View> outputs;
  for (int64_t i = 0, steps = x.shape()[0]; i < steps; ++i) {
    const View input = inputs.view().Select(0, is_reversed ? steps - 1 - i : i);
    state = cell(inputs.With(input), linear(state[0], 1, has_biases), state);
    if (parameters.size() % 2 == 1) state[0] = linear(state[0], parameters.size() - 1, false);
    outputs.push_back(state[0].view().Unsqueeze(0));
  }
  if (is_reversed) std::ranges::reverse(outputs);
  return Concatenate(graph, outputs, 0, outputs[0].dtype);
}

// (input, state, parameters, has_biases, layers, dropout, train, bidirectional, batch_first)
Lowering Recurrent(const Cell& cell) {
  return [cell](const Call& call) {
    if (call.Flag(6) && call.Real(5, 0) != 0)
      throw UnsupportedError("dropout is random in training");
    Graph& graph = call.graph();
    const DType dtype = call.FloatType();
    const std::vector<View> initial =
        call[1].Is<TracedList>() ? call.ReadAll(1) : std::vector{call.Read(1)};
    const std::vector<View> parameters = call.ReadAll(2);
    const int64_t directions = call.Flag(7) ? 2 : 1;
    const int64_t count = std::clamp<int64_t>(call.Int(4, 1), 1, kMaxSize) * directions;
    const size_t each = parameters.size() / count;
    const auto fits = [&](const View& x) { return x.rank() == 3 && x.shape()[0] == count; };
    Require(each >= 2 && each <= 5 && !initial.empty() && std::ranges::all_of(initial, fits),
            "the parameters or the state do not fit the layers");
    View x = call.Flag(8) ? SwapAxes(call.Read(0), 0, 1) : call.Read(0);
    Require(x.rank() == 3 && x.shape()[0] > 0, "the input is not a batch of sequences");

    std::vector<std::vector<View>> finals(initial.size());
    for (int64_t i = 0; i < count;) {
      std::vector<View> halves;
      for (int64_t direction = 0; direction < directions; ++direction, ++i) {
        State state;
        for (const View& part : initial) state.emplace_back(graph, part.Select(0, i));
        halves.push_back(Unroll(graph, cell, x, std::span(parameters).subspan(i * each, each),
                                direction == 1, state));
        for (size_t k = 0; k < finals.size(); ++k)
          finals[k].push_back(state.at(k).view().Unsqueeze(0));
      }
      x = directions == 1 ? halves[0] : Concatenate(graph, halves, 2, halves[0].dtype);
    }
    std::vector<View> results = {graph.Cast(call.Flag(8) ? SwapAxes(x, 0, 1) : x, dtype)};
    for (const std::vector<View>& parts : finals)
      results.push_back(Concatenate(graph, parts, 0, dtype));
    return Results(results);
  };
}

}  // namespace

OpTable RecurrentOps() {
  return {{"gru.input", Recurrent(GruCell)},
          {"lstm.input", Recurrent(LstmCell)},
          {"rnn_relu.input", Recurrent(PlainCell("relu"))},
          {"rnn_tanh.input", Recurrent(PlainCell("tanh"))}};
}

}  // namespace difftest::subject
