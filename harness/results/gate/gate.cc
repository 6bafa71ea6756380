#include "harness/results/gate/gate.h"

#include <algorithm>

#include "harness/base/text.h"
#include "harness/engines/live.h"
#include "harness/runs/campaign/finding.h"
#include "harness/runs/campaign/record.h"
#include "ir/format.h"
#include "ir/op_name.h"

namespace difftest::harness {
namespace {

using enum Check::Status;

std::string DescribeRow(const OpResult& row) {
  return row.op == "function"
             ? row.cause
             : Format("%{} = {} at {}: {}", row.value, row.op, PlaceOf(row), row.cause);
}

int64_t CountPassing(const VerdictCounts& counts) {
  return CountOf(Verdict::kAgree, counts) + CountOf(Verdict::kReferenceWrong, counts);
}

std::string DescribeMiss(const Loss& loss) {
  const Loss::Output worst = std::ranges::min(loss.outputs, {}, &Loss::Output::sqnr_db);
  std::string text = Format("%{} keeps {}, and min_sqnr is {:g} dB", worst.value,
                            SqnrText(worst.sqnr_db), loss.min_sqnr_db.value_or(0));
  if (loss.keep_in_float.empty()) return text;
  const OpToKeep& op = loss.keep_in_float[0];
  if (!op.module.empty()) return text + "; it loses most in " + op.module;
  return text + Format("; it loses most by %{} = {} at {}", op.value, op.op, PlaceOf(op));
}

// What a run left undecided, though its verdict may be that of a known divergence. A device that
// dies after its first layer leaves a dump that agrees as far as it goes.
std::string WhyUndecided(const RunRecord& run) {
  constexpr const char* kNothingSeen = "nothing conclusive was seen of its output";
  if (run.verdict == Verdict::kInconclusive) return kNothingSeen;
  if (run.verdict == Verdict::kAgree && !IsDump(run.subject)) return "";
  const bool is_partial = IsDump(run.subject) && std::ranges::count(run.command, "--partial") > 0;
  for (const OpResult& row : run.ops) {
    if (row.verdict != Verdict::kInconclusive) continue;
    if (row.op == "return" && !row.cause.empty()) return row.cause;
    const bool was_seen = row.evidence && row.region.empty();
    if (std::ranges::count(run.outputs, row.value, &Port::value) > 0 && (was_seen || !is_partial))
      return kNothingSeen;
    if (was_seen && run.verdict != Verdict::kAgree) return DescribeRow(row);
  }
  return "";
}

// A crash does not say in which op it was, and nor does a wrong output.
bool FailsOtherwise(const OpResult& row, const CaseFailure& recorded) {
  if (!Fails(row.verdict) || recorded.kind.empty()) return false;
  const std::string& op = row.detail ? row.detail->op : row.op;
  return Name(row.symptom) != recorded.kind || MissesStatedValue(row) ||
         (op.find('.') != std::string::npos && op != recorded.op);
}

}  // namespace

Check& Gate::AddFailure(Check check, const Cover& cover) {
  if (cover.known != nullptr) {
    check.status = kKnown;
    check.reason = cover.known->reason;
  } else {
    if (cover.is_undecided) check.status = kInconclusive;
    if (!cover.objection.empty()) check.message += "; " + cover.objection;
  }
  return Add(std::move(check));
}

void Gate::AddRun(const std::string& kind, const std::string& name, const RunRecord& run,
                  double seconds) {
  struct Group {
    const OpResult* first;
    Cover cover;
    size_t rows = 0;
  };
  std::vector<Group> groups;  // One for each finding, or op that is unsupported.
  for (const OpResult& row : run.ops) {
    if (!Fails(row.verdict) && row.verdict != Verdict::kUnsupported) continue;
    // A regression case is there to catch its bug, whatever else is known.
    const Cover cover =
        kind == "case" && Fails(row.verdict) ? Cover() : known_.Find(FactsOf(name, run, row));
    auto group = std::ranges::find_if(groups, [&](const Group& other) {
      return other.cover.known == cover.known && other.cover.is_undecided == cover.is_undecided &&
             other.first->finding == row.finding && (row.finding || other.first->op == row.op);
    });
    ++(group != groups.end() ? *group : groups.emplace_back(&row, cover)).rows;
  }

  const size_t before = checks_.size();
  const int64_t judged = CountPassing(run.CountVerdicts());
  for (const auto& [row, cover, rows] : groups) {
    const std::string alike = rows > 1 ? Format("; {} alike", Count(rows - 1, "more op")) : "";
    AddFailure({kind, name, Fails(row->verdict) ? kNew : kUnsupported, DescribeRow(*row) + alike},
               cover)
        .finding = row->finding;
  }
  if (run.loss && run.loss->is_missed) Add({kind, name, kNew, DescribeMiss(*run.loss)});
  const bool passes = std::ranges::all_of(std::span(checks_).subspan(before), &Check::passes);
  if (const std::string why = WhyUndecided(run);
      !why.empty() && (passes || run.verdict == Verdict::kInconclusive)) {
    Add({kind, name, kInconclusive, why});
  } else if (checks_.size() == before) {
    Add({kind, name, kPass, Format("{} judged", Count(judged, "op"))});
  }
  for (Check& check : std::span(checks_).subspan(before)) check.run = run.id;
  checks_[before].seconds = seconds;
  has_judged_ |= judged > 0 || Fails(run.verdict);
}

void Gate::AddCase(const std::string& name, const CaseFolder& folder, const RunRecord& run,
                   double seconds) {
  const auto row = std::ranges::find_if(run.ops, Fails, &OpResult::verdict);
  const auto fails_otherwise = [&](const OpResult& other) {
    return FailsOtherwise(other, folder.failure);
  };
  const bool is_news = row == run.ops.end() ? run.verdict != Verdict::kAgree
                                            : std::ranges::any_of(run.ops, fails_otherwise);
  if (folder.known.empty() || is_news) return AddRun("case", name, run, seconds);

  const std::string& simd = folder.settings.simd;
  if (row != run.ops.end()) {
    AddKnownCase(name, folder, run, *row).finding = row->finding;
  } else if (!simd.empty() && run.simd != simd) {
    Add({"case", name, kKnown, Format("it needs {}, which this machine lacks", simd),
         folder.known});
  } else {
    Add({"case", name, kFixed,
         Format("it no longer diverges; delete the line 'known' from {}/case.toml, and it guards "
                "the fix",
                name),
         folder.known});
  }
  checks_.back().run = run.id;
  checks_.back().seconds = seconds;
  has_judged_ = true;
}

Check& Gate::AddKnownCase(const std::string& name, const CaseFolder& folder, const RunRecord& run,
                          const OpResult& row) {
  const CaseFailure& failure = folder.failure;
  FailureFacts seen = FactsOf(name, run, row);
  for (const OpResult& other : run.ops) {
    if (Fails(other.verdict)) seen.size = std::max(seen.size, ErrorSize(other));
  }
  Known known = {.reason = folder.known,
                 .place = name + "/case.toml",
                 .op = failure.op.empty() ? *seen.ops.begin() : failure.op,
                 .dtype = seen.dtype,
                 .kind = seen.kind,
                 .attributes = seen.attributes,
                 .explanations = {failure.explanation, ExplanationOf(row)},
                 .subject = seen.subject,
                 .size = failure.size.value_or(seen.size),
                 .is_size_recorded = failure.size.has_value()};
  known.explanations.erase("");
  known_.Add(known);
  known.kind = failure.kind;
  const std::string excess = WhyTooLarge(known, seen);
  return AddFailure({"case", name, kNew, DescribeRow(row)},
                    {excess.empty() ? &known : nullptr, excess});
}

void Gate::AddCampaign(const CampaignRecord& campaign, const std::vector<std::string>& lacking,
                       bool may_decline_cases) {
  const size_t before = checks_.size();
  const auto add_unsupported = [&](const std::string& op, const std::string& message) {
    AddFailure({"fuzz", op, kUnsupported, message},
               known_.Find({"fuzz", "", {op}, "", "unsupported"}));
  };
  for (const Finding& finding : campaign.findings) {
    if (finding.side != Side::kSubject) continue;  // LibTorch's own crashes are not the subject's.
    AddFailure({"fuzz", finding.Title(), kNew, finding.cause}, known_.Find(FactsOf(finding)))
        .finding = finding.id;
  }
  for (const std::string& op : lacking) add_unsupported(op, "the subject lacks this op");
  int64_t refused = CountOf(Verdict::kUnsupported, campaign.verdicts);
  for (const OpCounts& op : campaign.ops) {
    const int64_t own = CountOf(Verdict::kUnsupported, op.doubts);
    if (own == 0 || may_decline_cases) continue;
    refused -= own;
    add_unsupported(op.op, Format("{} of its cases are unsupported", own));
  }
  if (refused > 0 && !may_decline_cases)
    Add({"fuzz", "fuzz", kUnsupported, Format("{} unsupported", Count(refused, "case"))});

  const int64_t judged = CountPassing(campaign.verdicts);
  has_judged_ |= judged > 0 || campaign.has_failed();
  if (AddGaps(campaign, lacking) && judged > 0) {
    Add({"fuzz", "fuzz", kPass,
         Format("{} of {} from seed {} agree", judged, Count(campaign.cases, "case"),
                campaign.seed)});
  } else if (checks_.size() == before) {
    Add({"fuzz", "fuzz", kInconclusive, "no case was conclusive"});
  }
  for (Check& check : std::span(checks_).subspan(before)) check.campaign = campaign.id;
  checks_.back().seconds = campaign.seconds;
}

bool Gate::AddGaps(const CampaignRecord& campaign, const std::vector<std::string>& lacking) {
  bool is_whole = campaign.verdict.has_value();
  if (!is_whole) Add({"fuzz", "fuzz", kInconclusive, "it did not end"});
  for (const auto& [text, name] : GapsOf(campaign)) {
    if (name.empty()) {
      Add({"fuzz", "fuzz", kInconclusive, text});
      is_whole = false;
      continue;
    }
    const auto is_it = [&](const std::string& op) { return op == name || SelectsOp(name, op); };
    if (std::ranges::any_of(lacking, is_it)) continue;  // That has a check of its own.
    FailureFacts declined = {"fuzz", "", {}, "", "unsupported"};
    for (const OpCounts& op : campaign.ops) {
      if (SelectsOp(name, op.op) && CountOf(Verdict::kUnsupported, op.doubts) > 0)
        declined.ops.insert(op.op);
    }
    AddFailure({"fuzz", name, kInconclusive, text}, known_.Find(declined));
  }
  return is_whole;
}

std::vector<Check> Gate::Finish(bool is_whole) {
  // What could not run may be where a known failure would have shown.
  is_whole &= std::ranges::none_of(checks_, [](const Check& check) {
    return check.status == kError || check.status == kInconclusive || check.status == kUnsupported;
  });
  for (const Known& known : is_whole ? known_.Unseen() : std::vector<Known>())
    Add({"known", known.op, kFixed,
         Format("it no longer fails; delete the [[known]] entry at {}", known.place),
         known.reason});
  if (!has_judged_)
    Add({"gate", "the gate", kInconclusive, "it judged nothing, and so shows nothing"});
  return checks_;
}

std::vector<Check> ChecksOf(const RunRecord& run) {
  double seconds = 0;
  for (const auto& [phase, own] : run.seconds) seconds += own;
  Gate gate({});
  gate.AddRun("model", run.model, run, seconds);
  return gate.checks();
}

std::vector<Check> ChecksOf(const CampaignRecord& campaign) {
  Gate gate({});
  gate.AddCampaign(campaign, {}, false);
  return gate.checks();
}

}  // namespace difftest::harness
