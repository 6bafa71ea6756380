#include "reports/layout.h"
#include "reports/json.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <map>
#include <nlohmann/json.hpp>

namespace difftest::reports {
namespace {

// As many as have a picture. More would only make the page slow.
constexpr size_t kMostDivergences = 100;

bool Fails(const Json& row) { return row["verdict"] == "diverge" || row["verdict"] == "crash"; }

// In percent. A count of 1 still shows.
int LogarithmicShare(double count, double most) {
  return count == 0 ? 0
                    : static_cast<int>(4 + 96 * std::log(count) / std::log(std::max(most, 2.0)));
}

std::string Abbreviated(int64_t count) {
  if (count < 1000) return count == 0 ? "" : std::to_string(count);
  const bool is_huge = count >= 999'500;
  const double scaled = static_cast<double>(count) / (is_huge ? 1e6 : 1e3);
  return std::format("{:.{}f}{}", scaled, scaled < 9.95 ? 1 : 0, is_huge ? "M" : "k");
}

Json Bins(const Json& picture) {
  const Json& counts = picture["histogram"];
  const double most = *std::ranges::max_element(counts);
  Json bins = Json::array();
  for (int decade = picture["least_decade"]; const int64_t count : counts) {
    const bool is_last = bins.size() + 1 == counts.size();
    const std::string end = std::abs(decade) < 3 ? std::format("{:g}", std::pow(10, decade))
                                                 : std::format("1e{}", decade);
    bins.push_back(
        {{"count", count},
         {"short", Abbreviated(count)},
         {"height", LogarithmicShare(static_cast<double>(count), most)},
         {"is_outside", decade > 0},
         {"label", is_last ? "∞" : end},
         {"range", is_last ? "beyond that" : std::format("up to {} times the bound", end)}});
    ++decade;
  }
  return bins;
}

void LayPicture(Json& row) {
  const Json picture = row["detail"]["picture"];
  if (picture.is_null()) return;
  row["bins"] = Bins(picture);
  row["strips"] = Json::array();
  for (size_t axis = 0; axis < picture["shape"].size(); ++axis) {
    if (picture["shape"][axis] > 1)
      row["strips"].push_back(
          {{"axis", axis}, {"size", picture["shape"][axis]}, {"cells", picture["by_axis"][axis]}});
  }
  const std::vector<int> axes = picture["map_axes"];
  if (axes.size() == 1) row["map_axes"] = std::format("axis {} across", axes[0]);
  if (axes.size() == 2)
    row["map_axes"] = std::format("axis {} down and axis {} across", axes[0], axes[1]);
}

using Positions = std::map<std::pair<Json, Json>, int64_t>;  // By function and value.

Json Columns(const Json& row, const Json& ops, const Positions& positions) {
  Json nodes = row["detail"]["neighbours"];
  nodes.push_back({{"role", "region"},
                   {"value", row["value"]},
                   {"op", row["op"]},
                   {"type", row["type"]},
                   {"line", row["line"]}});
  // In a clip, a row's key has its frame, and its neighbours' do not.
  const std::string key = row["value"];
  const std::string frame = key.substr(std::min(key.rfind('@'), key.size()));
  Json columns = Json::array();
  for (const auto& [role, title] :
       {std::pair("operand", "Reads"), {"region", "Judged here"}, {"reader", "Read by"}}) {
    Json column = {{"role", role}, {"title", title}, {"nodes", Json::array()}};
    for (Json node : nodes) {
      if (node["role"] != role) continue;
      auto found = positions.find({row["function"], node["value"]});
      if (found == positions.end())
        found = positions.find({row["function"], node["value"].get<std::string>() + frame});
      const bool has_row = node["line"] != 0 && found != positions.end();
      node["position"] = has_row ? found->second : -1;
      node["is_failing"] = has_row && Fails(ops[found->second]);
      column["nodes"].push_back(node);
    }
    if (!column["nodes"].empty()) columns.push_back(column);
  }
  return columns;
}

// For each value: its name, its SQNR, its cosine, and whether to mark it.
std::string Curve(const Json& rows, const char* name, const char* flag, const char* other_flag) {
  Json points = Json::array();
  for (const Json& row : rows)
    points.push_back(
        {row[name], row["sqnr_db"], row["cosine"], row[flag] == true || row[other_flag] == true});
  return points.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void LayLoss(Json& run) {
  constexpr size_t kMostQuantizers = 10;
  Json values = std::move(run["precision"]);
  if (run["loss"].is_null()) return;
  std::map<Json, Json> origins;
  for (const Json& row : run["ops"]) origins[row["value"]] = row["origin"];
  Json& loss = run["loss"];
  loss.update({{"overflow", nullptr}, {"underflow", nullptr}});
  std::vector<Json> quantizers;
  for (Json& value : values) {
    value["origin"] = origins[value["value"]];
    if (value["overflowed"] == true && loss["overflow"].is_null()) loss["overflow"] = value;
    if (value["underflowed"] == true && loss["underflow"].is_null()) loss["underflow"] = value;
    if (value["clipped"] > 0) quantizers.push_back(value);
  }
  std::ranges::stable_sort(quantizers, std::greater(),
                           [](const Json& x) { return x["clipped"].get<double>(); });
  loss["clipping"] = quantizers.size();
  quantizers.resize(std::min(quantizers.size(), kMostQuantizers));
  loss.update(
      {{"quantizers", quantizers}, {"curve", Curve(values, "value", "overflowed", "underflowed")}});
}

// A region's last op is as innocent as the others.
Json WithLead(Json row, const Json& ops) {
  const Json detail = row["detail"].is_object() ? row["detail"] : Json::object();
  const Json suspects = detail.value("suspects", Json::array());
  const auto is_member = [&](const Json& other) {
    return other["region"] == row["value"] && other["view"] == false;
  };
  const Json lead = suspects.size() == 1 ? suspects[0] : row;
  row.update({{"lead", lead},
              {"suspects", suspects},
              {"hand_over", detail.value("next", Json())},
              {"is_region", suspects.size() != 1 && std::ranges::any_of(ops, is_member)}});
  return row;
}

void LayRun(Json& run) {
  Json& ops = run["ops"];
  Positions positions;
  for (size_t i = 0; i < ops.size(); ++i) positions[{ops[i]["function"], ops[i]["value"]}] = i;
  Json first;
  Json divergences = Json::array();
  for (size_t i = 0; i < ops.size(); ++i) {
    ops[i]["has_view"] = ops[i]["verdict"] == "diverge" && divergences.size() < kMostDivergences;
    if (!Fails(ops[i])) continue;
    Json row = ops[i];
    ops[i].erase("detail");
    row["position"] = i;
    if (first.is_null()) first = WithLead(row, ops);
    if (row["has_view"] == false) continue;
    const std::string cause = row["cause"];
    row["headline"] = cause.substr(0, cause.find(';'));
    row["columns"] = Columns(row, ops, positions);
    LayPicture(row);
    divergences.push_back(std::move(row));
  }
  Json used = Json::array();
  for (const Json& rule : run["tolerances"]) {
    if (std::ranges::any_of(ops,
                            [&](const Json& row) { return row["tolerance"] == rule["reason"]; }))
      used.push_back(rule);
  }
  LayLoss(run);
  run.update({{"first", first},
              {"trade", run.value("trade", Json())},
              {"divergences", divergences},
              {"used_tolerances", used}});
}

void LayCampaign(Json& campaign) {
  std::map<int64_t, Json> findings;
  for (Json& finding : campaign["findings"]) {
    if (!finding["row"].is_null()) LayPicture(finding["row"]);
    const int64_t id = finding["id"];
    findings[id] = std::move(finding);
  }
  // The other findings of a bug stand under its first.
  campaign["findings"] = Json::array();
  for (const Json& bug : campaign["bugs"]) {
    Json first = findings.at(bug[0]);
    first["others"] = Json::array();
    for (size_t i = 1; i < bug.size(); ++i) {
      const Json& other = findings.at(bug[i]);
      first["others"].push_back(other);
      first["count"] = first["count"].get<int64_t>() + other["count"].get<int64_t>();
    }
    campaign["findings"].push_back(std::move(first));
  }
  const Json coverage = campaign["coverage"];
  const double most = coverage.empty() ? 1.0 : std::ranges::max_element(coverage)->get<double>();
  Json groups = Json::array();
  for (const auto& [name, cases] : coverage.items()) {
    const std::string group = name.substr(0, name.find(':'));
    if (groups.empty() || groups.back()["name"] != group) groups.push_back({{"name", group}});
    groups.back()["items"].push_back(
        {{"name", name.substr(std::min(group.size() + 2, name.size()))},
         {"cases", cases},
         {"width", LogarithmicShare(cases, most)}});
  }
  campaign["groups"] = groups;
  campaign["reached"] =
      std::ranges::count_if(coverage, [](const Json& cases) { return cases > 0; });
}

// Those that fail come first, and among them the models, whose failures say most.
void LayChecks(Json& page) {
  constexpr std::array kStatuses = {"new",          "fixed", "error", "unsupported",
                                    "inconclusive", "known", "pass"};
  const Json checks = page["checks"];
  page.update({{"ranked", Json::array()}, {"failing", Json::array()}, {"statuses", Json::array()}});
  for (const std::string status : kStatuses) {
    const size_t before = page["ranked"].size();
    for (const char* kind : {"model", "fuzz", "case", "test", "known", "gate"}) {
      for (const Json& check : checks) {
        if (check["status"] != status || check["kind"] != kind) continue;
        page["ranked"].push_back(check);
        if (status != "known" && status != "pass") page["failing"].push_back(check);
      }
    }
    if (const size_t count = page["ranked"].size() - before; count > 0)
      page["statuses"].push_back({{"status", status}, {"checks", count}});
  }
}

}  // namespace

Json LaidComparison(Json comparison) {
  Json pictured = Json::array();
  for (Json& pair : comparison["pairs"]) {
    if (pair["parts"] == false || (pair["picture"].is_null() && !pictured.empty())) continue;
    Json row = pair;
    row.update({{"detail", {{"picture", std::move(pair["picture"])}}}, {"worst", nullptr}});
    LayPicture(row);
    pictured.push_back(std::move(row));
  }
  comparison.update(
      {{"pictured", pictured}, {"curve", Curve(comparison["pairs"], "a", "parts", "parts")}});
  const std::string title =
      std::format("{}: {} and {}", comparison["verdict"].get<std::string>(),
                  comparison["a"].get<std::string>(), comparison["b"].get<std::string>());
  return {{"kind", "comparison"},
          {"title", title},
          {"comparison", std::move(comparison)},
          {"runs", Json::array()},
          {"campaigns", Json::array()}};
}

void AddLayout(Json& page) {
  for (Json& run : page["runs"]) LayRun(run);
  for (Json& campaign : page["campaigns"]) LayCampaign(campaign);
  LayChecks(page);
  const Json& record = page["record"];
  const std::string what = record.value("model", record.value("config", "fuzzing"));
  page["title"] = std::format(
      "{}: {}", record["verdict"].is_null() ? "unfinished" : record["verdict"].get<std::string>(),
      what);
}

}  // namespace difftest::reports
