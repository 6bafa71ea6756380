// Campaigns through the command line, with real worker processes.

#include <SQLiteCpp/SQLiteCpp.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

#include "harness/base/process.h"
#include "harness/cli/cli.h"
#include "harness/engines/faults/fault.h"
#include "harness/runs/campaign/fixed_rules.h"
#include "harness/runs/campaign/shrink_budget.h"
#include "harness/tests/testing.h"

namespace difftest::harness {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using Words = std::vector<std::string>;

class Campaign : public testing::Test {
 protected:
  int Command(const Words& words) {
    std::ostringstream out;
    std::ostringstream err;
    const ExitStatus status =
        RunCommandLine(words, {.out = &out, .err = &err, .executable = DIFFTEST_EXECUTABLE});
    out_ = out.str();
    err_ = err.str();
    return static_cast<int>(status);
  }

  json Fuzz(Words options, int status) {
    options.insert(options.begin(), {"fuzz", "--json", "--threads=2", "--db", store_});
    EXPECT_EQ(Command(options), status) << out_ << err_;
    return json::parse(out_);
  }

  // The real program, since only that may fork.
  int RunCase(const json& finding, const std::string& subject) {
    const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
    const Words words = {
        DIFFTEST_EXECUTABLE, "run", finding["case"], "--subject", subject, "--db", store_,
        "--timeout=1"};
    const int status = Process(words, {{STDOUT_FILENO, nowhere.number()}}).Wait();
    return WEXITSTATUS(status);
  }

  std::string Query(const std::string& sql) const {
    return SQLite::Database(store_, SQLite::OPEN_READONLY, 10'000).execAndGet(sql).getString();
  }

  test::Scratch scratch_;
  std::string store_ = scratch_ / "results.sqlite";
  std::string out_;
  std::string err_;
};

// Only MatMulNBits lets an engine quantize its activations.
constexpr const char* kOnlyForOnnx = "kernel: coded block rows";

TEST_F(Campaign, FindsNothingInOurEngineAndLeavesNothingUnreached) {
  const json result = Fuzz({"--cases=40000"}, 0);
  EXPECT_EQ(result["cases"], 40000);
  EXPECT_EQ(result["findings"], json::array());
  EXPECT_EQ(result["invalid"], 0);
  EXPECT_EQ(result["counts"]["unsupported"], 0);
  EXPECT_LT(result["counts"]["inconclusive"], 2000);
  for (const auto& [name, cases] : result["coverage"].items())
    EXPECT_EQ(cases > 0, name != kOnlyForOnnx) << name;
  EXPECT_EQ(Query("SELECT verdict || cases FROM campaigns"), "agree40000");
}

TEST_F(Campaign, NorAnythingInItsOpsOfOnnx) {
  const json result = Fuzz({"--op=onnx", "--cases=10000"}, 0);
  EXPECT_EQ(result["findings"], json::array());
  EXPECT_EQ(result["invalid"], 0);
  EXPECT_EQ(result["counts"]["unsupported"], 0);
  EXPECT_LT(result["counts"]["inconclusive"], 300);
  EXPECT_GT(result["coverage"][kOnlyForOnnx], 0);
}

TEST_F(Campaign, ABugThatIsFoundOftenIsOneFindingWithASmallCase) {
  const Words options = {"--subject=fault:avg-pool-divisor", "--op=avg_pool2d", "--kind=op",
                         "--cases=300"};
  const json first = Fuzz(options, 1)["findings"].at(0);
  EXPECT_EQ(first["op"], "aten.avg_pool2d");
  EXPECT_EQ(first["attributes"], json({"divisor_override"}));
  EXPECT_EQ(first["ops"], 1);
  EXPECT_EQ(first["elements"], 1);
  EXPECT_GT(first["count"], 20);
  EXPECT_EQ(RunCase(first, "fault:avg-pool-divisor"), 1);
  EXPECT_EQ(RunCase(first, "engine"), 0);

  std::filesystem::remove_all(first["case"].get<std::string>());
  const json again = Fuzz(options, 1)["findings"].at(0);
  EXPECT_EQ(again["id"], first["id"]);
  EXPECT_EQ(again["new"], false);
  EXPECT_EQ(Query("SELECT sum(count) FROM sightings WHERE finding = 1"),
            std::to_string(first["count"].get<int>() + again["count"].get<int>()));
  EXPECT_EQ(RunCase(again, "fault:avg-pool-divisor"), 1);
}

TEST_F(Campaign, ACrashAHangAndABlowUpAreFindingsAndItGoesOn) {
  for (const auto& [fault, op, cause] :
       {std::tuple("sigmoid-reads-past-the-end", "aten.sigmoid", "signal 11"),
        {"amax-waits-for-idle-thread", "aten.amax", "ran for more than"},
        {"max-pool-endless-buffer", "aten.max_pool2d", "took more than 600 MB"}}) {
    const std::string subject = Format("fault:{}", fault);
    const std::string cases = "70";
    const json result =
        Fuzz({"--subject", subject, "--op", op, "--kind=op", "--cases", cases, "--memory=600",
              std::string_view(op).ends_with("amax") ? "--timeout=0.5" : "--timeout=30"},
             1);
    const json& finding = result["findings"].at(0);
    EXPECT_EQ(result["verdict"], "crash");
    EXPECT_EQ(result["cases"].dump(), cases);
    EXPECT_EQ(finding["side"], "subject");
    EXPECT_EQ(finding["op"], op);
    EXPECT_THAT(finding["cause"].get<std::string>(), HasSubstr(cause));
    EXPECT_LE(finding["elements"], 64);
    EXPECT_EQ(RunCase(finding, subject), 1);
    EXPECT_EQ(Query("SELECT verdict FROM runs ORDER BY id DESC"), "crash");
  }
}

TEST_F(Campaign, AnInterruptionKeepsWhatWasFound) {
  const std::jthread user([&] {
    while (!std::filesystem::exists(scratch_ / "results.cases"))
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    kill(getpid(), SIGINT);
  });
  const json result = Fuzz({"--subject=fault:sub-alpha", "--op=aten.sub", "--seconds=1000"}, 1);
  EXPECT_EQ(result["interrupted"], true);
  EXPECT_EQ(Query("SELECT op FROM findings"), "aten.sub.Tensor");
  EXPECT_EQ(Query("SELECT verdict FROM campaigns"), "diverge");
}

TEST_F(Campaign, FindsTheBugThatIsOneStepFromAModel) {
  const std::string model = test::SourcePath("corpus/models/mobilenet_v3.mlir");
  const std::string subject = "--subject=fault:conv-f16-truncating-store";
  EXPECT_EQ(Command({"run", model, subject, "--db", store_}), 0);
  const json result = Fuzz({model, subject, "--cases=3000", "--stop-at-first"}, 1);
  EXPECT_EQ(result["findings"].at(0)["dtype"], "f16");
  EXPECT_EQ(result["kinds"]["mutation"], result["cases"]);
}

TEST_F(Campaign, RefusesWhatItCannotDo) {
  for (const auto& [words, cause] : {std::pair(Words{"--op=conv9d"}, "no op of that name"),
                                     {{"--subject=dump:x"}, "cannot run new cases"},
                                     {{"--subject=fault:nope"}, "no fault 'nope'"},
                                     {{"--kind=tree"}, "op or graph"},
                                     {{"--shape=2x2"}, "are for a model"},
                                     {{"absent.mlir"}, "absent.mlir"}}) {
    Words command = words;
    command.insert(command.begin(), {"fuzz", "--db", store_});
    EXPECT_EQ(Command(command), 2);
    EXPECT_THAT(err_, HasSubstr(cause));
  }
  EXPECT_FALSE(std::filesystem::exists(store_));
}

// `difftest faults` measures them all. This takes the first of each kind.
TEST_F(Campaign, CatchesNamesAndShrinksAFaultOfEveryKind) {
  std::map<std::string, Words> kinds;
  for (const faults::Fault& fault : faults::All()) kinds[fault.kind].push_back(fault.name);
  ASSERT_EQ(kinds.size(), 14);
  Words command = {"faults", "--json", "--seconds=1000", "--threads=2"};
  size_t tried = 0;
  for (int i = 0; const auto& [kind, names] : kinds) {
    EXPECT_GE(names.size(), 5) << kind;
    if (i++ % FullOrSample(1, 7) != 0) continue;
    command.push_back(names[0]);
    ++tried;
  }
  EXPECT_EQ(Command(command), 0) << err_;
  const json rows = json::parse(out_)["faults"];
  EXPECT_EQ(rows.size(), tried);
  for (const json& row : rows) {
    EXPECT_TRUE(row["caught"] && row["located"] && row["small"]) << row;
    // No guess gives the values of the first. The second is said to fail on large inputs, which is
    // true, and not among its labels.
    const std::map<std::string, std::string> others = {{"add-in-place-to-itself", "none"},
                                                       {"layer-norm-one-pass", "wrong"}};
    const auto other = others.find(row["name"]);
    EXPECT_EQ(row["diagnosis"], other == others.end() ? "right" : other->second) << row;
  }
}

TEST(ShrinkBudget, IsSpentByShrinkingAndEarnedBackByCases) {
  const auto at = [](int seconds) { return Clock::time_point(std::chrono::seconds(seconds)); };
  ShrinkBudget budget(at(0));
  budget.StartShrinking(at(10));
  budget.EndCase(at(130));
  EXPECT_FALSE(budget.is_spent());
  budget.StartShrinking(at(130));
  budget.StartShrinking(at(145));  // A new child, after a crash.
  EXPECT_FALSE(budget.is_spent());
  budget.EndCase(at(150));
  EXPECT_TRUE(budget.is_spent());
  budget.EndCase(at(161));
  EXPECT_FALSE(budget.is_spent());
}

TEST(FixedRules, HaveTheirToolsTolerances) {
  const Tensor expected = test::Floats({2}, {100, NAN});
  EXPECT_TRUE(PassesFixedRule(0, test::Floats({2}, {100.0001, NAN}), expected));
  EXPECT_FALSE(PassesFixedRule(0, test::Floats({2}, {100.0002, NAN}), expected));
  EXPECT_TRUE(PassesFixedRule(1, test::Floats({2}, {101, NAN}), expected));
  EXPECT_FALSE(PassesFixedRule(1, test::Floats({2}, {101.01, NAN}), expected));
  EXPECT_FALSE(PassesFixedRule(1, test::Floats({2}, {100, 0}), expected));
}

}  // namespace
}  // namespace difftest::harness
