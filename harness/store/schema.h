#pragma once

#include <array>

namespace difftest::harness {

// Script i takes a store from version i to version i + 1. One that has been released never changes.
inline constexpr std::array kMigrations = {
    R"sql(
CREATE TABLE runs (
  id               INTEGER PRIMARY KEY,
  time             TEXT NOT NULL,
  verdict          TEXT NOT NULL,
  model            TEXT NOT NULL,
  model_sha256     TEXT NOT NULL,
  subject          TEXT NOT NULL,
  seed             INTEGER NOT NULL,
  shapes           TEXT NOT NULL,
  threads          INTEGER NOT NULL,
  simd             TEXT,
  disabled_passes  TEXT NOT NULL,
  dtype            TEXT,
  assumed          TEXT NOT NULL,
  warnings         TEXT NOT NULL,
  difftest_version TEXT NOT NULL,
  libtorch_version TEXT NOT NULL,
  cpu              TEXT NOT NULL,
  git_commit       TEXT
);
CREATE TABLE ops (
  run             INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  position        INTEGER NOT NULL,
  function        TEXT NOT NULL,
  value           TEXT NOT NULL,
  op              TEXT NOT NULL,
  line            INTEGER NOT NULL,
  verdict         TEXT NOT NULL,
  evidence        TEXT,
  ratio           REAL,
  cause           TEXT,
  is_view         INTEGER NOT NULL,
  type            TEXT,
  region          TEXT,
  worst_index     TEXT,
  worst_subject   REAL,
  worst_expected  REAL,
  worst_bound     REAL,
  elements        INTEGER,
  outside         INTEGER,
  max_error       REAL,
  rms_error       REAL,
  rms_value       REAL,
  drift_subject   REAL,
  drift_reference REAL,
  PRIMARY KEY (run, position)
) WITHOUT ROWID;
CREATE TABLE frames (
  run             INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  position        INTEGER NOT NULL,
  function        TEXT NOT NULL,
  verdict         TEXT NOT NULL,
  output          TEXT,
  drift_subject   REAL,
  drift_reference REAL,
  PRIMARY KEY (run, position)
) WITHOUT ROWID;
CREATE TABLE precision (
  run        INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  position   INTEGER NOT NULL,
  value      TEXT NOT NULL,
  op         TEXT NOT NULL,
  line       INTEGER NOT NULL,
  sqnr_db    REAL,
  overflowed INTEGER NOT NULL,
  clipped    REAL,
  PRIMARY KEY (run, position)
) WITHOUT ROWID;
)sql",
    R"sql(
ALTER TABLE runs ADD COLUMN profile TEXT NOT NULL DEFAULT '[]';
CREATE TABLE campaigns (
  id               INTEGER PRIMARY KEY,
  time             TEXT NOT NULL,
  verdict          TEXT,
  subject          TEXT NOT NULL,
  seed             INTEGER NOT NULL,
  models           TEXT NOT NULL,
  profile          TEXT NOT NULL,
  cases            INTEGER,
  seconds          REAL,
  counts           TEXT,
  coverage         TEXT,
  difftest_version TEXT NOT NULL,
  libtorch_version TEXT NOT NULL,
  cpu              TEXT NOT NULL,
  git_commit       TEXT
);
CREATE TABLE findings (
  id         INTEGER PRIMARY KEY,
  subject    TEXT NOT NULL,
  side       TEXT NOT NULL,
  op         TEXT NOT NULL,
  kind       TEXT NOT NULL,
  dtype      TEXT NOT NULL,
  attributes TEXT NOT NULL,
  cause      TEXT NOT NULL,
  ops        INTEGER NOT NULL,
  elements   INTEGER NOT NULL,
  UNIQUE (subject, side, op, kind, dtype, attributes)
);
CREATE TABLE case_files (
  finding  INTEGER NOT NULL REFERENCES findings (id) ON DELETE CASCADE,
  name     TEXT NOT NULL,
  contents BLOB NOT NULL,
  PRIMARY KEY (finding, name)
);
CREATE TABLE sightings (
  campaign   INTEGER NOT NULL REFERENCES campaigns (id) ON DELETE CASCADE,
  finding    INTEGER NOT NULL REFERENCES findings (id) ON DELETE CASCADE,
  count      INTEGER NOT NULL,
  first_case INTEGER NOT NULL,
  PRIMARY KEY (campaign, finding)
) WITHOUT ROWID;
)sql"};

}  // namespace difftest::harness
