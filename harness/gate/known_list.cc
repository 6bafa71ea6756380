#include "harness/gate/known_list.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "harness/campaign/error_size.h"
#include "harness/files/case_folder.h"
#include "harness/subjects/live.h"
#include "harness/text.h"
#include "ir/format.h"
#include "ir/op_name.h"

namespace difftest::harness {
namespace {

// Past the size of a fused kernel, an entry for one op would excuse all the others.
constexpr size_t kMostFused = 4;

// An output that misses what was expected has its largest error on record, and its op its scale.
double SizeIn(const Json& run, const Json& row) {
  if (row["op"] != "expected output" || !row["errors"].is_null()) return ErrorSize(row);
  const auto is_it = [&](const Json& other) { return other["value"] == row["value"]; };
  const auto miss = std::ranges::find_if(run["expected"], is_it);
  const auto own = std::ranges::find_if(run["ops"], is_it);
  if (miss == run["expected"].end() || (*own)["errors"].is_null()) return INFINITY;
  const double size =
      std::max(NumberOf((*miss)["reference_error"]), NumberOf((*miss)["subject_error"])) /
      NumberOf((*own)["errors"]["rms_value"]);
  return std::isnan(size) ? INFINITY : size;
}

// One bug's error varies with the data. There is less room where that would make it gross.
double LargestCovered(const Known& known) {
  if (!known.size) return kGrossSize;
  const double slight = std::min(10 * *known.size, kGrossSize);
  return known.is_size_recorded ? std::max(slight, 4 * *known.size) : slight;
}

bool IsItsSignature(const Known& known, const Sighting& sighting) {
  const auto fits = [](const std::string& given, const std::string& seen) {
    return given.empty() || given == seen;
  };
  const auto is_its_op = [&](const std::string& op) { return SelectsOp(known.op, op); };
  const auto is_seen = [&](const std::string& attribute) {
    return std::ranges::count(sighting.attributes, attribute) > 0;
  };
  // To be unsupported is no way of diverging, and has to be declared as such.
  const bool is_its_kind =
      known.kind.empty() ? sighting.kind != "unsupported" : known.kind == sighting.kind;
  return std::ranges::any_of(sighting.ops, is_its_op) && is_its_kind &&
         fits(known.model, sighting.model) && fits(known.value, sighting.value) &&
         fits(known.subject, sighting.subject) && fits(known.dtype, sighting.dtype) &&
         std::ranges::all_of(known.attributes, is_seen) &&
         (!sighting.explanation || known.explanations.empty() ||
          known.explanations.contains(*sighting.explanation));
}

// Why the failure may as well be another op's; or nothing.
std::string WhyUndecided(const Known& known, const Sighting& sighting) {
  const auto is_its_op = [&](const std::string& op) { return SelectsOp(known.op, op); };
  if (sighting.suspects <= kMostFused || !known.value.empty() ||
      std::ranges::all_of(sighting.ops, is_its_op))
    return "";
  return Format(
      "it may lie in any of {}, so the known divergence at {} may not be it; dump the values "
      "around {}, or write `value = \"{}\"` there",
      Count(sighting.suspects, "op"), known.place, known.op, sighting.value);
}

}  // namespace

std::string ExplanationOf(const Json& row) {
  if (row.is_null() || row["detail"]["explanation"].is_null()) return "";
  return Text(row["detail"]["explanation"]["kind"]);
}

Sighting SightingOf(const std::string& name, const Json& run, const Json& row) {
  Sighting sighting = {name, Text(row["value"]), {Text(row["op"])}, "", "unsupported"};
  const Json& detail = row["detail"];
  if (detail.is_null()) return sighting;
  sighting.subject = Text(run["subject"]);
  if (!IsDump(sighting.subject)) {
    sighting.ops = {Text(detail["op"])};  // Running it again has shown which op of a region it is.
  } else if (row["op"] != "expected output") {
    for (const Json& other : run["ops"]) {
      if (other["region"] != row["value"] || other["function"] != row["function"] ||
          other["view"] == true)
        continue;
      sighting.ops.insert(Text(other["op"]));
      ++sighting.suspects;
    }
  }
  sighting.dtype = Text(detail["dtype"]);
  sighting.kind = Text(detail["kind"]);
  sighting.attributes = Texts(detail["attributes"]);
  if (!detail["neighbours"].empty()) sighting.explanation = ExplanationOf(row);
  sighting.size = SizeIn(run, row);
  return sighting;
}

Sighting SightingOf(const Json& finding) {
  return {.model = "fuzz",
          .ops = {Text(finding["op"])},
          .dtype = Text(finding["dtype"]),
          .kind = Text(finding["kind"]),
          .attributes = Texts(finding["attributes"]),
          .explanation = ExplanationOf(finding["row"]),
          .subject = Text(finding["subject"]),
          .size = finding.contains("size") ? NumberOf(finding["size"]) : ErrorSize(finding["row"])};
}

std::string WhyTooLarge(const Known& known, const Sighting& sighting) {
  if (sighting.kind != "values") {
    // A crash or a wrong shape has no size, and is gross unless that is what was declared.
    if (!known.kind.empty() || known.op == "function" || std::isinf(LargestCovered(known)))
      return "";
    return Format(
        "the known divergence at {} does not cover this kind; if it is that bug, write "
        "`kind = \"{}\"` there",
        known.place, sighting.kind);
  }
  // On the fuzzer's data a gross mistake can have any size, so its explanation has to tell.
  const bool is_same_mistake = sighting.model == "fuzz" && known.size > kGrossSize &&
                               known.is_size_recorded &&
                               !sighting.explanation.value_or("").empty() &&
                               known.explanations.contains(sighting.explanation.value_or(""));
  if (sighting.size <= LargestCovered(known) || is_same_mistake) return "";
  std::string limit = Format("{} a size of {:.3g}", known.is_size_recorded ? "has" : "shows",
                             known.size.value_or(0));
  if (!known.is_size_recorded && sighting.size > kGrossSize)
    limit = "has no size, and so covers nothing gross";
  return Format(
      "its error has a size of {:.3g}, and the known divergence at {} {}; if it is that bug, write "
      "`{}` there",
      sighting.size, known.place, limit, SizeLine(sighting.size));
}

void KnownList::Add(Known known) {
  seen_.insert(known.place);
  known_.push_back(std::move(known));
}

Cover KnownList::Find(const Sighting& sighting) {
  Cover cover;
  for (const Known& known : known_) {
    if (!IsItsSignature(known, sighting)) continue;
    seen_.insert(known.place);
    if (cover.known != nullptr) continue;
    if (const std::string excess = WhyTooLarge(known, sighting); !excess.empty()) {
      if (cover.objection.empty()) cover.objection = excess;
    } else if (const std::string doubt = WhyUndecided(known, sighting); !doubt.empty()) {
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
