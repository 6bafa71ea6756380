#include "harness/store/store.h"

#include <SQLiteCpp/SQLiteCpp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <limits>
#include <thread>

#include "harness/campaign/record.h"
#include "harness/isolation.h"
#include "harness/record.h"
#include "harness/store/schema.h"
#include "harness/testing.h"
#include "harness/text.h"
#include "ir/files/file.h"

namespace difftest::harness {
namespace {

using test::FailsWith;

class StoreFile : public testing::Test {
 protected:
  std::string Query(const std::string& sql) const {
    return SQLite::Database(path_).execAndGet(sql).getString();
  }
  void Execute(const std::string& sql) const {
    SQLite::Database(path_, SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE).exec(sql);
  }

  void ExpectRefusedAndUntouched(const std::string& cause) const {
    const std::string before(FileContents(path_).text());
    for (const Access access : {Access::kWrite, Access::kRead})
      EXPECT_THAT([&] { Store(path_, access); }, FailsWith(cause));
    EXPECT_THAT([&] { Store(scratch_ / "other.sqlite").Merge({path_}); }, FailsWith(cause));
    EXPECT_EQ(FileContents(path_).text(), before);
  }

  static Json Record() {
    OpResult row;
    row.verdict = Verdict::kDiverge;
    row.value = "x'); DROP TABLE runs; --";
    row.line = 12;
    row.ratio = 2.5;
    row.worst = {{1, 2}, std::numeric_limits<double>::quiet_NaN(), 0.5, 0.25};
    row.statistics = {.elements = 6, .outside = 1, .max_error = 0.75};
    return ToJson(RunRecord{.model = "m.mlir",
                            .model_sha256 = "ab",
                            .seed = 7,
                            .result = {.verdict = Verdict::kDiverge,
                                       .subject = "engine",
                                       .ops = {row, OpResult()},
                                       .inputs = {{"f", "x", DType::kF32, {2, 3}}}}});
  }

  int64_t Add(Json run = Record()) const {
    Store(path_).AddRun(run);
    return run["id"];
  }

  test::Scratch scratch_;
  std::string path_ = scratch_ / "results.sqlite";
};

TEST_F(StoreFile, KeepsARunAndEachOp) {
  EXPECT_EQ(Add(), 1);
  EXPECT_EQ(Add(), 2);
  EXPECT_EQ(Query("PRAGMA journal_mode"), "delete");
  EXPECT_EQ(Query("PRAGMA user_version"), std::to_string(kMigrations.size()));
  EXPECT_EQ(
      Query(
          "SELECT concat_ws(' ', verdict, model_sha256, seed, shapes ->> '$[0].shape') FROM runs"),
      "diverge ab 7 [2,3]");
  EXPECT_EQ(Query("SELECT concat_ws(' ', line, ratio, worst_index, worst_subject, worst_bound, "
                  "outside, max_error) FROM ops"),
            "12 2.5 [1,2] nan 0.25 1 0.75");
  EXPECT_EQ(Query("SELECT value FROM ops"), Text(Record()["ops"][0]["value"]));
}

TEST_F(StoreFile, ARunIsRecordedWholeOrNotAtAll) {
  static_cast<void>(Store(path_));
  Execute(
      "CREATE TRIGGER fail BEFORE INSERT ON ops WHEN new.position = 1 BEGIN SELECT raise(ABORT, "
      "'no room'); END");
  EXPECT_THAT([&] { Add(); }, FailsWith("no room"));
  EXPECT_EQ(Query("SELECT (SELECT count(*) FROM runs) + (SELECT count(*) FROM ops)"), "0");
}

TEST_F(StoreFile, WritersThatStartTogetherAllGetIn) {
  std::vector<std::jthread> writers(8);
  for (std::jthread& writer : writers) writer = std::jthread([&] { Add(); });
  writers.clear();
  EXPECT_EQ(Query("SELECT count(*) FROM ops"), "16");
}

// The writer does nothing else, so nearly every kill strikes inside a transaction.
TEST_F(StoreFile, EveryRunThatWasAcknowledgedOutlivesAKill) {
  Json run = Record();
  run["ops"].insert(run["ops"].end(), 48, Json(run["ops"][1]));
  const std::shared_ptr<int64_t> acknowledged = Shared<int64_t>();
  static_cast<void>(Store(path_));
  for (uint64_t kills = 0; kills < 200; ++kills) {
    const pid_t writer = fork();
    if (writer == 0) {
      while (true) *acknowledged = Add(run);
    }
    std::this_thread::sleep_for(std::chrono::microseconds(10'000 + kills * 7919 % 20'000));
    kill(writer, SIGKILL);
    int status = 0;
    waitpid(writer, &status, 0);
    ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    ASSERT_GE(std::ssize(Store(path_, Access::kRead).List(Id::Kind::kRun, {})), *acknowledged);
  }
  EXPECT_GT(*acknowledged, 0);
  EXPECT_EQ(Query("SELECT count(*) - 50 * (SELECT count(*) FROM runs) FROM ops"), "0");
  EXPECT_EQ(Query("PRAGMA integrity_check"), "ok");
}

TEST_F(StoreFile, MigratesAStoreOfVersion1AndKeepsItsRuns) {
  Execute(kMigrations[0]);
  Execute(
      "PRAGMA application_id = 0x64696666; PRAGMA user_version = 1;"
      "INSERT INTO runs VALUES (7, 'then', 'agree', 'old.mlir', 'ab', 'engine', 0, '[]', 1, NULL, "
      "'[]', NULL, '[]', '[]', '0.1.0', '2.14.1', 'cpu', NULL)");
  EXPECT_EQ(Add(), 8);
  EXPECT_EQ(Query("SELECT model || profile FROM runs WHERE id = 7"), "old.mlir[]");
  EXPECT_EQ(Query("SELECT count(*) FROM findings WHERE model = 'old.mlir'"), "0");
}

TEST_F(StoreFile, MigratesAStoreOfVersion2AndMakesFindingsOfItsDivergences) {
  Execute(std::string(kMigrations[0]) + kMigrations[1]);
  Execute(R"(PRAGMA application_id = 0x64696666; PRAGMA user_version = 2;
    INSERT INTO runs VALUES (7, 'then', 'diverge', 'old.mlir', 'ab', 'engine', 5, '[]', 1, NULL,
      '[]', 'f16', '[]', '[]', '0.1.0', '2.14.1', 'cpu', 'abcdef', '[]');
    INSERT INTO ops (run, position, function, value, op, line, verdict, ratio, cause, is_view, type)
      VALUES (7, 0, 'f', '1', 'aten.mm', 3, 'diverge', 8, 'why', 0, '2x2 f16'),
             (7, 1, 'f', '2', 'aten.mm', 4, 'agree', 0.5, NULL, 0, '2x2 f16');
    INSERT INTO campaigns VALUES (1, 'then', 'diverge', 'engine', 0, '[]', '[]', 9, 1, '{}', '{}',
      '0.1.0', '2.14.1', 'cpu', NULL);
    INSERT INTO findings VALUES (3, 'engine', 'subject', 'aten.exp', 'values', 'f32', '[]', 'c', 1, 2);
    INSERT INTO case_files VALUES (3, 'case.mlir', 'text');
    INSERT INTO sightings VALUES (1, 3, 6, 0))");
  Store store(path_);
  EXPECT_EQ(store.CaseOf(3), (CaseFiles{{"case.mlir", "text"}}));
  EXPECT_EQ(store.Get({Id::Kind::kCampaign, 1})["findings"][0]["count"], 6);
  const Json run = store.Get({Id::Kind::kRun, 7});
  EXPECT_EQ(Join(Texts(run["command"]), " "), "old.mlir --subject engine --seed 5 --dtype f16");
  EXPECT_EQ(Compact({run["counts"]["agree"], run["counts"]["crash"], run["ops"][1]["finding"]}),
            "[1,0,null]");
  const Json finding = store.Get({Id::Kind::kFinding, run["ops"][0]["finding"]});
  EXPECT_EQ(
      Compact({finding["id"], finding["op"], finding["dtype"], finding["cause"], finding["run"]}),
      R"([4,"aten.mm","f16","why",7])");
  EXPECT_EQ(Query("PRAGMA integrity_check"), "ok");
}

TEST_F(StoreFile, MigratesAStoreOfVersion4WhoseRunsExpectNothing) {
  Execute(std::string(kMigrations[0]) + kMigrations[1]);
  Execute(
      R"(INSERT INTO runs VALUES (7, 'then', 'agree', 'old.mlir', 'ab', 'engine', 5, '[]', 1, NULL,
      '[]', NULL, '[]', '[]', '0.1.0', '2.14.1', 'cpu', 'abcdef', '[]');
    INSERT INTO ops (run, position, function, value, op, line, verdict, ratio, cause, is_view, type)
      VALUES (7, 0, 'f', '2', 'aten.mm', 4, 'agree', 0.5, NULL, 0, '2x2 f32'))");
  Execute(std::string(kMigrations[2]) + kMigrations[3]);
  Execute("PRAGMA application_id = 0x64696666; PRAGMA user_version = 4");
  const Json run = Store(path_).Get({Id::Kind::kRun, 7});
  EXPECT_EQ(Compact({run["expected"], run["ops"][0]["origin"], run["ops"][0]["ratio"]}),
            "[[],null,0.5]");
}

TEST_F(StoreFile, MigratesAStoreOfVersion5AndKeepsItsPrecision) {
  Execute(std::string(kMigrations[0]) + kMigrations[1]);
  Execute(R"(INSERT INTO runs VALUES (7, 'then', 'agree', 'old.mlir', 'ab', 'engine', 5, '[]', 1,
      NULL, '[]', 'f16', '[]', '[]', '0.1.0', '2.14.1', 'cpu', 'abcdef', '[]'))");
  Execute(std::string(kMigrations[2]) + kMigrations[3] + kMigrations[4]);
  Execute(R"(PRAGMA application_id = 0x64696666; PRAGMA user_version = 5;
    INSERT INTO precision (run, position, value, op, line, sqnr_db, overflowed)
      VALUES (7, 0, '2', 'aten.mm', 4, 60.5, 1))");
  const Json run = Store(path_).Get({Id::Kind::kRun, 7});
  const Json& value = run["precision"][0];
  EXPECT_EQ(Compact({run["loss"], value["sqnr_db"], value["overflowed"], value["underflowed"]}),
            "[null,60.5,true,false]");
}

TEST_F(StoreFile, GivesARunBackAsItWasAdded) {
  Json run = Record();
  Store store(path_);
  store.AddRun(run);
  EXPECT_EQ(nlohmann::json(store.Get({Id::Kind::kRun, 1})), nlohmann::json(run));
  EXPECT_THAT([&] { store.Get({Id::Kind::kRun, 2}); }, FailsWith("there is no run 2"));
}

TEST_F(StoreFile, ItsViewsAnswerTheUsualQuestions) {
  Json run = Record();
  run["git_commit"] = "abc";
  run["ops"][1].update({{"verdict", "agree"}, {"evidence", "observed"}, {"ratio", 0.75}});
  Add(run);
  Add(run);
  EXPECT_EQ(Query("SELECT group_concat(run || ':' || finding, ' ') FROM divergences"), "1:1 2:1");
  EXPECT_EQ(Query("SELECT sum(count) FROM finding_history WHERE finding = 1"), "2");
  EXPECT_EQ(Query("SELECT group_concat(id) FROM latest_runs"), "2");
  EXPECT_EQ(Query("SELECT group_concat(run || ':' || ratio) FROM close_calls"), "2:0.75");
  EXPECT_EQ(Query("SELECT concat_ws(' ', git_commit, runs, failures) FROM commits"), "abc 2 2");
}

TEST_F(StoreFile, PruningKeepsTheNewestAndEveryCase) {
  for (const std::string day : {"01", "02", "03", "04"}) {
    Json run = Record();
    run.update({{"time", "2026-01-" + day}, {"model", day}});
    Add(run);
  }
  Store store(path_);
  Finding reduced = {.ops = 1, .files = {{"case.mlir", "text"}}, .id = 1};
  store.KeepReduced(reduced, 1);
  EXPECT_EQ(store.Prune(3, "2026-01-04")["runs"], 1);
  EXPECT_EQ(store.Prune({}, "2026-01-03")["findings"], 1);
  EXPECT_EQ(Query("SELECT group_concat(DISTINCT run) FROM ops"), "3,4");
  EXPECT_EQ(Query("SELECT group_concat(id) FROM (SELECT id FROM findings ORDER BY id)"), "1,3,4");
  store.Prune({}, "2027-01-01");
  EXPECT_EQ(Add(), 5);
}

TEST_F(StoreFile, AFindingKeepsItsSmallestCase) {
  Store store(path_);
  const int64_t campaign = store.Begin(ToJson(CampaignRecord()));
  for (const int64_t elements : {9, 4, 6}) {
    Finding finding = {.op = "aten.mm",
                       .ops = 1,
                       .elements = elements,
                       .files = {{"case.mlir", std::to_string(elements)}}};
    store.Keep(campaign, finding);
    EXPECT_EQ(finding.id, 1);
    EXPECT_EQ(FileContents(finding.folder + "/case.mlir").text(), elements == 9 ? "9" : "4");
  }
  EXPECT_EQ(Query("SELECT elements || contents FROM findings, case_files"), "44");
}

TEST_F(StoreFile, RefusesANewerStore) {
  Add();
  Execute(Format("PRAGMA user_version = {}", kMigrations.size() + 1));
  ExpectRefusedAndUntouched("from a newer difftest");
}

TEST_F(StoreFile, RefusesSomeoneElsesDatabase) {
  Execute("CREATE TABLE customers (name)");
  ExpectRefusedAndUntouched("not a difftest store");
}

TEST_F(StoreFile, RefusesAFileThatIsNoDatabase) {
  WriteFile(path_, "these are my notes");
  ExpectRefusedAndUntouched("not a database");
}

}  // namespace
}  // namespace difftest::harness
