// A file that includes this before Highway is also compiled for the targets whose only use to the
// engine is their dot-product instructions. On those, all other files run their AVX3 code.
#pragma once

#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS DIFFTEST_UNUSED_TARGETS
