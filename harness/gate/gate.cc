#include "harness/gate/gate.h"

#include <algorithm>

#include "harness/campaign/error_size.h"
#include "harness/campaign/gaps.h"
#include "harness/subjects/live.h"
#include "harness/text.h"
#include "ir/format.h"
#include "ir/op_name.h"

namespace difftest::harness {
namespace {

std::string Describe(const Json& row) {
  if (row["op"] == "function") return Text(row["cause"]);
  return Format("%{} = {} at {}: {}", Text(row["value"]), Text(row["op"]), PlaceOf(row),
                Text(row["cause"]));
}

int64_t Conclusive(const Json& counts) {
  return counts.value<int64_t>("agree", 0) + counts.value<int64_t>("reference_wrong", 0);
}

std::string DescribeMiss(const Json& loss) {
  const Json& worst = *std::ranges::min_element(
      loss["outputs"], {}, [](const Json& x) { return NumberOf(x["sqnr_db"]); });
  std::string text = Format("%{} keeps {}, and min_sqnr is {:g} dB", Text(worst["value"]),
                            SqnrText(worst["sqnr_db"]), NumberOf(loss["min_sqnr_db"]));
  if (loss["keep_in_float"].empty()) return text;
  const Json& op = loss["keep_in_float"][0];
  return text + Format("; it loses most by %{} = {} at {}", Text(op["value"]), Text(op["op"]),
                       PlaceOf(op));
}

// What a run left undecided, though its verdict may be that of a known divergence. A device that
// dies after its first layer leaves a dump that agrees as far as it goes.
std::string WhyUndecided(const Json& run) {
  constexpr const char* kNothingSeen = "nothing conclusive was seen of its output";
  if (run["verdict"] == "inconclusive") return kNothingSeen;
  const bool is_dump = IsDump(Text(run["subject"]));
  if (run["verdict"] == "agree" && !is_dump) return "";
  const bool is_partial = is_dump && std::ranges::count(Texts(run["command"]), "--partial") > 0;
  for (const Json& row : run["ops"]) {
    if (row["verdict"] != "inconclusive") continue;
    if (row["op"] == "return" && !row["cause"].is_null()) return Text(row["cause"]);
    const bool was_seen = !row["evidence"].is_null() && row["region"].is_null();
    const auto is_it = [&](const Json& output) { return output["value"] == row["value"]; };
    if (std::ranges::any_of(run["outputs"], is_it) && (was_seen || !is_partial))
      return kNothingSeen;
    if (was_seen && run["verdict"] != "agree") return Describe(row);
  }
  return "";
}

}  // namespace

Json& Gate::Add(const std::string& kind, const std::string& name, const std::string& status,
                const std::string& message) {
  checks_.push_back({{"kind", kind},
                     {"name", name},
                     {"status", status},
                     {"message", message},
                     {"reason", nullptr},
                     {"run", nullptr},
                     {"campaign", nullptr},
                     {"finding", nullptr},
                     {"seconds", 0.0}});
  return checks_.back();
}

Json& Gate::AddFailure(const std::string& kind, const std::string& name, const Cover& cover,
                       const std::string& status, const std::string& message) {
  if (cover.known == nullptr) {
    return Add(kind, name, cover.is_undecided ? "inconclusive" : status,
               cover.objection.empty() ? message : Format("{}; {}", message, cover.objection));
  }
  Json& check = Add(kind, name, "known", message);
  check["reason"] = cover.known->reason;
  return check;
}

void Gate::AddRun(const std::string& kind, const std::string& name, const Json& run,
                  double seconds) {
  struct Group {
    const Json* first;
    Cover cover;
    size_t rows = 0;
  };
  std::vector<Group> groups;  // One for each finding, or op that is unsupported.
  for (const Json& row : run["ops"]) {
    if (!IsFailure(row["verdict"]) && row["verdict"] != "unsupported") continue;
    const Sighting sighting = SightingOf(name, run, row);
    // A regression case is there to catch its bug, whatever else is known.
    const Cover cover =
        kind == "case" && sighting.kind != "unsupported" ? Cover() : known_.Find(sighting);
    auto group = std::ranges::find_if(groups, [&](const Group& other) {
      return other.cover.known == cover.known && other.cover.is_undecided == cover.is_undecided &&
             (*other.first)["finding"] == row["finding"] &&
             (!row["finding"].is_null() || (*other.first)["op"] == row["op"]);
    });
    ++(group != groups.end() ? *group : groups.emplace_back(&row, cover)).rows;
  }

  const size_t before = checks_.size();
  for (const auto& [row, cover, rows] : groups) {
    const std::string alike = rows > 1 ? Format("; {} alike", Count(rows - 1, "more op")) : "";
    AddFailure(kind, name, cover, IsFailure((*row)["verdict"]) ? "new" : "unsupported",
               Describe(*row) + alike)["finding"] = (*row)["finding"];
  }
  if (MissesLeastSqnr(run)) Add(kind, name, "new", DescribeMiss(run["loss"]));
  const bool is_passing = std::ranges::all_of(checks_.begin() + before, checks_.end(), IsPassing);
  if (const std::string why = WhyUndecided(run);
      !why.empty() && (is_passing || run["verdict"] == "inconclusive")) {
    Add(kind, name, "inconclusive", why);
  } else if (checks_.size() == before) {
    Add(kind, name, "pass", Format("{} judged", Count(Conclusive(run["counts"]), "op")));
  }
  for (size_t i = before; i < checks_.size(); ++i) checks_[i]["run"] = run["id"];
  checks_[before]["seconds"] = seconds;
  has_judged_ |= Conclusive(run["counts"]) > 0 || IsFailure(run["verdict"]);
}

void Gate::AddCase(const std::string& name, const CaseFolder& folder, const Json& run,
                   double seconds) {
  const CaseFailure& failure = folder.failure;
  const auto fails = [](const Json& row) { return IsFailure(row["verdict"]); };
  // A crash does not say in which op it was, and nor does a wrong output.
  const auto fails_otherwise = [&](const Json& row) {
    if (!fails(row) || failure.kind.empty()) return false;
    const std::string op = Text(row["detail"]["op"]);

    return row["detail"]["kind"] != failure.kind || MissesStatedValue(row) ||
           (op.find('.') != std::string::npos && op != failure.op);
  };
  const Json& rows = run["ops"];
  const auto row = std::ranges::find_if(rows, fails);
  if (folder.known.empty() ||
      (row == rows.end() ? run["verdict"] != "agree" : std::ranges::any_of(rows, fails_otherwise)))
    return AddRun("case", name, run, seconds);

  has_judged_ = true;
  const Json common = {{"run", run["id"]}, {"seconds", seconds}};
  if (row == rows.end()) {
    const std::string& simd = folder.settings.simd;
    Json& check =
        !simd.empty() && run["simd"] != simd
            ? Add("case", name, "known", Format("it needs {}, which this machine lacks", simd))
            : Add("case", name, "fixed",
                  Format("it no longer diverges; delete the line 'known' from {}/case.toml, and it "
                         "guards the fix",
                         name));
    check["reason"] = folder.known;
    return check.update(common);
  }

  Sighting sighting = SightingOf(name, run, *row);
  for (const Json& other : rows) {
    if (fails(other)) sighting.size = std::max(sighting.size, ErrorSize(other));
  }
  Known known = {.reason = folder.known,
                 .place = name + "/case.toml",
                 .op = failure.op.empty() ? *sighting.ops.begin() : failure.op,
                 .dtype = sighting.dtype,
                 .kind = sighting.kind,
                 .attributes = sighting.attributes,
                 .explanations = {failure.explanation, ExplanationOf(*row)},
                 .subject = sighting.subject,
                 .size = failure.size.value_or(sighting.size),
                 .is_size_recorded = failure.size.has_value()};
  known.explanations.erase("");
  Known recorded = known;
  recorded.kind = failure.kind;
  const std::string excess = WhyTooLarge(recorded, sighting);
  Json& check =
      AddFailure("case", name, {excess.empty() ? &known : nullptr, excess}, "new", Describe(*row));
  check["finding"] = (*row)["finding"];
  check.update(common);
  known_.Add(std::move(known));
}

void Gate::AddModel(const std::string& name, const Json& run, double seconds) {
  AddRun("model", name, run, seconds);
}

void Gate::AddCampaign(const Json& campaign, const std::vector<std::string>& lacking,
                       bool may_decline_cases) {
  const size_t before = checks_.size();
  const auto add = [&](const Sighting& sighting, const std::string& name,
                       const std::string& message) {
    AddFailure("fuzz", name, known_.Find(sighting),
               sighting.kind == "unsupported" ? "unsupported" : "new", message);
  };
  for (const Json& finding : campaign["findings"]) {
    if (finding["side"] != "subject") continue;  // LibTorch's own crashes are not the subject's.
    add(SightingOf(finding), TitleOf(finding), Text(finding["cause"]));
    checks_.back()["finding"] = finding["id"];
  }
  for (const std::string& op : lacking)
    add({"fuzz", "", {op}, "", "unsupported"}, op, "the subject lacks this op");
  auto refused = campaign["counts"].value<int64_t>("unsupported", 0);
  for (const Json& op : campaign["ops"]) {
    if (op["unsupported"] == 0 || may_decline_cases) continue;
    refused -= op["unsupported"].get<int64_t>();
    add({"fuzz", "", {Text(op["op"])}, "", "unsupported"}, Text(op["op"]),
        Format("{} of its cases are unsupported", Text(op["unsupported"])));
  }
  if (refused > 0 && !may_decline_cases)
    Add("fuzz", "fuzz", "unsupported", Format("{} unsupported", Count(refused, "case")));

  const int64_t judged = Conclusive(campaign["counts"]);
  has_judged_ |= judged > 0 || IsFailure(campaign["verdict"]);
  const bool is_whole = AddGaps(campaign, lacking);
  if (is_whole && judged > 0) {
    Add("fuzz", "fuzz", "pass",
        Format("{} of {} from seed {} agree", judged, Count(campaign["cases"], "case"),
               Text(campaign["seed"])));
  } else if (checks_.size() == before) {
    Add("fuzz", "fuzz", "inconclusive", "no case was conclusive");
  }
  for (size_t i = before; i < checks_.size(); ++i) checks_[i]["campaign"] = campaign["id"];
  if (!campaign["seconds"].is_null()) checks_.back()["seconds"] = campaign["seconds"];
}

bool Gate::AddGaps(const Json& campaign, const std::vector<std::string>& lacking) {
  bool is_whole = !campaign["verdict"].is_null();
  if (!is_whole) Add("fuzz", "fuzz", "inconclusive", "it did not end");
  for (const auto& [text, name] : GapsOf(campaign)) {
    if (name.empty()) {
      Add("fuzz", "fuzz", "inconclusive", text);
      is_whole = false;
      continue;
    }
    const auto is_it = [&](const std::string& op) { return op == name || SelectsOp(name, op); };
    if (std::ranges::any_of(lacking, is_it)) continue;  // That has a check of its own.
    Sighting declined = {"fuzz", "", {}, "", "unsupported"};
    for (const Json& op : OpsCalled(name, campaign)) {
      if (op["unsupported"] > 0) declined.ops.insert(Text(op["op"]));
    }
    AddFailure("fuzz", name, known_.Find(declined), "inconclusive", text);
  }
  return is_whole;
}

void Gate::AddError(const std::string& kind, const std::string& name, const std::string& message,
                    bool is_unsupported) {
  Add(kind, name, is_unsupported ? "unsupported" : "error", message);
}

Json Gate::Finish(bool is_whole) {
  // What could not run may be where a known failure would have shown.
  const auto is_cut_short = [](const Json& check) {
    return check["status"] == "error" || check["status"] == "inconclusive" ||
           check["status"] == "unsupported";
  };
  is_whole &= std::ranges::none_of(checks_, is_cut_short);
  for (const Known& known : is_whole ? known_.Unseen() : std::vector<Known>()) {
    Add("known", known.op, "fixed",
        Format("it no longer fails; delete the [[known]] entry at {}", known.place))["reason"] =
        known.reason;
  }
  if (!has_judged_)
    Add("gate", "the gate", "inconclusive", "it judged nothing, and so shows nothing");
  return checks_;
}

bool IsPassing(const Json& check) {
  return check["status"] == "pass" || check["status"] == "known";
}

Json ChecksOf(const Json& record) {
  Gate gate({});
  if (record.contains("model")) {
    double seconds = 0;
    for (const Json& phase : record["seconds"]) seconds += phase.get<double>();
    gate.AddModel(Text(record["model"]), record, seconds);
  } else {
    gate.AddCampaign(record, {}, false);
  }
  return gate.checks();
}

std::optional<Hint> HintFor(const Json& check, Store& store, const Hints& hints) {
  if (IsPassing(check) || check["status"] == "fixed") return std::nullopt;
  if (!check["finding"].is_null())
    return hints.ForFinding(store.Get({Id::Kind::kFinding, check["finding"]}));
  for (const std::string kind : {"run", "campaign"}) {
    if (!check[kind].is_null())
      return Hint{"see the " + kind,
                  hints.Command({"show", Format("{}:{}", kind, Text(check[kind]))})};
  }
  return std::nullopt;
}

}  // namespace difftest::harness
