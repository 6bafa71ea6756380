#pragma once

// Agreement with LibTorch as an assertion of GoogleTest.

#include <gtest/gtest.h>
#include <sys/wait.h>

#include "difftest/main.h"

namespace difftest::plugin {

//   EXPECT_TRUE(Agrees(engine, {"fuzz", "--cases", "2000"}));
//   EXPECT_TRUE(Agrees(engine, {"run", "model.mlir"}));
//
// It holds if that command of difftest exits with 0, and its message is what the command printed.
// As in a death test, the engine runs in another process, which starts this test again and comes
// as far as this call. So a crash is a finding, and the commands that are printed can be pasted.
inline testing::AssertionResult Agrees(Engine& engine, const std::vector<std::string>& arguments) {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  // A test may have several, each with another engine.
  const std::string call = std::to_string(test.result()->test_property_count());
  testing::Test::RecordProperty("difftest_" + call, arguments.empty() ? "" : arguments[0]);
  if (const char* wanted = detail::Variable("DIFFTEST_SERVE")) {
    if (call != wanted) return testing::AssertionSuccess();
    Serve(engine);
    std::_Exit(0);
  }

  const std::string filter =
      std::string("--gtest_filter=") + test.test_suite_name() + "." + test.name();
  // A shard of its own would leave the test out.
  std::string command =
      "unset GTEST_TOTAL_SHARDS GTEST_SHARD_INDEX; " + detail::ShellWord(detail::Harness());
  for (const std::string& word : arguments) command += " " + detail::ShellWord(word);
  command +=
      " --subject " + detail::ShellWord("exec:DIFFTEST_SERVE=" + call + " " + detail::OwnPath() +
                                        " " + detail::ShellWord(filter) + " --gtest_brief=1");
  // NOLINTNEXTLINE(cert-env33-c, bugprone-command-processor): every word is quoted.
  std::FILE* pipe = popen((command + " 2>&1").c_str(), "r");
  if (pipe == nullptr) return testing::AssertionFailure() << "cannot start " << command;
  std::string printed;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) printed += static_cast<char>(c);
  return testing::AssertionResult(pclose(pipe) == 0) << "\n" << printed;
}

}  // namespace difftest::plugin
