#include "harness/store/store.h"

#include <SQLiteCpp/SQLiteCpp.h>

#include <limits>
#include <thread>

#include "harness/store/schema.h"
#include "harness/testing.h"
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
    EXPECT_THAT([&] { Store{path_}; }, FailsWith(cause));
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
    return {.model = "m.mlir",
            .model_sha256 = "ab",
            .seed = 7,
            .result = {.verdict = Verdict::kDiverge,
                       .subject = "engine",
                       .ops = {row, OpResult()},
                       .inputs = {{"f", "x", DType::kF32, {2, 3}}}}};
  }

  test::Scratch scratch_;
  std::string path_ = scratch_ / "results.sqlite";
};

TEST_F(StoreFile, KeepsARunAndEachOp) {
  EXPECT_EQ(Store(path_).Add(Record()), 1);
  EXPECT_EQ(Store(path_).Add(Record()), 2);
  EXPECT_EQ(Query("PRAGMA journal_mode"), "wal");
  EXPECT_EQ(Query("PRAGMA user_version"), "2");
  EXPECT_EQ(
      Query(
          "SELECT concat_ws(' ', verdict, model_sha256, seed, shapes ->> '$[0].shape') FROM runs"),
      "diverge ab 7 [2,3]");
  EXPECT_EQ(Query("SELECT concat_ws(' ', line, ratio, worst_index, worst_subject, worst_bound, "
                  "outside, max_error) FROM ops"),
            "12 2.5 [1,2] nan 0.25 1 0.75");
  EXPECT_EQ(Query("SELECT value FROM ops"), Record().result.ops[0].value);
}

TEST_F(StoreFile, ARunIsRecordedWholeOrNotAtAll) {
  Store store(path_);
  Execute(
      "CREATE TRIGGER fail BEFORE INSERT ON ops WHEN new.position = 1 BEGIN SELECT raise(ABORT, "
      "'no room'); END");
  EXPECT_THAT([&] { store.Add(Record()); }, FailsWith("no room"));
  EXPECT_EQ(Query("SELECT (SELECT count(*) FROM runs) + (SELECT count(*) FROM ops)"), "0");
}

TEST_F(StoreFile, WritersThatStartTogetherAllGetIn) {
  std::vector<std::jthread> writers(8);
  for (std::jthread& writer : writers) writer = std::jthread([&] { Store(path_).Add(Record()); });
  writers.clear();
  EXPECT_EQ(Query("SELECT count(*) FROM ops"), "16");
}

TEST_F(StoreFile, MigratesAStoreOfVersion1AndKeepsItsRuns) {
  Execute(kMigrations[0]);
  Execute(
      "PRAGMA application_id = 0x64696666; PRAGMA user_version = 1;"
      "INSERT INTO runs VALUES (7, 'then', 'agree', 'old.mlir', 'ab', 'engine', 0, '[]', 1, NULL, "
      "'[]', NULL, '[]', '[]', '0.1.0', '2.14.1', 'cpu', NULL)");
  EXPECT_EQ(Store(path_).Add(Record()), 8);
  EXPECT_EQ(Query("SELECT model || profile FROM runs WHERE id = 7"), "old.mlir[]");
  EXPECT_EQ(Query("SELECT count(*) FROM findings"), "0");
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
  Store(path_).Add(Record());
  Execute("PRAGMA user_version = 3");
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
