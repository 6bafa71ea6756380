#pragma once

#include <array>

namespace difftest::harness {

inline constexpr int kFirstSchemaVersion = 7;

// The first script makes a store of that version, and each of the others takes it to the next. One
// that has been released never changes. Merging copies rows by the order of their columns.
inline constexpr std::array kSchemaScripts = {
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
  git_commit       TEXT,
  profile          TEXT NOT NULL DEFAULT '[]',
  tolerances       TEXT NOT NULL DEFAULT '[]',
  command          TEXT NOT NULL DEFAULT '[]',
  directory        TEXT,
  outputs          TEXT NOT NULL DEFAULT '[]',
  seconds          TEXT NOT NULL DEFAULT '{}',
  counts           TEXT NOT NULL DEFAULT '{}',
  evidence         TEXT NOT NULL DEFAULT '{}',
  worst_ratio      REAL,
  subject_version  TEXT,
  expected         TEXT NOT NULL DEFAULT '[]',
  loss             TEXT,
  uid              TEXT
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
  tolerance       TEXT,
  detail          TEXT,
  finding         INTEGER REFERENCES findings (id),
  origin          TEXT,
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
  run         INTEGER NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
  position    INTEGER NOT NULL,
  value       TEXT NOT NULL,
  op          TEXT NOT NULL,
  line        INTEGER NOT NULL,
  sqnr_db     REAL,
  overflowed  INTEGER NOT NULL,
  clipped     REAL,
  cosine      REAL,
  underflowed INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (run, position)
) WITHOUT ROWID;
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
  git_commit       TEXT,
  tolerances       TEXT NOT NULL DEFAULT '[]',
  command          TEXT NOT NULL DEFAULT '[]',
  ops              TEXT,
  subject_version  TEXT,
  uid              TEXT,
  shard            INTEGER NOT NULL DEFAULT 1,
  shards           INTEGER NOT NULL DEFAULT 1,
  kinds            TEXT NOT NULL DEFAULT '{}',
  invalid          INTEGER NOT NULL DEFAULT 0,
  interrupted      INTEGER NOT NULL DEFAULT 0,
  plan             TEXT,
  files            TEXT,
  process          TEXT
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
CREATE TABLE findings (
  id           INTEGER PRIMARY KEY AUTOINCREMENT,
  subject      TEXT NOT NULL,
  side         TEXT NOT NULL,
  op           TEXT NOT NULL,
  kind         TEXT NOT NULL,
  dtype        TEXT NOT NULL,
  attributes   TEXT NOT NULL,
  cause        TEXT NOT NULL,
  ops          INTEGER,
  elements     INTEGER,
  model        TEXT NOT NULL DEFAULT '',
  row          TEXT,
  reduced_from INTEGER,
  shrunk_from  INTEGER,
  UNIQUE (subject, side, op, kind, dtype, attributes, model)
);
CREATE TABLE gates (
  id               INTEGER PRIMARY KEY,
  time             TEXT NOT NULL,
  verdict          TEXT NOT NULL,
  subject          TEXT NOT NULL,
  config           TEXT NOT NULL,
  command          TEXT NOT NULL,
  tolerances       TEXT NOT NULL,
  seconds          REAL NOT NULL,
  difftest_version TEXT NOT NULL,
  libtorch_version TEXT NOT NULL,
  cpu              TEXT NOT NULL,
  git_commit       TEXT,
  uid              TEXT
);
CREATE TABLE checks (
  gate     INTEGER NOT NULL REFERENCES gates (id) ON DELETE CASCADE,
  position INTEGER NOT NULL,
  kind     TEXT NOT NULL,
  name     TEXT NOT NULL,
  status   TEXT NOT NULL,
  message  TEXT NOT NULL,
  reason   TEXT,
  run      INTEGER REFERENCES runs (id),
  campaign INTEGER REFERENCES campaigns (id),
  finding  INTEGER REFERENCES findings (id),
  seconds  REAL NOT NULL,
  PRIMARY KEY (gate, position)
) WITHOUT ROWID;
CREATE INDEX ops_by_finding ON ops (finding, run) WHERE finding IS NOT NULL;
CREATE INDEX sightings_by_finding ON sightings (finding);
CREATE INDEX runs_by_commit ON runs (git_commit);
CREATE UNIQUE INDEX runs_by_uid ON runs (uid);
CREATE UNIQUE INDEX gates_by_uid ON gates (uid);
CREATE UNIQUE INDEX campaigns_by_uid ON campaigns (uid);
CREATE INDEX campaigns_by_plan ON campaigns (plan, shard);
CREATE TRIGGER name_run AFTER INSERT ON runs WHEN new.uid IS NULL
  BEGIN UPDATE runs SET uid = hex(randomblob(16)) WHERE id = new.id; END;
CREATE TRIGGER name_gate AFTER INSERT ON gates WHEN new.uid IS NULL
  BEGIN UPDATE gates SET uid = hex(randomblob(16)) WHERE id = new.id; END;
CREATE TRIGGER name_campaign AFTER INSERT ON campaigns WHEN new.uid IS NULL
  BEGIN UPDATE campaigns SET uid = hex(randomblob(16)) WHERE id = new.id; END;
CREATE VIEW divergences AS
  SELECT run, time, git_commit, subject, model, function, value, op, line, ops.verdict, ratio,
         detail ->> '$.explanation.kind' AS explanation, cause, finding
  FROM ops JOIN runs ON runs.id = run WHERE finding IS NOT NULL;
CREATE VIEW finding_history AS
  SELECT finding, time, git_commit, run, NULL AS campaign, count(*) AS count
  FROM ops JOIN runs ON runs.id = run WHERE finding IS NOT NULL GROUP BY finding, run
  UNION ALL
  SELECT finding, time, git_commit, NULL, campaign, count
  FROM sightings JOIN campaigns ON campaigns.id = campaign;
CREATE VIEW close_calls AS
  SELECT run, subject, model, function, value, op, line, ratio
  FROM latest_runs JOIN ops ON run = latest_runs.id
  WHERE ops.verdict = 'agree' AND ops.evidence = 'observed' AND ratio > 0.5;
CREATE VIEW commits AS
  SELECT git_commit, min(time) AS first_time, max(time) AS last_time, sum(is_run) AS runs,
         sum(NOT is_run) AS campaigns, sum(verdict IN ('diverge', 'crash')) AS failures
  FROM (SELECT git_commit, time, verdict, 1 AS is_run FROM runs
        UNION ALL SELECT git_commit, time, verdict, 0 FROM campaigns)
  WHERE git_commit IS NOT NULL GROUP BY git_commit;
-- After a merge, a higher id need not be later.
CREATE VIEW latest_runs AS
  SELECT * FROM runs WHERE id IN (
    SELECT first_value(id) OVER (
      PARTITION BY subject, model, dtype, shapes ORDER BY time DESC, id DESC) FROM runs);
)sql",
    R"sql(
ALTER TABLE runs ADD COLUMN resolution REAL;
ALTER TABLE runs ADD COLUMN wanted TEXT NOT NULL DEFAULT '[]';
ALTER TABLE ops ADD COLUMN resolution REAL;
ALTER TABLE ops ADD COLUMN unchecked INTEGER;
)sql",
    R"sql(
ALTER TABLE runs ADD COLUMN decoding TEXT;
ALTER TABLE ops ADD COLUMN layer INTEGER;
ALTER TABLE ops ADD COLUMN token INTEGER;
)sql"};

}  // namespace difftest::harness
