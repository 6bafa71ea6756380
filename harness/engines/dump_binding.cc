#include "harness/engines/dump_binding.h"

#include <algorithm>
#include <ranges>
#include <regex>
#include <set>

#include "harness/base/text.h"
#include "harness/inputs/retype.h"
#include "ir/format.h"
#include "ir/onnx/reader.h"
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

// The one that turns most names into paths, where `keys` of them need none. Of two that do as well
// it is the one that drops less, or else neither.
Prefix CommonPrefix(const std::set<std::string>& names, int keys, const Candidates& modules) {
  std::map<Prefix, int> votes = {{{}, keys}};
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
  const auto& [first, most] = *std::ranges::max_element(votes | std::views::values).base();
  for (const auto& [other, count] : votes) {
    const bool drops_more = first.added.empty() && other.dropped.starts_with(first.dropped);
    if (count == most && other != first && !drops_more) return {};
  }
  return first;
}

bool IsNumber(const std::string& name) {
  return !name.empty() && name.find_first_not_of("0123456789") == std::string::npos;
}

// Its elements would fill it, whatever their layout.
bool HasSizeOf(const Value& value, const Tensor& x) {
  const std::optional<Shape>& shape = value.type.shape;
  return !shape || std::ranges::count(*shape, kDynamic) > 0 || ElementCount(*shape) == x.size();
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
      ForEachOp(function, [&](const Function&, const Op& op) {
        if (op.kind != OpKind::kOperator) return;
        for (const ValueId id : op.results) computed_.insert(&function.values[id]);
      });
    }
    // Of several functions, it cannot be told which one such a name is for.
    if (functions.size() > 1) modules_.clear();
    if (functions.size() == 1) outputs_ = OutputsInOrder(*functions[0]);
    std::set<std::string> names;
    for (const std::string& name : dump_ | std::views::keys) names.insert(WithoutIndex(name));
    const auto is_key = [&](const std::string& name) {
      return !IsNumber(name) && ByKey(name) != nullptr;
    };
    prefix_ = CommonPrefix(names, static_cast<int>(std::ranges::count_if(names, is_key)), modules_);
  }

  void AddTo(const std::string& suffix, bool is_partial, BoundDump& bound) {
    const Reading keys = ReadAll(Preference::kKeys);
    const auto may_be_either = [&](const std::string& name) {
      return OutputsOf(name) != nullptr && (IsNumber(name) || ByKey(name) != nullptr);
    };
    const Reading modules = std::ranges::any_of(dump_ | std::views::keys, may_be_either)
                                ? ReadAll(Preference::kModules)
                                : keys;
    const bool is_tie = modules.explained == keys.explained;
    const bool has_modules =
        is_tie ? !is_partial && modules.outputs > keys.outputs : modules.explained > keys.explained;
    const Reading& reading = has_modules ? modules : keys;
    if (is_tie && modules.keys != keys.keys) {
      bound.warnings.push_back(Format(
          "the dump's numbers may be keys or modules, and are read as {}; --names maps others",
          has_modules ? "modules" : "keys"));
    }
    std::map<std::string, std::string> sources;
    for (const auto& [name, key] : reading.keys) {
      const Tensor& stored = dump_.at(name);
      if (key != name)
        renamed_.push_back(Format("{} to {}", name.empty() ? "its array" : name, key));
      const Tensor x = ByKey(key) != nullptr ? InDTypeOf(*ByKey(key), name, stored) : stored;
      sources.emplace(key, name);
      if (const auto [first, is_new] = bound.tensors.emplace(key + suffix, x);
          !is_new && first->second != x) {
        throw InputError(
            Format("the dump's '{}' and '{}' both stand for the value {}, and they differ",
                   sources.at(key), name, key));
      }
    }
    Report(reading.doubts, bound);
  }

 private:
  // For a name that may be either. The children of an nn.Sequential are called 0, 1 and so on, as
  // values are.
  enum class Preference : uint8_t { kKeys, kModules };

  struct Reading {
    std::map<std::string, std::string> keys;  // By name. One that is unknown stays as it is.
    std::vector<std::string> doubts;          // On the modules that are left out.
    int explained = 0;                        // Of the names.
    int outputs = 0;
  };

  Reading ReadAll(Preference preference) const {
    Reading reading;
    for (const auto& [name, x] : dump_) {
      const bool prefers_keys = preference == Preference::kKeys;
      const bool is_module = OutputsOf(name) != nullptr && !(prefers_keys && IsNumber(name));
      const bool may_be_key = prefers_keys || !(is_module || IsNumber(name));
      const Value* value = may_be_key ? ByKey(name) : nullptr;
      const bool is_key = value != nullptr;
      if (!is_key) value = is_module ? ByModule(name, x) : ByPlace(name);
      if (is_key || value != nullptr) {
        reading.keys[name] = is_key ? name : value->key;
        reading.explained += int{Fits(value, x) && (!is_key || computed_.contains(value))};
      } else if (is_module || !may_be_key) {
        reading.doubts.push_back(DoubtOn(name));
        reading.explained += int{is_module || IsRepeated(name)};
      } else {
        reading.keys[name] = name;
      }
    }
    for (const Value* output : outputs_) {
      reading.outputs +=
          int{std::ranges::count(reading.keys | std::views::values, output->key) > 0};
    }
    return reading;
  }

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

  const ModuleOutputs* OutputsOf(const std::string& name) const {
    const std::string path = WithoutIndex(name);
    if (!path.starts_with(prefix_.dropped)) return nullptr;
    const auto found = modules_.find(prefix_.added + path.substr(prefix_.dropped.size()));
    return found == modules_.end() ? nullptr : &found->second;
  }

  // The program lacks those of a module's outputs that nothing reads, and a hook does not.
  const Value* ByModule(const std::string& name, const Tensor& x) const {
    const ModuleOutputs& outputs = *OutputsOf(name);
    if (onnx::IsFromFile(*program_) && outputs.values.size() == 1) return outputs.values[0];
    const std::string path = WithoutIndex(name);
    const auto has_sibling = [&](const auto& is_like) {
      return name != path && std::ranges::any_of(dump_, [&](const auto& other) {
               return other.first != name && WithoutIndex(other.first) == path &&
                      is_like(other.second);
             });
    };
    const bool may_be_unread =
        name != path && outputs.values.size() == 1 && !dump_.contains(path + "[0]");
    if (outputs.is_shared || may_be_unread ||
        has_sibling([&](const Tensor& y) { return y.shape() == x.shape(); }))
      return nullptr;
    std::vector<const Value*> values = outputs.values;
    std::erase_if(values, [&](const Value* value) { return !Fits(value, x); });
    // Another layout is bound too, so that it shows.
    if (values.empty()) {
      std::ranges::copy_if(outputs.values, std::back_inserter(values), [&](const Value* value) {
        return HasSizeOf(*value, x) &&
               !has_sibling([&](const Tensor& y) { return Fits(value, y); });
      });
    }
    return values.size() == 1 ? values[0] : nullptr;
  }

  std::string DoubtOn(const std::string& name) const {
    const ModuleOutputs* outputs = OutputsOf(name);
    if (outputs == nullptr || outputs->values.empty()) return name + " computes nothing";
    std::vector<std::string> keys;
    for (const Value* value : outputs->values) keys.push_back(value->key);
    if (keys.size() == 1) keys.emplace_back(outputs->is_shared ? "another call's" : "unused");
    return Format("{} may be {}", name, Join(keys, " or "));
  }

  // As the output of a module that computes nothing is.
  bool IsRepeated(const std::string& name) const {
    return name == "0" || std::ranges::count(dump_ | std::views::values, dump_.at(name)) > 1;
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

  void Report(const std::vector<std::string>& doubts, BoundDump& bound) const {
    if (!renamed_.empty())
      bound.assumed.push_back("the dump's names are bound: " + Abridge(renamed_, 2));
    if (!narrowed_.empty()) {
      bound.assumed.push_back("the dump's values are read as they were computed: " +
                              Abridge(narrowed_, 2));
    }
    if (!doubts.empty()) {
      bound.warnings.push_back(Format(
          "some of the dump is not judged, unless --names gives the keys: {}", Abridge(doubts, 3)));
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
  std::set<const Value*> computed_;             // Not the weights, which have numbers too.
  std::vector<const Value*> outputs_;
  Candidates modules_;
  Prefix prefix_;
  std::vector<std::string> renamed_, narrowed_, too_fine_;
};

}  // namespace

BoundDump BindDump(const NamedTensors& dump, const std::vector<reference::Job>& jobs,
                   bool is_partial) {
  const Program& program = *jobs.at(0).program;
  BoundDump bound;
  if (!jobs[0].frame) {
    std::vector<const Function*> functions;
    for (const reference::Job& job : jobs) functions.push_back(job.function);
    Binder(program, functions, dump).AddTo("", is_partial, bound);
    return bound;
  }
  std::map<std::string, NamedTensors> frames;  // By the ending of their names.
  for (const auto& [name, x] : dump) {
    const size_t at = std::min(name.rfind('@'), name.size());
    frames[name.substr(at)][name.substr(0, at)] = x;
  }
  for (const reference::Job& job : jobs) {
    if (const auto frame = frames.extract(Format("@{}", job.frame.value_or(0))))
      Binder(program, {job.function}, frame.mapped()).AddTo(frame.key(), is_partial, bound);
  }
  for (const auto& [ending, tensors] : frames) {
    for (const auto& [name, x] : tensors) bound.tensors[name + ending] = x;
  }
  bound.assumed.erase(std::ranges::unique(bound.assumed).begin(), bound.assumed.end());
  return bound;
}

}  // namespace difftest::harness
