#pragma once

#include "harness/results/store/database.h"

// The columns of each table that hold a record's fields.
namespace difftest::harness {

// clang-format off
inline Columns RunColumns() {
  using enum Column::Type;
  return {{"id"}, {"verdict"}, {"resolution"}, {"wanted", kJson}, {"subject"}, {"subject_version"},
          {"model"}, {"model_sha256"}, {"seed"}, {"threads"}, {"simd"}, {"disabled_passes", kJson},
          {"dtype"}, {"profile", kJson}, {"tolerances", kJson}, {"command", kJson},
          {"seconds", kJson}, {"shapes", kJson, "inputs"}, {"outputs", kJson}, {"counts", kJson},
          {"evidence", kJson}, {"assumed", kJson}, {"warnings", kJson}, {"expected", kJson},
          {"loss", kJson}, {"time"}, {"difftest_version"}, {"libtorch_version"}, {"cpu"},
          {"git_commit"}, {"decoding", kJson}};
}

inline Columns OpColumns() {
  using enum Column::Type;
  return {{"function"}, {"value"}, {"op"}, {"line"}, {"origin"}, {"verdict"}, {"evidence"},
          {"ratio"}, {"resolution"}, {"cause"}, {"is_view", kFlag, "view"}, {"type"}, {"region"},
          {"worst_index", kJson, "worst/index"}, {"worst_subject", kPlain, "worst/subject"},
          {"worst_expected", kPlain, "worst/expected"}, {"worst_bound", kPlain, "worst/bound"},
          {"elements", kPlain, "errors/elements"}, {"outside", kPlain, "errors/outside"},
          {"unchecked", kPlain, "errors/unchecked"}, {"max_error", kPlain, "errors/max"},
          {"rms_error", kPlain, "errors/rms"}, {"rms_value", kPlain, "errors/rms_value"},
          {"drift_subject", kPlain, "drift/subject"},
          {"drift_reference", kPlain, "drift/reference"}, {"tolerance"}, {"detail", kJson},
          {"finding"}, {"layer"}, {"token"}};
}

inline Columns FrameColumns() {
  using enum Column::Type;
  return {{"function"}, {"verdict"}, {"output"}, {"drift_subject", kPlain, "drift/subject"},
          {"drift_reference", kPlain, "drift/reference"}};
}

inline Columns PrecisionColumns() {
  using enum Column::Type;
  return {{"value"}, {"op"}, {"line"}, {"sqnr_db"}, {"overflowed", kFlag}, {"clipped"}, {"cosine"},
          {"underflowed", kFlag}};
}

inline Columns GateColumns() {
  using enum Column::Type;
  return {{"id"}, {"verdict"}, {"subject"}, {"config"}, {"command", kJson}, {"tolerances", kJson},
          {"seconds"}, {"time"}, {"difftest_version"}, {"libtorch_version"}, {"cpu"},
          {"git_commit"}};
}

inline Columns CheckColumns() {
  return {{"kind"}, {"name"}, {"status"}, {"message"}, {"reason"}, {"run"}, {"campaign"},
          {"finding"}, {"seconds"}};
}

inline Columns CampaignColumns() {
  using enum Column::Type;
  return {{"id"}, {"verdict"}, {"subject"}, {"subject_version"}, {"seed"}, {"models", kJson},
          {"profile", kJson}, {"tolerances", kJson}, {"command", kJson}, {"shard"}, {"shards"},
          {"cases"}, {"seconds"}, {"counts", kJson}, {"kinds", kJson}, {"invalid"},
          {"coverage", kJson}, {"ops", kJson}, {"interrupted", kFlag}, {"time"},
          {"difftest_version"}, {"libtorch_version"}, {"cpu"}, {"git_commit"}};
}

inline Columns FindingColumns() {
  using enum Column::Type;
  return {{"id"}, {"subject"}, {"side"}, {"op"}, {"kind"}, {"dtype"}, {"attributes", kJson},
          {"cause"}, {"ops"}, {"elements"}, {"row", kJson}};
}

// clang-format on

}  // namespace difftest::harness
