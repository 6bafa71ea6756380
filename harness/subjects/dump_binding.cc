#include "harness/subjects/dump_binding.h"

#include <algorithm>
#include <ranges>
#include <regex>
#include <set>

#include "harness/data/widened.h"
#include "harness/subjects/other_names.h"
#include "harness/text.h"
#include "ir/format.h"
#include "ir/onnx/types.h"

namespace difftest::harness {
namespace {

// A dump's names may lack the first parts of the modules' paths, or have further ones, if its hooks
// were set on a module inside the exported one, or around it.
struct Prefix {
  std::string dropped;
  std::string added;

  auto operator<=>(const Prefix&) const = default;
};

// Where each part of a dotted path starts.
std::vector<size_t> StartsOfParts(const std::string& path) {
  std::vector<size_t> starts = {0};
  for (size_t i = 0; i < path.size(); ++i) {
    if (path[i] == '.') starts.push_back(i + 1);
  }
  return starts;
}

// The one that turns most names into paths. None, if two do as well.
Prefix CommonPrefix(const std::set<std::string>& names, const Candidates& modules) {
  std::map<Prefix, int> votes;
  for (const std::string& name : names) {
    for (const size_t start : StartsOfParts(name)) {
      if (modules.contains(name.substr(start))) ++votes[{name.substr(0, start), ""}];
    }
  }
  for (const std::string& path : modules | std::views::keys) {
    for (const size_t start : StartsOfParts(path) | std::views::drop(1)) {
      if (names.contains(path.substr(start))) ++votes[{"", path.substr(0, start)}];
    }
  }
  const auto counts = votes | std::views::values;
  const auto most = std::ranges::max_element(counts);
  return most != counts.end() && std::ranges::count(counts, *most) == 1 ? most.base()->first
                                                                        : Prefix();
}

bool Fits(const Value* value, const Tensor& x) {
  return value != nullptr && value->type.Admits(value->type.dtype, x.shape());
}

// The tensors of one frame of a clip, or else of the whole dump.
class Binder {
 public:
  Binder(const Program& program, const std::vector<const Function*>& functions, NamedTensors dump)
      : program_(&program), dump_(std::move(dump)) {
    for (const Function* entry : functions) {
      modules_.merge(OutputsOfModules(program, *entry));
      for (const Value& value : entry->values) values_.emplace(value.key, &value);
    }
    for (const Function& function : program.functions) {
      for (const Value& value : function.values) values_.emplace(value.key, &value);
    }
    // Of several functions, it cannot be told which one such a name is for.
    if (functions.size() > 1) modules_.clear();
    if (functions.size() == 1) outputs_ = OutputsInOrder(*functions[0]);
    std::set<std::string> names;
    for (const std::string& name : dump_ | std::views::keys) names.insert(WithoutIndex(name));
    prefix_ = CommonPrefix(names, modules_);
  }

  void AddTo(const std::string& suffix, BoundDump& bound) {
    const bool prefers_modules = PrefersModules();
    std::map<std::string, std::string> sources;
    for (const auto& [name, stored] : dump_) {
      const Value* value = prefers_modules ? ByModule(name, stored) : nullptr;
      const bool is_key = value == nullptr && ByKey(name) != nullptr;
      if (value == nullptr) value = is_key ? ByKey(name) : ByOtherName(name, stored);
      const std::string key = is_key || value == nullptr ? name : value->key;
      if (key != name)
        renamed_.push_back(Format("{} to {}", name.empty() ? "its array" : name, key));
      const Tensor x = value != nullptr ? InDTypeOf(*value, name, stored) : stored;
      sources.emplace(key, name);
      if (const auto [first, is_new] = bound.tensors.emplace(key + suffix, x);
          !is_new && first->second != x) {
        throw InputError(
            Format("the dump's '{}' and '{}' both stand for the value {}, and they differ",
                   sources.at(key), name, key));
      }
    }
    Report(bound);
  }

 private:
  // A hook's tuple may be kept as name[0], name[1] and so on.
  static std::string WithoutIndex(const std::string& name) {
    return name.ends_with(']') ? name.substr(0, name.rfind('[')) : name;
  }

  // A key may go on with @k for a repetition, and with #i for an element of a list.
  const Value* ByKey(const std::string& name) const {
    for (const std::string& key :
         {name, name.substr(0, name.rfind('#')), name.substr(0, name.rfind('@'))}) {
      if (values_.contains(key)) return values_.at(key);
    }
    return nullptr;
  }

  std::vector<const Value*> CandidatesFor(const std::string& name, const Tensor& x) const {
    if (!name.starts_with(prefix_.dropped)) return {};
    const auto found =
        modules_.find(prefix_.added + WithoutIndex(name).substr(prefix_.dropped.size()));
    if (found == modules_.end()) return {};
    std::vector<const Value*> values = found->second;
    // A lone one stays, so that a wrong shape shows.
    if (values.size() > 1 || name != WithoutIndex(name))
      std::erase_if(values, [&](const Value* value) { return !Fits(value, x); });
    return values;
  }

  const Value* ByModule(const std::string& name, const Tensor& x) const {
    const std::vector<const Value*> values = CandidatesFor(name, x);
    const auto is_sibling = [&](const auto& other) {
      return WithoutIndex(other.first) == WithoutIndex(name) && other.second.shape() == x.shape();
    };
    const bool is_alone =
        name == WithoutIndex(name) || std::ranges::count_if(dump_, is_sibling) == 1;
    return values.size() == 1 && is_alone ? values[0] : nullptr;
  }

  const Value* ByPlace(const std::string& name) const {
    static const std::regex kNumbered(R"((output[_.:]?|arr_)(\d{1,6}))");
    if (name.empty() || name == "output") return outputs_.size() == 1 ? outputs_[0] : nullptr;
    std::smatch parts;
    if (name.size() > 16 || !std::regex_match(name, parts, kNumbered)) return nullptr;
    // numpy numbers any arrays so, and not only outputs.
    if (parts[1] == "arr_" && dump_.size() != outputs_.size()) return nullptr;
    const size_t place = std::stoul(parts[2]);
    return place < outputs_.size() ? outputs_[place] : nullptr;
  }

  const Value* ByOtherName(const std::string& name, const Tensor& x) {
    if (const Value* value = ByModule(name, x)) return value;
    std::vector<std::string> keys;
    for (const Value* value : CandidatesFor(name, x)) keys.push_back(value->key);
    if (keys.size() > 1) doubts_.push_back(Format("{} may be {}", name, Join(keys, " or ")));
    return keys.empty() ? ByPlace(name) : nullptr;
  }

  // The children of an nn.Sequential are called 0, 1 and so on, as values are.
  bool PrefersModules() const {
    int lead = 0;
    bool has_other_module = false;
    for (const auto& [name, x] : dump_) {
      const Value* output = ByModule(name, x);
      if (output == nullptr) continue;
      has_other_module |= ByKey(name) == nullptr;
      if (ByKey(name) != nullptr) lead += int{Fits(output, x)} - int{Fits(ByKey(name), x)};
    }
    return lead > 0 || (lead == 0 && has_other_module && !onnx::HasOnnxOps(*program_));
  }

  Tensor InDTypeOf(const Value& value, const std::string& name, const Tensor& stored) {
    // Where an older file declares no dtype, --dtype has left no other float.
    const bool is_narrowed = IsHalf(program_->default_float) && !onnx::HasOnnxOps(*program_) &&
                             stored.dtype() == DType::kF32;
    const DType dtype =
        value.type.dtype.value_or(is_narrowed ? program_->default_float : stored.dtype());
    Tensor x = AsComputed(stored, dtype);
    if (x.dtype() != stored.dtype())
      narrowed_.push_back(Format("{} as {} from {}", name, Name(dtype), Name(stored.dtype())));
    if (IsHalf(dtype) && x.dtype() == DType::kF32) too_fine_.push_back(name);
    return x;
  }

  void Report(BoundDump& bound) const {
    if (!renamed_.empty())
      bound.assumed.push_back("the dump's names are bound: " + Abridge(renamed_, 2));
    if (!narrowed_.empty()) {
      bound.assumed.push_back("the dump's values are read as they were computed: " +
                              Abridge(narrowed_, 2));
    }
    if (!doubts_.empty()) {
      bound.warnings.push_back(Format(
          "a module with several outputs or calls is not judged unless --names says which: {}",
          Abridge(doubts_, 3)));
    }
    if (!too_fine_.empty()) {
      bound.warnings.push_back(
          Format("the dump's {} has more digits than half precision holds, so it was not computed "
                 "in that; for an engine that only rounds inside, see --profile",
                 Abridge(too_fine_, 3)));
    }
  }

  const Program* program_;
  NamedTensors dump_;
  std::map<std::string, const Value*> values_;  // By key.
  std::vector<const Value*> outputs_;
  Candidates modules_;
  Prefix prefix_;
  std::vector<std::string> renamed_, narrowed_, doubts_, too_fine_;
};

}  // namespace

BoundDump BindDump(const NamedTensors& dump, const std::vector<reference::Job>& jobs) {
  const Program& program = *jobs.at(0).program;
  BoundDump bound;
  if (!jobs[0].frame) {
    std::vector<const Function*> functions;
    for (const reference::Job& job : jobs) functions.push_back(job.function);
    Binder(program, functions, dump).AddTo("", bound);
    return bound;
  }
  std::map<std::string, NamedTensors> frames;  // By the ending of their names.
  for (const auto& [name, x] : dump) {
    const size_t at = std::min(name.rfind('@'), name.size());
    frames[name.substr(at)][name.substr(0, at)] = x;
  }
  for (const reference::Job& job : jobs) {
    if (const auto frame = frames.extract(Format("@{}", job.frame.value_or(0))))
      Binder(program, {job.function}, frame.mapped()).AddTo(frame.key(), bound);
  }
  for (const auto& [ending, tensors] : frames) {
    for (const auto& [name, x] : tensors) bound.tensors[name + ending] = x;
  }
  bound.assumed.erase(std::ranges::unique(bound.assumed).begin(), bound.assumed.end());
  return bound;
}

}  // namespace difftest::harness
