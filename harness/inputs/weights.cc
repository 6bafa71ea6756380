#include "harness/inputs/weights.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "harness/base/text.h"
#include "harness/inputs/names.h"
#include "harness/inputs/retype.h"
#include "ir/files/tensor_file.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

class Binder {
 public:
  Binder(const Program& program, TensorFile file, std::string path, std::set<std::string> renamed)
      : weights_(program.weights),
        file_(std::move(file)),
        path_(std::move(path)),
        renamed_(std::move(renamed)),
        sources_(weights_.size()) {
    for (const auto& [name, tensor] : file_.tensors) unused_.insert(name);
  }

  Binding Run(std::vector<std::string>& assumed, std::vector<std::string>& warnings) {
    ByName();
    const auto apply = [&](void (Binder::*rule)(), std::string_view how) {
      pairs_.clear();
      (this->*rule)();
      if (!pairs_.empty())
        assumed.push_back(Format("weights are bound {}: {}", how, Abridge(pairs_, 2)));
    };
    apply(&Binder::ByEnding, "by the ends of their names");
    if (has_bound_) {
      apply(&Binder::AsTied, "as if tied, since nothing else has their shape");
    } else {
      apply(&Binder::ByShape, "by shape, since they are only numbered and no two are alike");
    }
    Binding binding = {.tensors = Tensors(assumed), .renamed = renamed_};
    for (const std::string& name : unused_) binding.left_over[name] = file_.tensors.at(name);
    const std::vector<std::string> unused(unused_.begin(), unused_.end());
    if (!has_bound_ && !(unused.empty() && weights_.empty())) {
      std::vector<std::string> names;
      std::vector<const Weight*> open;
      for (const Weight& weight : weights_) {
        names.push_back(weight.name());
        if (!weight.data.defined()) open.push_back(&weight);
      }
      throw InputError(
          path_, Format("it has none of the model's weights: it holds {}, and the model has {}{}",
                        Abridge(unused), Abridge(names), GuessedNamesFile(open, binding)));
    }
    if (!unused.empty())
      warnings.push_back(Format("{}: the model has no weight called {}", path_, Abridge(unused)));
    return binding;
  }

 private:
  bool IsOpen(size_t i) const { return !sources_[i] && !weights_[i].data.defined(); }

  // The tensor that is left for a weight, if no other fits it and no other weight has its shape.
  std::optional<std::string> OnlyOneOfItsShape(size_t i) const {
    const auto fits = [&](const std::string& name) {
      return Fits(file_.tensors.at(name), weights_[i]);
    };
    if (std::ranges::count(weights_, weights_[i].shape, &Weight::shape) != 1 ||
        std::ranges::count_if(unused_, fits) != 1)
      return std::nullopt;
    return *std::ranges::find_if(unused_, fits);
  }

  void Bind(size_t i, std::string name) {
    pairs_.push_back(Format("{} to {}", weights_[i].name(), name));
    unused_.erase(name);
    sources_[i] = std::move(name);
    has_bound_ = true;
  }

  void ByName() {
    for (size_t i = 0; i < weights_.size(); ++i) {
      for (std::string name : weights_[i].names | std::views::reverse) {
        // safetensors' save_model notes under which name it kept a tied tensor.
        if (!file_.tensors.contains(name) && file_.metadata.contains(name))
          name = file_.metadata.at(name);
        if (file_.tensors.contains(name)) Bind(i, name);
      }
    }
  }

  // Each open weight with each unused tensor whose name ends with its own, or the other way round;
  // by the length of what the two share, the longest first.
  using Matches = std::map<size_t, std::vector<std::pair<size_t, std::string>>, std::greater<>>;
  Matches MatchEndings() const {
    const auto endings = [](const std::string& name) {
      std::vector<std::string> all;
      for (size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1))
        all.push_back(name.substr(dot + 1));
      return all;
    };
    Matches matches;
    std::map<std::string, size_t> open;
    for (size_t i = 0; i < weights_.size(); ++i) {
      if (!IsOpen(i)) continue;
      open[weights_[i].name()] = i;
      for (const std::string& ending : endings(weights_[i].name())) {
        if (unused_.contains(ending)) matches[ending.size()].emplace_back(i, ending);
      }
    }
    for (const std::string& name : unused_) {
      for (const std::string& ending : endings(name)) {
        if (open.contains(ending)) matches[ending.size()].emplace_back(open.at(ending), name);
      }
    }
    return matches;
  }

  // A module that wraps another puts its own name in front. A weight or a tensor that has two
  // matches of the same length takes neither, nor a shorter one.
  void ByEnding() {
    std::map<size_t, int> of_weight;
    std::map<std::string, int> of_tensor;
    for (auto& [length, matches] : MatchEndings()) {
      std::erase_if(matches, [&](const auto& match) {
        return !IsOpen(match.first) || !unused_.contains(match.second);
      });
      for (const auto& [i, name] : matches) {
        ++of_weight[i];
        ++of_tensor[name];
      }
      for (const auto& [i, name] : matches) {
        if (of_weight[i] == 1 && of_tensor[name] == 1) Bind(i, name);
      }
    }
  }

  // The export and the checkpoint may each keep another name of a tied table.
  void AsTied() {
    for (size_t i = 0; i < weights_.size(); ++i) {
      if (!IsOpen(i) || weights_[i].shape.size() < 2) continue;
      if (const std::optional<std::string> name = OnlyOneOfItsShape(i)) Bind(i, *name);
    }
  }

  // It binds all of them, or none.
  void ByShape() {
    std::map<size_t, std::string> chosen;
    for (size_t i = 0; i < weights_.size(); ++i) {
      if (!IsOpen(i)) continue;
      const std::optional<std::string> name = OnlyOneOfItsShape(i);
      if (!name || !IsNumbered(weights_[i])) return;
      chosen[i] = *name;
    }
    for (const auto& [i, name] : chosen) Bind(i, name);
  }

  std::vector<Tensor> Tensors(std::vector<std::string>& assumed) const {
    std::vector<Tensor> tensors;
    std::vector<std::string> converted;
    for (const std::optional<std::string>& source : sources_) {
      const Weight& weight = weights_[tensors.size()];
      Tensor& x = tensors.emplace_back();
      if (!source) continue;
      x = TypedAs(file_, *source, weight.dtype, weight.shape);
      // Many checkpoints are published in half precision, and widening them loses nothing.
      if (x.dtype() != weight.dtype) {
        converted.push_back(Format("{} from {}", *source, Name(x.dtype())));
        x = Losslessly(x, weight.dtype);
      }
      if (x.dtype() != weight.dtype || x.shape() != weight.shape) {
        throw InputError(path_, Format("'{}' is {}, but the model needs {}", *source, Describe(x),
                                       Describe(weight.dtype, weight.shape)));
      }
    }
    if (!converted.empty())
      assumed.push_back(Format("weights are converted without loss: {}", Abridge(converted, 2)));
    return tensors;
  }

  const std::vector<Weight>& weights_;
  TensorFile file_;
  std::string path_;
  std::set<std::string> renamed_;
  std::vector<std::optional<std::string>> sources_;  // By weight.
  std::set<std::string> unused_;
  std::vector<std::string> pairs_;  // That the last rule made.
  bool has_bound_ = false;
};

}  // namespace

bool Fits(const Tensor& x, const Weight& weight) {
  return x.shape() == weight.shape &&
         (x.dtype() == weight.dtype || (IsHalf(x.dtype()) && weight.dtype == DType::kF32));
}

bool IsNumbered(const Weight& weight) { return weight.name().starts_with("_param_constant"); }

Binding BindWeights(const Program& program, const std::filesystem::path& checkpoint,
                    const std::filesystem::path& names, std::vector<std::string>& assumed,
                    std::vector<std::string>& warnings) {
  if (checkpoint.empty() && !names.empty()) throw InputError("--weight-names needs --weights");
  if (checkpoint.empty()) return {std::vector<Tensor>(program.weights.size())};
  TensorFile file = ReadTensorFile(checkpoint);
  std::set<std::string> renamed;
  if (!names.empty()) {
    const NamedTensors original = file.tensors;
    file.tensors = Renamed(original, names, warnings, "checkpoint");
    for (const auto& [name, x] : file.tensors) {
      if (!file.untyped.empty() && x.dtype() == DType::kU8) file.untyped.insert(name);
      if (!original.contains(name)) renamed.insert(name);
    }
  }
  return Binder(program, std::move(file), checkpoint.string(), std::move(renamed))
      .Run(assumed, warnings);
}

}  // namespace difftest::harness
