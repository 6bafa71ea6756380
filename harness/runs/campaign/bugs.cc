#include "harness/runs/campaign/bugs.h"

#include <algorithm>
#include <map>
#include <regex>

#include "ir/op_name.h"
#include "reference/traits.h"

namespace difftest::harness {
namespace {

// The same for `aten.avg_pool2d`, `mil.avg_pool` and `onnx.AveragePool`, and for all matrix
// products, which an engine gives to one kernel.
std::string FamilyOf(const std::string& op) {
  static const std::regex kFiller("reduce|native|[123]d$|[123]d_|with_indices|_");
  static const std::map<std::string, std::string> kSynonyms = {{"amax", "max"},
                                                               {"amin", "min"},
                                                               {"averagepool", "avgpool"},
                                                               {"batchnormalization", "batchnorm"},
                                                               {"convertelementtype", "cast"},
                                                               {"convolution", "conv"},
                                                               {"layernormalization", "layernorm"},
                                                               {"quantizelinear", "quantize"},
                                                               {"quantizepertensor", "quantize"},
                                                               {"realdiv", "div"},
                                                               {"tocopy", "cast"}};
  std::string stem(StemOf(op));
  std::ranges::transform(stem, stem.begin(), [](unsigned char c) { return std::tolower(c); });
  stem = std::regex_replace(stem, kFiller, "");
  if (HasTrait(op, reference::Trait::kProduct) && !stem.starts_with("conv")) return "matmul";
  return kSynonyms.contains(stem) ? kSynonyms.at(stem) : stem;
}

// What the findings of one bug have in common.
std::string CauseOf(const Finding& finding) {
  const Diagnosis diagnosis =
      finding.row && finding.row->detail ? finding.row->detail->diagnosis : Diagnosis();
  if (!diagnosis.pass.empty()) return "pass " + diagnosis.pass;
  const std::string family = FamilyOf(finding.op);
  if (finding.kind == Symptom::kCrash) {
    // A signal or a hang says nothing of where it happened.
    return finding.cause.starts_with("it failed:") ? GistOf(finding.cause)
                                                   : family + GistOf(finding.cause);
  }
  const std::string head = family + " " + std::string(Name(finding.kind));
  if (diagnosis.explanation) return head + " " + diagnosis.explanation->kind;
  const bool loses_nan = std::ranges::count(diagnosis.patterns, "nan-lost", &Note::kind) > 0;
  return head + " " + (loses_nan ? "nan-lost" : finding.dtype);
}

}  // namespace

std::vector<std::vector<size_t>> GroupedByBug(std::span<const Finding> findings) {
  std::vector<std::vector<size_t>> bugs;
  std::map<std::pair<Side, std::string>, size_t> places;
  for (size_t i = 0; i < findings.size(); ++i) {
    const size_t place =
        places.emplace(std::pair(findings[i].side, CauseOf(findings[i])), bugs.size())
            .first->second;
    if (place == bugs.size()) bugs.emplace_back();
    bugs[place].push_back(i);
  }
  for (std::vector<size_t>& bug : bugs) {
    std::ranges::stable_sort(bug, {}, [&](size_t i) {
      return std::tuple(ExplanationOf(findings[i].row).empty(), findings[i].ops,
                        findings[i].elements);
    });
  }
  return bugs;
}

std::string GistOf(const std::string& message) {
  constexpr size_t kLetters = 120;
  std::string gist = message;
  std::erase_if(gist, [](unsigned char c) { return std::isalpha(c) == 0; });
  return gist.substr(0, kLetters);
}

}  // namespace difftest::harness
