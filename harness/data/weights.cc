#include "harness/data/weights.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <ranges>
#include <set>

#include "harness/files/names.h"
#include "harness/text.h"
#include "ir/files/tensor_file.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// Sorts the parts of a name as a model meets them: numbers by value, and these words in this order.
std::vector<std::string> OrderOfUse(const std::string& name) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"encoder", "decoder", "q", "q_proj", "query", "k", "k_proj",
                                       "key", "v", "v_proj", "value", "weight"});
  std::vector<std::string> parts = Split(name, '.');
  for (std::string& part : parts) {
    const auto* word = std::ranges::find(kWords, part);
    if (word != kWords.end()) {
      part = Format("\1{:02}", word - kWords.begin());
    } else if (std::ranges::all_of(part, [](unsigned char c) { return std::isdigit(c) != 0; })) {
      part = Format("{:0>20}", part);
    }
  }
  return parts;
}

Tensor AsF32(const Tensor& x) {
  Tensor wide(DType::kF32, x.shape());
  for (int64_t i = 0; i < x.size(); ++i) wide.Set(i, x.At(i));
  return wide;
}

class Binder {
 public:
  Binder(const Program& program, TensorFile file, std::string path)
      : weights_(program.weights),
        file_(std::move(file)),
        path_(std::move(path)),
        sources_(weights_.size()) {
    for (const auto& [name, tensor] : file_.tensors) unused_.insert(name);
  }

  std::vector<Tensor> Run(std::vector<std::string>& assumed, std::vector<std::string>& warnings) {
    ByName();
    const auto guess = [&](void (Binder::*rule)(), std::string_view how) {
      pairs_.clear();
      (this->*rule)();
      if (!pairs_.empty())
        assumed.push_back(Format("weights are bound {}: {}", how, Abridge(pairs_, 2)));
    };
    guess(&Binder::ByEnding, "by the ends of their names");
    if (has_bound_) {
      guess(&Binder::AsTied, "as if tied, since nothing else has their shape");
    } else {
      guess(&Binder::ByOrder, "by order and shape, since they are only numbered");
    }
    const std::vector<std::string> unused(unused_.begin(), unused_.end());
    if (!has_bound_ && !(unused.empty() && weights_.empty())) {
      std::vector<std::string> names;
      for (const Weight& weight : weights_) names.push_back(weight.name());
      throw InputError(
          path_, Format("it has none of the model's weights: it holds {}, and the model has {}",
                        Abridge(unused), Abridge(names)));
    }
    if (!unused.empty())
      warnings.push_back(Format("{}: the model has no weight called {}", path_, Abridge(unused)));
    return Tensors(assumed);
  }

 private:
  bool IsOpen(size_t i) const { return !sources_[i] && !weights_[i].data.defined(); }

  Tensor TensorFor(size_t i, const std::string& name) const {
    return TypedAs(file_, name, weights_[i].dtype, weights_[i].shape);
  }

  bool Fits(size_t i, const std::string& name) const {
    const Tensor& x = file_.tensors.at(name);
    return x.shape() == weights_[i].shape && x.dtype() == weights_[i].dtype;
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

  // A module that wraps another puts its own name in front.
  void ByEnding() {
    std::multimap<std::string, std::string> by_ending;
    const auto endings = [](const std::string& name) {
      std::vector<std::string> all = {name};
      for (size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1))
        all.push_back(name.substr(dot + 1));
      return all;
    };
    for (const std::string& name : unused_) {
      for (const std::string& ending : endings(name)) by_ending.emplace(ending, name);
    }
    for (size_t i = 0; i < weights_.size(); ++i) {
      const std::string& own = weights_[i].name();
      for (const std::string& ending : endings(own)) {
        if (IsOpen(i) && unused_.contains(ending)) Bind(i, ending);
      }
      const auto longer = by_ending.find(own);
      if (IsOpen(i) && by_ending.count(own) == 1 && unused_.contains(longer->second))
        Bind(i, longer->second);
    }
  }

  // The export and the checkpoint may each keep another name of a tied table.
  void AsTied() {
    for (size_t i = 0; i < weights_.size(); ++i) {
      if (!IsOpen(i) || weights_[i].shape.size() < 2) continue;
      const auto fits = [&](const std::string& name) { return Fits(i, name); };
      if (std::ranges::count(weights_, weights_[i].shape, &Weight::shape) == 1 &&
          std::ranges::count_if(unused_, fits) == 1)
        Bind(i, *std::ranges::find_if(unused_, fits));
    }
  }

  // Tracers number the weights as they first meet them. It binds all of them, or none.
  void ByOrder() {
    std::vector<std::string> names(unused_.begin(), unused_.end());
    std::ranges::sort(names, {}, OrderOfUse);
    std::map<size_t, std::string> chosen;
    for (size_t i = 0; i < weights_.size(); ++i) {
      if (!IsOpen(i)) continue;
      const auto found =
          std::ranges::find_if(names, [&](const std::string& name) { return Fits(i, name); });
      if (found == names.end() || !weights_[i].name().starts_with("_param_constant")) return;
      chosen[i] = *found;
      names.erase(found);
    }
    for (const auto& [i, name] : chosen) Bind(i, name);
  }

  std::vector<Tensor> Tensors(std::vector<std::string>& assumed) const {
    std::vector<Tensor> tensors;
    std::vector<std::string> converted;
    for (const std::optional<std::string>& source : sources_) {
      const Weight& weight = weights_[tensors.size()];
      Tensor& x = tensors.emplace_back(source ? TensorFor(tensors.size(), *source) : Tensor());
      // Many checkpoints are published in half precision, and widening them loses nothing.
      if (source && x.shape() == weight.shape && IsHalf(x.dtype()) && weight.dtype == DType::kF32) {
        converted.push_back(Format("{} from {}", *source, Name(x.dtype())));
        x = AsF32(x);
      }
      if (source && (x.dtype() != weight.dtype || x.shape() != weight.shape)) {
        throw InputError(path_, Format("'{}' is {}, but the model needs {}", *source, Describe(x),
                                       Describe(weight.dtype, weight.shape)));
      }
    }
    if (!converted.empty())
      assumed.push_back(Format("weights are widened to f32: {}", Abridge(converted, 2)));
    return tensors;
  }

  const std::vector<Weight>& weights_;
  TensorFile file_;
  std::string path_;
  std::vector<std::optional<std::string>> sources_;  // By weight.
  std::set<std::string> unused_;
  std::vector<std::string> pairs_;  // That the last rule made.
  bool has_bound_ = false;
};

}  // namespace

std::vector<Tensor> BindWeights(const Program& program, const std::filesystem::path& checkpoint,
                                const std::filesystem::path& names,
                                std::vector<std::string>& assumed,
                                std::vector<std::string>& warnings) {
  if (checkpoint.empty() && !names.empty()) throw InputError("--weight-names needs --weights");
  if (checkpoint.empty()) return std::vector<Tensor>(program.weights.size());
  TensorFile file = ReadTensorFile(checkpoint);
  if (!names.empty()) {
    file.tensors = Renamed(file.tensors, names, warnings, "checkpoint");
    for (const auto& [name, x] : file.tensors) {
      if (!file.untyped.empty() && x.dtype() == DType::kU8) file.untyped.insert(name);
    }
  }
  return Binder(program, std::move(file), checkpoint.string()).Run(assumed, warnings);
}

}  // namespace difftest::harness
