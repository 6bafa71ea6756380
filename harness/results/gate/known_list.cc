#include "harness/results/gate/known_list.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "harness/base/text.h"
#include "harness/engines/live.h"
#include "harness/inputs/case_folder.h"
#include "harness/runs/campaign/finding.h"
#include "ir/format.h"
#include "ir/op_name.h"

namespace difftest::harness {
namespace {

// Past the size of a fused kernel, an entry for one op would excuse all the others.
constexpr size_t kMostFused = 4;

// An output that misses what was expected has its largest error on record, and its op its scale.
double SizeIn(const RunRecord& run, const OpResult& row) {
  if (row.op != "expected output" || row.statistics) return ErrorSize(row);
  const auto miss = std::ranges::find(run.expected, row.value, &ExpectedOutput::value);
  const std::optional<ErrorStatistics>& own =
      std::ranges::find(run.ops, row.value, &OpResult::value)->statistics;
  if (miss == run.expected.end() || !own) return INFINITY;
  const double size =
      std::max(miss->reference_error, miss->subject_error.value_or(0)) / own->rms_value;
  return std::isnan(size) ? INFINITY : size;
}

// One bug's error varies with the data. There is less room where that would make it gross.
double LargestCovered(const Known& known) {
  if (!known.size) return kGrossSize;
  const double slight = std::min(10 * *known.size, kGrossSize);
  return known.is_size_recorded ? std::max(slight, 4 * *known.size) : slight;
}

bool IsItsSignature(const Known& known, const FailureFacts& failure) {
  const auto fits = [](const std::string& given, const std::string& seen) {
    return given.empty() || given == seen;
  };
  const auto is_its_op = [&](const std::string& op) { return SelectsOp(known.op, op); };
  const auto is_seen = [&](const std::string& attribute) {
    return std::ranges::count(failure.attributes, attribute) > 0;
  };
  // To be unsupported is no way of diverging, and has to be declared as such.
  const bool is_its_kind =
      known.kind.empty() ? failure.kind != "unsupported" : known.kind == failure.kind;
  return std::ranges::any_of(failure.ops, is_its_op) && is_its_kind &&
         fits(known.model, failure.model) && fits(known.value, failure.value) &&
         fits(known.subject, failure.subject) && fits(known.dtype, failure.dtype) &&
         std::ranges::all_of(known.attributes, is_seen) &&
         (!failure.explanation || known.explanations.empty() ||
          known.explanations.contains(*failure.explanation));
}

// Why the failure may as well be another op's; or nothing.
std::string WhyAnothers(const Known& known, const FailureFacts& failure) {
  const auto is_its_op = [&](const std::string& op) { return SelectsOp(known.op, op); };
  if (failure.suspects <= kMostFused || !known.value.empty() ||
      std::ranges::all_of(failure.ops, is_its_op))
    return "";
  return Format(
      "it may lie in any of {}, so the known divergence at {} may not be it; dump the values "
      "around {}, or write `value = \"{}\"` there",
      Count(failure.suspects, "op"), known.place, known.op, failure.value);
}

}  // namespace

FailureFacts FactsOf(const std::string& name, const RunRecord& run, const OpResult& row) {
  FailureFacts failure = {name, row.value, {row.op}, "", "unsupported"};
  if (!Fails(row.verdict)) return failure;
  const Detail detail = row.detail.value_or(Detail{.op = row.op});
  if (!IsDump(run.subject)) {
    failure.ops = {detail.op};  // Running it again has shown which op of a region it is.
  } else if (row.op != "expected output") {
    for (const OpResult& other : run.ops) {
      if (other.region != row.value || other.function != row.function || other.is_view) continue;
      failure.ops.insert(other.op);
      ++failure.suspects;
    }
  }
  failure.subject = run.subject;
  failure.dtype = detail.dtype;
  failure.kind = Name(row.symptom);
  failure.attributes = detail.attributes;
  if (!detail.neighbours.empty()) failure.explanation = ExplanationOf(row);
  failure.size = SizeIn(run, row);
  return failure;
}

FailureFacts FactsOf(const Finding& finding) {
  return {.model = "fuzz",
          .ops = {finding.op},
          .dtype = finding.dtype,
          .kind = std::string(Name(finding.kind)),
          .attributes = finding.attributes,
          .explanation = ExplanationOf(finding.row),
          .subject = finding.subject,
          .size = finding.size.value_or(ErrorSize(finding.row))};
}

std::string WhyTooLarge(const Known& known, const FailureFacts& failure) {
  if (failure.kind != "values") {
    // A crash or a wrong shape has no size, and is gross unless that is what was declared.
    if (!known.kind.empty() || known.op == "function" || std::isinf(LargestCovered(known)))
      return "";
    return Format(
        "the known divergence at {} does not cover this kind; if it is that bug, write "
        "`kind = \"{}\"` there",
        known.place, failure.kind);
  }
  // On the fuzzer's data a gross mistake can have any size, so its explanation has to tell.
  const bool is_same_mistake = failure.model == "fuzz" && known.size > kGrossSize &&
                               known.is_size_recorded &&
                               !failure.explanation.value_or("").empty() &&
                               known.explanations.contains(failure.explanation.value_or(""));
  if (failure.size <= LargestCovered(known) || is_same_mistake) return "";
  std::string limit = Format("{} a size of {:.3g}", known.is_size_recorded ? "has" : "shows",
                             known.size.value_or(0));
  if (!known.is_size_recorded && failure.size > kGrossSize)
    limit = "has no size, and so covers nothing gross";
  return Format(
      "its error has a size of {:.3g}, and the known divergence at {} {}; if it is that bug, write "
      "`{}` there",
      failure.size, known.place, limit, SizeLine(failure.size));
}

void KnownList::Add(Known known) {
  seen_.insert(known.place);
  known_.push_back(std::move(known));
}

Cover KnownList::Find(const FailureFacts& failure) {
  Cover cover;
  for (const Known& known : known_) {
    if (!IsItsSignature(known, failure)) continue;
    seen_.insert(known.place);
    if (cover.known != nullptr) continue;
    if (const std::string excess = WhyTooLarge(known, failure); !excess.empty()) {
      if (cover.objection.empty()) cover.objection = excess;
    } else if (const std::string doubt = WhyAnothers(known, failure); !doubt.empty()) {
      cover = {.objection = doubt, .is_undecided = true};
    } else {
      cover = {&known};
    }
  }
  return cover;
}

std::vector<Known> KnownList::Unseen() const {
  std::vector<Known> unseen;
  std::ranges::copy_if(known_, std::back_inserter(unseen),
                       [&](const Known& known) { return !seen_.contains(known.place); });
  return unseen;
}

}  // namespace difftest::harness
