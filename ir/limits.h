#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

// How much a model may ask for. The defaults are above what real models need, and far below what
// a slip or a damaged file does.
namespace difftest {

enum class Limit : uint8_t { kFile, kPipe, kNesting, kRank, kElements, kTrips, kMemory };

// As `--max NAME=N` has them.
inline constexpr auto kLimitNames = std::to_array<std::string_view>(
    {"file", "pipe", "nesting", "rank", "elements", "trips", "memory"});

// Files, pipes and memory are counted in megabytes. The default for memory is what the machine,
// the control group and `ulimit` leave to this process.
int64_t Max(Limit limit);

// For the whole process, and not while another thread uses the library. Throws InputError for a
// value that the code cannot bear.
void SetMax(Limit limit, int64_t value);

inline size_t MaxBytes(Limit limit) { return static_cast<size_t>(Max(limit)) << 20; }

// "the limit is 200; --max nesting=N raises it".
std::string DescribeLimit(Limit limit);

}  // namespace difftest
