#include "harness/inputs/clip.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

#include "harness/base/text.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

const std::string& ArgumentName(const Function& function, size_t i) {
  return function.values[function.body.arguments[i]].name;
}

std::string NameOf(const Port& port) { return port.value.substr(port.value.rfind('/') + 1); }

size_t LongestCommonRun(std::string_view a, std::string_view b) {
  size_t longest = 0;
  for (size_t start = 0; start + longest < a.size();) {
    b.find(a.substr(start, longest + 1)) != std::string_view::npos ? ++longest : ++start;
  }
  return longest;
}

}  // namespace

Clip::Clip(const std::vector<reference::Job>& frames, std::map<std::string, std::string> carries,
           std::set<std::string> given)
    : carries_(std::move(carries)), given_(std::move(given)) {
  std::set<std::string> outputs;
  std::set<std::string> arguments;
  for (const reference::Job& job : frames) {
    const Function& function = *job.function;
    std::set<ValueId> used;
    ForEachOp(function, [&](const Function&, const Op& op) {
      used.insert(op.operands.begin(), op.operands.end());
    });
    for (const ValueId result : function.body.results) outputs.insert(function.values[result].name);
    for (size_t i = 0; i < job.inputs.size(); ++i) {
      arguments.insert(ArgumentName(function, i));
      if (job.frame.value_or(0) == 0 || !used.contains(function.body.arguments[i])) continue;
      read_later_[ArgumentName(function, i)] = job.inputs[i];
      types_[ArgumentName(function, i)] = function.values[function.body.arguments[i]].type;
    }
  }
  for (const auto& [output, argument] : carries_) {
    if (!outputs.contains(output) || !arguments.contains(argument)) {
      throw InputError(Format("--carry {}={}: the clip's outputs are {}, and its arguments {}",
                              output, argument, Abridge({outputs.begin(), outputs.end()}, 12),
                              Abridge({arguments.begin(), arguments.end()}, 12)));
    }
  }
}

std::vector<std::string> Clip::Connect(const Function& function, const std::vector<Port>& ports,
                                       const Outputs& outputs) {
  const auto [entry, is_new] = routes_.try_emplace(function.name);
  if (!is_new) return {};
  Routes& routes = entry->second;
  for (size_t i = 0; i < outputs.results.size(); ++i) {
    const auto given = carries_.find(NameOf(ports[i]));
    if (given == carries_.end() || !read_later_.contains(given->second)) continue;
    if (const Tensor& argument = read_later_.at(given->second);
        !Fits(outputs.results[i], given->second)) {
      throw InputError(Format("--carry {}={}: the output is {}, and the argument {}", given->first,
                              given->second, Describe(outputs.results[i]), Describe(argument)));
    }
    routes[i] = given->second;
  }
  if (!carries_.empty() || read_later_.empty()) return {};

  routes = Guess(function, ports, outputs);
  std::vector<std::string> pairs;
  for (const auto& [result, argument] : routes)
    pairs.push_back(Format("{} to {}", NameOf(ports[result]), argument));
  return {Format("{} hands on {} (see --carry)", function.name,
                 pairs.empty() ? "none of its outputs" : Join(pairs))};
}

bool Clip::Fits(const Tensor& output, const std::string& argument) const {
  const Tensor& first = read_later_.at(argument);
  return output.dtype() == first.dtype() && output.shape().size() == first.shape().size() &&
         types_.at(argument).Admits(output.dtype(), output.shape());
}

Clip::Routes Clip::Guess(const Function& function, const std::vector<Port>& ports,
                         const Outputs& outputs) const {
  NamedTensors open = read_later_;
  for (const auto& [index, contents] : outputs.mutated_inputs)
    open.erase(ArgumentName(function, index));
  std::vector<std::tuple<size_t, size_t, std::string>> candidates;
  for (size_t i = 0; i < outputs.results.size(); ++i) {
    for (const auto& [name, argument] : open) {
      // Among outputs of other sizes, only one that has grown along one axis looks like a cache.
      const Tensor& y = outputs.results[i];
      if (given_.contains(name) || !Fits(y, name)) continue;
      const int64_t changes =
          std::inner_product(y.shape().begin(), y.shape().end(), argument.shape().begin(),
                             int64_t{0}, std::plus(), std::not_equal_to());
      if (changes == 0 || (changes == 1 && y.size() > argument.size()))
        candidates.emplace_back(LongestCommonRun(NameOf(ports[i]), name), i, name);
    }
  }
  std::ranges::stable_sort(candidates, std::greater(),
                           [](const auto& candidate) { return std::get<0>(candidate); });
  Routes routes;
  for (const auto& [likeness, result, name] : candidates) {
    // One argument at least has to bring the next frame.
    if (open.size() > 1 && !routes.contains(result) && open.erase(name) > 0) routes[result] = name;
  }
  return routes;
}

void Clip::Advance(State& state, const Function& function, const Outputs& outputs) const {
  for (const auto& [index, contents] : outputs.mutated_inputs)
    state[ArgumentName(function, index)] = contents;
  const auto routes = routes_.find(function.name);
  if (routes == routes_.end()) return;
  for (const auto& [result, argument] : routes->second) {
    if (result < outputs.results.size()) state[argument] = outputs.results[result];
  }
}

reference::Job Clip::Resume(reference::Job job, const State& state, const State& truth) {
  for (size_t i = 0; i < job.inputs.size(); ++i) {
    const std::string& name = ArgumentName(*job.function, i);
    if (state.contains(name)) job.inputs[i] = state.at(name);
    if (truth.contains(name) && truth.at(name).defined()) job.true_inputs[i] = truth.at(name);
  }
  return job;
}

}  // namespace difftest::harness
