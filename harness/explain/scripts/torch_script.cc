#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/base/json.h"
#include "harness/base/supervisor.h"
#include "harness/base/text.h"
#include "harness/explain/scripts/python.h"
#include "harness/explain/scripts/scripts.h"
#include "harness/inputs/traced_case.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

using python::List;
using python::Real;
using reference::TracedOp;
using reference::TracedTensor;

class Writer {
 public:
  void Add(const TracedOp& op) {
    const std::vector<reference::SchemaArgument> schema = reference::SchemaOf(op.name);
    std::vector<std::string> arguments;
    bool needs_names = false;
    for (size_t i = 0; i < op.operands.size() && i < schema.size(); ++i) {
      const std::string value = Operand(op.operands[i], schema[i].name);
      const auto& fallback = schema[i].fallback;
      const bool is_default = fallback && Operand(*fallback, schema[i].name) == value;
      needs_names |= fallback || schema[i].is_keyword_only;
      if (!is_default) arguments.push_back(needs_names ? schema[i].name + "=" + value : value);
    }
    std::vector<std::string> results;
    for (const TracedTensor& y : op.results) results.push_back(Name(y, "t"));
    // Without its overload, since a number may stand where the schema has a tensor.
    const std::vector<std::string> parts = Split(op.name, '.');
    const bool is_list = results.size() == 1 && (parts[1].find("split") != std::string::npos ||
                                                 parts[1] == "chunk" || parts[1] == "unbind");
    calls_ += Format("{}{} = torch.ops.{}.{}({})\n", Join(results), is_list ? "," : "", parts[0],
                     parts[1], Join(arguments));
  }

  std::string text() const { return data_ + (data_.empty() ? "" : "\n") + calls_; }
  bool HasNamed(const std::string& key) const { return keys_.contains(key); }

 private:
  std::string Name(const TracedTensor& x, std::string_view prefix) {
    if (!names_.contains(x.id)) {
      const bool has_key = !x.key.empty() && keys_.insert(x.key).second;
      names_[x.id] = has_key ? x.key : Format("{}{}", prefix, counts_[prefix]++);
    }
    return names_.at(x.id);
  }

  std::string Read(const TracedTensor& x) {
    if (!names_.contains(x.id)) {
      if (!x.contents.defined()) throw UnsupportedError("a tensor has no dtype of ours");
      data_ += Format("{} = {}\n", Name(x, "w"), python::Literal(x.contents, "torch"));
    }
    return names_.at(x.id);
  }

  static std::string Scalar(const Constant& constant, std::string_view name) {
    if (const auto* whole = std::get_if<int64_t>(&constant)) {
      for (size_t i = 0; i < kDTypeCount && name.ends_with("dtype"); ++i) {
        const auto dtype = static_cast<DType>(i);
        if (ScalarTypeCode(dtype) == *whole) return "torch." + python::PythonName(dtype);
      }
      return std::to_string(*whole);
    }
    if (const auto* flag = std::get_if<bool>(&constant)) return *flag ? "True" : "False";
    if (const auto* real = std::get_if<double>(&constant)) return Real(*real);
    const auto* text = std::get_if<std::string>(&constant);
    return text != nullptr ? Compact(*text) : "None";
  }

  std::string Operand(const reference::TracedOperand& operand, std::string_view name) {
    if (const auto* constant = std::get_if<Constant>(&operand)) return Scalar(*constant, name);
    if (const auto* ints = std::get_if<std::vector<int64_t>>(&operand)) return List(*ints);
    if (const auto* tensor = std::get_if<TracedTensor>(&operand)) return Read(*tensor);
    std::vector<std::string> items;
    if (const auto* reals = std::get_if<std::vector<double>>(&operand)) {
      for (const double x : *reals) items.push_back(Real(x));
    } else {
      for (const std::optional<TracedTensor>& x : std::get<reference::TracedTensors>(operand))
        items.push_back(x ? Read(*x) : "None");
    }
    return Format("[{}]", Join(items));
  }

  std::string data_;
  std::string calls_;
  std::map<size_t, std::string> names_;
  std::set<std::string> keys_;
  std::map<std::string_view, int> counts_;
};

std::string Check(const std::string& name, const std::optional<OpResult>& row) {
  std::string text = Format("\nprint(\"PyTorch gives\", {})\n", name);
  if (!row) return text;
  if (row->symptom != Symptom::kValues || !row->worst) {
    return text +
           Format("print(\"of\", list({0}.shape), {0}.dtype, \"and the engine gave\", {1})\n", name,
                  Compact(row->type));
  }
  text += "\n# Index, the engine's value, and the most that rounding can explain.\n" +
          python::WorstElements(*row, &WorstElement::subject);
  return text + Format(R"(for index, engine, bound in worst:
    right = {}[tuple(index)].item()
    print(f"at {{index}}: PyTorch {{right}}, the engine {{engine}}, rounding explains {{bound}}")
)",
                       name);
}

}  // namespace

std::optional<std::string> ScriptOf(const Case& c, const std::optional<OpResult>& row,
                                    const std::string& shows) {
  constexpr int64_t kMostElements = 200'000;
  if (c.elements() > kMostElements) return std::nullopt;
  const Running running(Side::kReference);
  const Runnable runnable = ToProgram(c);
  Writer writer;
  std::string last;
  try {
    for (const TracedOp& op :
         reference::Trace(JobOf(runnable),
                          {.keeps_contents = reference::AllContents, .opens_composites = true})) {
      // A later op may write over the value.
      if (row && row->line > 0 && op.op->location.line > row->line) break;
      if (!op.is_whole) return std::nullopt;
      writer.Add(op);
      if (!op.results[0].key.empty()) last = op.results[0].key;
    }
  } catch (const std::exception&) {
    return std::nullopt;
  }
  const std::string name = row ? row->value : last;
  if (!writer.HasNamed(name)) return std::nullopt;
  const std::string body = writer.text() + Check(name, row);
  return Format("{}{}import torch\n\n{}", python::Comment(shows), python::ImportsFor(body), body);
}

}  // namespace difftest::harness
