#include "harness/runs/record.h"

#include <algorithm>
#include <cmath>

#include "harness/explain/trades/trades.h"
#include "ir/format.h"

namespace difftest::harness {

VerdictCounts RunRecord::CountVerdicts() const {
  VerdictCounts counts = {};
  for (const OpResult& row : ops) ++counts.at(static_cast<size_t>(row.verdict));
  return counts;
}

std::array<int64_t, kEvidenceNames.size()> RunRecord::CountEvidence() const {
  std::array<int64_t, kEvidenceNames.size()> counts = {};
  for (const OpResult& row : ops) {
    if (row.evidence) ++counts.at(static_cast<size_t>(*row.evidence));
  }
  return counts;
}

std::optional<Trade> RunRecord::FindTrade() const {
  std::vector<Trade> trades;
  for (const OpResult& row : ops) {
    if (!Fails(row.verdict)) continue;
    if (!row.detail || !row.detail->trade) return std::nullopt;
    trades.push_back(*row.detail->trade);
  }
  return trades.empty() ? std::nullopt : std::optional(UnionOf(trades));
}

const OpResult* RunRecord::FindRow(std::optional<int64_t> finding) const {
  const auto found = std::ranges::find_if(ops, [&](const OpResult& row) {
    return row.finding && (!finding || row.finding == finding);
  });
  return found == ops.end() ? nullptr : &*found;
}

void ListFields(Fields& fields, RunRecord& run) {
  auto verdicts = run.CountVerdicts();
  auto evidence = run.CountEvidence();
  fields.Derived("format", 1);
  fields("id", run.id);
  fields("verdict", run.verdict);
  ListResolution(fields, run.resolution);
  fields("wanted", run.wanted);
  fields.Derived("trade", run.FindTrade());
  fields("subject", run.subject);
  fields.OrNull("subject_version", run.subject_version);
  fields("model", run.model);
  fields("model_sha256", run.model_sha256);
  fields("seed", run.seed);
  fields("threads", run.threads);
  fields.OrNull("simd", run.simd);
  fields("disabled_passes", run.disabled_passes);
  fields("dtype", run.dtype);
  fields("profile", run.profile);
  fields("tolerances", run.tolerances);
  fields("command", run.command);
  ListFields(fields, run.environment);
  fields("seconds", run.seconds);
  fields("inputs", run.inputs);
  fields("outputs", run.outputs);
  ListCounts(fields, "counts", kVerdictNames, verdicts);
  ListCounts(fields, "evidence", kEvidenceNames, evidence);
  fields("assumed", run.assumed);
  fields("warnings", run.warnings);
  fields("expected", run.expected);
  fields("against", run.against);
  fields("loss", run.loss);
  fields("decoding", run.decoding);
  fields("frames", run.frames);
  fields("precision", run.precision);
  fields("ops", run.ops);
}

void ListCounts(Fields& fields, std::string_view name, std::span<const std::string_view> names,
                std::span<int64_t> counts) {
  fields.Group(name, true, [&](Fields& group) {
    for (size_t i = 0; i < names.size(); ++i) group(names[i], counts[i]);
  });
}

std::string SqnrText(double sqnr_db) {
  if (std::isfinite(sqnr_db)) return Format("{:.1f} dB", sqnr_db);
  return sqnr_db > 0 ? "all" : "nothing";
}

}  // namespace difftest::harness
