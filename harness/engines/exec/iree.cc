#include "harness/engines/exec/iree.h"

#include "harness/base/text.h"

namespace difftest::harness {

std::string IreeCommand(const std::string& flags) {
  // The script is part of the program, so that it is there wherever that is put.
  // Python would import from the working folder first.
  const char* script = "import sys; sys.path[:] = filter(None, sys.path)\n"
#include "embedded/iree_adapter.inc"
      ;
  return R"(exec "${DIFFTEST_PYTHON:-python3}" )" + ShellCommand({"-c", script, flags});
}

}  // namespace difftest::harness
