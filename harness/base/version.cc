#include "harness/base/version.h"

namespace difftest::harness {

std::string Version() { return DIFFTEST_VERSION; }

}  // namespace difftest::harness
