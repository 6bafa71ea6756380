#include <map>
#include <nlohmann/json.hpp>

#include "harness/base/json.h"
#include "harness/base/text.h"
#include "harness/explain/scripts/python.h"
#include "harness/explain/scripts/scripts.h"
#include "ir/case/program.h"

namespace difftest::harness {
namespace {

std::string Options(const Case& c, const std::string& subject) {
  static const std::map<std::string, std::string> kLevels = {{"none", "DISABLE_ALL"},
                                                             {"basic", "ENABLE_BASIC"},
                                                             {"extended", "ENABLE_EXTENDED"},
                                                             {"all", "ENABLE_ALL"}};
  constexpr std::string_view kPrefix = "onnxruntime:";
  std::string text = Format("options = ort.SessionOptions()\noptions.intra_op_num_threads = {}\n",
                            c.settings.threads);
  constexpr std::string_view kOfProvider = "provider.";
  std::string provider = "CPU";
  Json of_provider = Json::object();
  const std::string options = subject.starts_with(kPrefix) ? subject.substr(kPrefix.size()) : "";
  for (const std::string& option : Split(options, ',')) {
    const std::string key = option.substr(0, option.find('='));
    const std::string value = option.substr(option.find('=') + 1);
    if (kLevels.contains(option)) {
      text += Format("options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_{}\n",
                     kLevels.at(option));
    } else if (key == "provider") {
      provider = value;
    } else if (key.starts_with(kOfProvider)) {
      of_provider[key.substr(kOfProvider.size())] = value;
    } else if (key != "library" && !key.empty()) {
      text += Format("options.add_session_config_entry({}, {})\n", Compact(key), Compact(value));
    }
  }
  return text + Format(
                    "providers = [(p, {}) for p in ort.get_available_providers() if "
                    "p.lower().startswith({}.lower())]\n",
                    Compact(of_provider), Compact(provider));
}

std::string OnnxCheck(const Variable& right, const OpResult& row) {
  const std::string text = Format("y = outputs[{}]\n", Compact(row.value));
  if (row.symptom != Symptom::kValues) {
    return text + Format("assert (list(y.shape), y.dtype) == ({}, np.{}), (y.shape, y.dtype)\n",
                         python::List(right.shape), python::PythonName(right.dtype));
  }
  return text +
         "\n# Index, the value by ONNX's specification, and the most that rounding can explain.\n" +
         python::WorstElements(row, &WorstElement::expected) + R"(for index, right, bound in worst:
    got = float(y[tuple(index)])
    print(f"at {index}: ONNX Runtime gives {got}, and {right} is right")
    assert np.isclose(got, right, rtol=0, atol=bound, equal_nan=True), "that is more than rounding"
)";
}

}  // namespace

CaseFiles OnnxFilesOf(const Case& c, const std::optional<OpResult>& row, const std::string& shows,
                      const std::string& subject) {
  constexpr int64_t kMostElements = 200'000;
  const std::vector<std::string> names = NamesOf(c);
  const size_t wrong = std::ranges::find(names, row ? row->value : "?") - names.begin();
  Case shown = c;
  if (wrong < names.size()) shown.variables[wrong].is_returned = true;
  CaseFiles files;
  try {
    files[kOnnxFile] = ToOnnx(shown);
  } catch (const UnsupportedError&) {
    return files;
  }
  std::string body;
  std::vector<std::string> feeds;
  for (size_t i = 0; i < names.size(); ++i) {
    const Variable& x = c.variables[i];
    if (x.dtype == DType::kBF16 || IsFloat8(x.dtype) || x.contents.size() > kMostElements)
      return files;
    if (x.source != Variable::Source::kInput) continue;
    body += Format("{} = {}\n", names[i], python::Literal(x.contents, "np"));
    feeds.push_back(Format("\"{0}\": {0}", names[i]));
  }
  body += Format(R"(
{}session = ort.InferenceSession(Path(__file__).with_name("{}"), options, providers)
outputs = dict(zip((y.name for y in session.get_outputs()), session.run(None, {{{}}})))
print("ONNX Runtime", ort.__version__, "gives", outputs)
)",
                 Options(c, subject), kOnnxFile, Join(feeds));
  if (row && wrong < names.size()) body += OnnxCheck(c.variables[wrong], *row);
  files[kScriptFile] =
      Format("{}{}from pathlib import Path\n\nimport numpy as np\nimport onnxruntime as ort\n\n{}",
             python::Comment(shows), python::ImportsFor(body), body);
  return files;
}

}  // namespace difftest::harness
