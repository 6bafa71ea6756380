#include <gmock/gmock.h>

#include <csignal>
#include <system_error>

#include "harness/base/process.h"

namespace difftest::harness {
namespace {

TEST(ChildProcess, GivesWhatItPrintsUnlessItFails) {
  EXPECT_EQ(OutputOf({"/bin/sh", "-c", "printf '%s' \"$0\"", "a b; c"}), "a b; c");
  EXPECT_EQ(OutputOf({"/bin/sh", "-c", "echo half; exit 3"}), std::nullopt);
  EXPECT_THROW(OutputOf({"/no/such/program"}), std::system_error);
}

TEST(ChildProcess, SaysHowItEnded) {
  EXPECT_EQ(DescribeExit(Process({"/bin/sh", "-c", "exit 3"}, {}).Wait()),
            "it exited with status 3");
  EXPECT_THAT(DescribeExit(Process({"/bin/sh", "-c", "kill -9 $$"}, {}).Wait()),
              testing::StartsWith("it died of signal 9"));
}

TEST(ChildProcess, SaysSoEvenIfOurParentIgnoredItsChildren) {
  ASSERT_NE(std::signal(SIGCHLD, SIG_IGN), SIG_ERR);
  EXPECT_EQ(DescribeExit(Process({"/bin/sh", "-c", "exit 3"}, {}).Wait()),
            "it exited with status 3");
}

TEST(ChildProcess, TakesAllThatItStartedWithIt) {
  Pipe pipe = Pipe::Open();
  {
    const Process shell({"/bin/sh", "-c", "sleep 600 & echo up >&3; wait"},
                        {{3, pipe.writer.number()}});
    pipe.writer.Close();
    EXPECT_EQ(pipe.reader.Read(), "up\n");
  }
  // The pipe ends only once `sleep` is gone too.
  EXPECT_EQ(pipe.reader.Read(), std::nullopt);
}

}  // namespace
}  // namespace difftest::harness
