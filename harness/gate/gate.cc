#include "harness/gate/gate.h"

#include <algorithm>

#include "harness/subjects/live.h"
#include "harness/text.h"
#include "ir/format.h"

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

std::string ExplanationOf(const Json& row) {
  if (row.is_null() || row["detail"]["explanation"].is_null()) return "";
  return Text(row["detail"]["explanation"]["kind"]);
}

// A device that dies after its first layer leaves a dump that agrees as far as it goes.
bool LacksAnOutput(const Json& run) {
  if (!Text(run["subject"]).starts_with("dump:")) return false;
  return std::ranges::any_of(run["outputs"], [&](const Json& output) {
    return std::ranges::any_of(run["ops"], [&](const Json& row) {
      return row["value"] == output["value"] && row["verdict"] == "inconclusive";
    });
  });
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

Gate::Sighting Gate::SightingOf(const std::string& name, const Json& run, const Json& row) {
  Sighting sighting = {name, Text(row["value"]), {Text(row["op"])}, "", "unsupported"};
  const Json& detail = row["detail"];
  if (detail.is_null()) return sighting;
  for (const Json& other : run["ops"]) {
    if (other["region"] == row["value"] && other["function"] == row["function"] &&
        other["view"] == false)
      sighting.ops.insert(Text(other["op"]));
  }
  // A subject that can be run again has shown which of them it is.
  if (!IsDump(Text(run["subject"]))) sighting.ops = {Text(detail["op"])};
  sighting.subject = Text(run["subject"]);
  sighting.dtype = Text(detail["dtype"]);
  sighting.kind = Text(detail["kind"]);
  sighting.attributes = Texts(detail["attributes"]);
  if (!detail["neighbours"].empty()) sighting.explanation = ExplanationOf(row);
  return sighting;
}

const Known* Gate::Cover(const Sighting& sighting) {
  const auto fits = [](const std::string& known, const std::string& seen) {
    return known.empty() || known == seen;
  };
  const Known* first = nullptr;
  for (const Known& known : known_) {
    const auto is_its_op = [&](const std::string& op) { return SelectsOp(known.op, op); };
    const auto is_seen = [&](const std::string& attribute) {
      return std::ranges::count(sighting.attributes, attribute) > 0;
    };
    // To be unsupported is no way of diverging, and has to be declared as such.
    const bool is_its_kind =
        known.kind.empty() ? sighting.kind != "unsupported" : known.kind == sighting.kind;
    if (std::ranges::any_of(sighting.ops, is_its_op) && is_its_kind &&
        fits(known.model, sighting.model) && fits(known.value, sighting.value) &&
        fits(known.subject, sighting.subject) && fits(known.dtype, sighting.dtype) &&
        std::ranges::all_of(known.attributes, is_seen) &&
        (!sighting.explanation || known.explanations.empty() ||
         known.explanations.contains(*sighting.explanation))) {
      seen_.insert(known.place);
      if (first == nullptr) first = &known;
    }
  }
  return first;
}

void Gate::AddRun(const std::string& kind, const std::string& name, const Json& run,
                  double seconds) {
  struct Group {
    const Json* first;
    const Known* known;
    size_t rows = 0;
  };
  std::vector<Group> groups;  // One for each finding, or op that is unsupported.
  for (const Json& row : run["ops"]) {
    if (!IsFailure(row["verdict"]) && row["verdict"] != "unsupported") continue;
    const Sighting sighting = SightingOf(name, run, row);
    // A regression case is there to catch its bug, whatever else is known.
    const Known* known =
        kind == "case" && sighting.kind != "unsupported" ? nullptr : Cover(sighting);
    auto group = std::ranges::find_if(groups, [&](const Group& other) {
      return other.known == known && (*other.first)["finding"] == row["finding"] &&
             (!row["finding"].is_null() || (*other.first)["op"] == row["op"]);
    });
    ++(group != groups.end() ? *group : groups.emplace_back(&row, known)).rows;
  }

  const size_t before = checks_.size();
  for (const auto& [row, known, rows] : groups) {
    const char* status = IsFailure((*row)["verdict"]) ? "new" : "unsupported";
    Json& check =
        Add(kind, name, known != nullptr ? "known" : status,
            Describe(*row) + (rows > 1 ? Format("; {} alike", Count(rows - 1, "more op")) : ""));
    check["finding"] = (*row)["finding"];
    if (known != nullptr) check["reason"] = known->reason;
  }
  if (MissesLeastSqnr(run)) Add(kind, name, "new", DescribeMiss(run["loss"]));
  if (run["verdict"] == "inconclusive" || (run["verdict"] == "agree" && LacksAnOutput(run))) {
    Add(kind, name, "inconclusive", "nothing conclusive was seen of its output");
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
      (row == rows.end() ? run["verdict"] != "agree" : fails_otherwise(*row)))
    return AddRun("case", name, run, seconds);

  has_judged_ = true;
  const std::string& simd = folder.settings.simd;
  std::pair<std::string, std::string> outcome = {
      "fixed",
      Format(
          "it no longer diverges; delete the line 'known' from {}/case.toml, and it guards the fix",
          name)};
  if (!simd.empty() && run["simd"] != simd)
    outcome = {"known", Format("it needs {}, which this machine lacks", simd)};
  if (row != rows.end()) outcome = {"known", Describe(*row)};
  Add("case", name, outcome.first, outcome.second)
      .update({{"reason", folder.known}, {"run", run["id"]}, {"seconds", seconds}});
  if (row == rows.end()) return;

  checks_.back()["finding"] = (*row)["finding"];
  seen_.insert(name);
  const Sighting sighting = SightingOf(name, run, *row);
  Known known = {folder.known,
                 name,
                 failure.op.empty() ? *sighting.ops.begin() : failure.op,
                 "",
                 "",
                 sighting.dtype,
                 sighting.kind,
                 sighting.attributes,
                 {failure.explanation, ExplanationOf(*row)}};
  known.explanations.erase("");
  known.subject = sighting.subject;
  known_.push_back(std::move(known));
}

void Gate::AddModel(const std::string& name, const Json& run, double seconds) {
  AddRun("model", name, run, seconds);
}

void Gate::AddCampaign(const Json& campaign, const std::vector<std::string>& lacking,
                       bool may_decline_cases) {
  const size_t before = checks_.size();
  const auto add = [&](const Sighting& sighting, const std::string& name,
                       const std::string& message) {
    const Known* known = Cover(sighting);
    const char* status = sighting.kind == "unsupported" ? "unsupported" : "new";
    Add("fuzz", name, known != nullptr ? "known" : status, message)["reason"] =
        known != nullptr ? Json(known->reason) : Json();
  };
  for (const Json& finding : campaign["findings"]) {
    if (finding["side"] != "subject") continue;  // LibTorch's own crashes are not the subject's.
    add({"fuzz",
         "",
         {Text(finding["op"])},
         Text(finding["dtype"]),
         Text(finding["kind"]),
         Texts(finding["attributes"]),
         ExplanationOf(finding["row"]),
         Text(finding["subject"])},
        TitleOf(finding), Text(finding["cause"]));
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
  if (campaign["verdict"].is_null() || campaign.value("interrupted", false)) {
    Add("fuzz", "fuzz", "inconclusive", "it was interrupted");
  } else if (judged > 0) {
    Add("fuzz", "fuzz", "pass",
        Format("{} of {} from seed {} agree", judged, Count(campaign["cases"], "case"),
               Text(campaign["seed"])));
  } else if (checks_.size() == before) {
    Add("fuzz", "fuzz", "inconclusive", "no case was conclusive");
  }
  for (size_t i = before; i < checks_.size(); ++i) checks_[i]["campaign"] = campaign["id"];
  if (!campaign["seconds"].is_null()) checks_.back()["seconds"] = campaign["seconds"];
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
  for (const Known& known : known_) {
    if (!is_whole || seen_.contains(known.place)) continue;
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
