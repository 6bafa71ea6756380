#include "harness/results/store/store.h"

#include <SQLiteCpp/SQLiteCpp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <limits>
#include <thread>

#include "harness/base/supervisor.h"
#include "harness/base/text.h"
#include "harness/results/store/schema.h"
#include "harness/runs/campaign/record.h"
#include "harness/runs/record.h"
#include "harness/tests/testing.h"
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

  static RunRecord Record() {
    OpResult row;
    row.verdict = Verdict::kDiverge;
    row.value = "x'); DROP TABLE runs; --";
    row.line = 12;
    row.ratio = 2.5;
    row.worst = {{1, 2}, std::numeric_limits<double>::quiet_NaN(), 0.5, 0.25};
    row.statistics = {.elements = 6, .outside = 1, .max_error = 0.75};
    RunRecord run = {{.verdict = Verdict::kDiverge,
                      .subject = "engine",
                      .ops = {row, OpResult()},
                      .inputs = {{"f", "x", DType::kF32, {2, 3}}}},
                     {.seed = 7}};
    run.model = "m.mlir";
    run.model_sha256 = "ab";
    return run;
  }

  int64_t Add(RunRecord run = Record()) const {
    Store(path_).AddRun(run);
    return run.id.value_or(0);
  }

  test::Scratch scratch_;
  std::string path_ = scratch_ / "results.sqlite";
};

TEST_F(StoreFile, KeepsARunAndEachOp) {
  EXPECT_EQ(Add(), 1);
  EXPECT_EQ(Add(), 2);
  EXPECT_EQ(Query("PRAGMA journal_mode"), "delete");
  EXPECT_EQ(Query("PRAGMA user_version"),
            std::to_string(kFirstSchemaVersion + kSchemaScripts.size() - 1));
  EXPECT_EQ(
      Query(
          "SELECT concat_ws(' ', verdict, model_sha256, seed, shapes ->> '$[0].shape') FROM runs"),
      "diverge ab 7 [2,3]");
  EXPECT_EQ(Query("SELECT concat_ws(' ', line, ratio, worst_index, worst_subject, worst_bound, "
                  "outside, max_error) FROM ops"),
            "12 2.5 [1,2] nan 0.25 1 0.75");
  EXPECT_EQ(Query("SELECT value FROM ops"), Record().ops[0].value);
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
  RunRecord run = Record();
  run.ops.resize(50);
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

TEST_F(StoreFile, MigratesAStoreOfTheFirstVersionAndKeepsItsRuns) {
  Execute(kSchemaScripts[0]);
  Execute(R"(PRAGMA application_id = 0x64696666; PRAGMA user_version = 7;
    INSERT INTO runs (id, time, verdict, model, model_sha256, subject, seed, shapes, threads,
      disabled_passes, assumed, warnings, difftest_version, libtorch_version, cpu)
    VALUES (7, 'then', 'agree', 'old.mlir', 'ab', 'engine', 0, '[]', 1, '[]', '[]', '[]', '', '', ''))");
  EXPECT_EQ(Add(), 8);
  EXPECT_EQ(Store(path_).GetRun(7).model, "old.mlir");
}

TEST_F(StoreFile, ATextThatLooksLikeJsonStaysAText) {
  RunRecord run = Record();
  run.model = run.ops[0].cause = "[1, 2]";
  Add(run);
  Store store(path_);
  EXPECT_EQ(store.GetRun(1).ops[0].cause, "[1, 2]");
  EXPECT_EQ(store.List(Id::Kind::kRun, {})[0]["model"], "[1, 2]");
}

TEST_F(StoreFile, GivesARunBackAsItWasAdded) {
  RunRecord run = Record();
  Store store(path_);
  store.AddRun(run);
  EXPECT_EQ(ToJson(store.GetRun(1)), ToJson(run));
  EXPECT_THAT([&] { store.GetRun(2); }, FailsWith("there is no run 2"));
}

TEST_F(StoreFile, ItsViewsAnswerTheUsualQuestions) {
  RunRecord run = Record();
  run.environment.git_commit = "abc";
  static_cast<Comparison&>(run.ops[1]) = {Verdict::kAgree, Evidence::kObserved, 0.75};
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
    RunRecord run = Record();
    run.environment.time = "2026-01-" + day;
    run.model = day;
    Add(run);
  }
  Store store(path_);
  Finding reduced = {.ops = 1, .files = {{"case.mlir", "text"}}, .id = 1};
  store.KeepReduced(reduced, 1);
  EXPECT_EQ(store.Prune(3, "2026-01-04").runs, 1);
  EXPECT_EQ(store.Prune({}, "2026-01-03").findings, 1);
  EXPECT_EQ(Query("SELECT group_concat(DISTINCT run) FROM ops"), "3,4");
  EXPECT_EQ(Query("SELECT group_concat(id) FROM (SELECT id FROM findings ORDER BY id)"), "1,3,4");
  store.Prune({}, "2027-01-01");
  EXPECT_EQ(Add(), 5);
}

TEST_F(StoreFile, AFindingKeepsItsSmallestCase) {
  Store store(path_);
  const int64_t campaign = store.Begin({});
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
  Execute(Format("PRAGMA user_version = {}", kFirstSchemaVersion + kSchemaScripts.size()));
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
