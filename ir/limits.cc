#include "ir/limits.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "ir/error.h"

namespace difftest {
namespace {

// A container or a scheduler limits the control group of this process, or one above it.
uint64_t MemoryOfControlGroup() {
  uint64_t least = UINT64_MAX;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_unified = line.starts_with("0::");
    if (!is_unified && line.find(":memory:") == std::string::npos) continue;
    for (std::filesystem::path group = line.substr(line.rfind(':') + 1);;
         group = group.parent_path()) {
      std::ifstream file(
          is_unified ? Format("/sys/fs/cgroup{}/memory.max", group.string())
                     : Format("/sys/fs/cgroup/memory{}/memory.limit_in_bytes", group.string()));
      if (uint64_t bytes = 0; file >> bytes) least = std::min(least, bytes);
      if (!group.has_relative_path()) break;
    }
  }
  return least;
}

int64_t MegabytesOfMemory() {
  uint64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  // The libraries alone take much of what `ulimit` allows.
  std::array<uint64_t, 6> pages = {};
  std::ifstream used("/proc/self/statm");
  for (uint64_t& count : pages) used >> count;
  for (const auto& [resource, count] : {std::pair(RLIMIT_AS, pages[0]), {RLIMIT_DATA, pages[5]}}) {
    if (rlimit cap = {}; getrlimit(resource, &cap) == 0)
      bytes = std::min(bytes, cap.rlim_cur - std::min(cap.rlim_cur, count * getpagesize()));
  }
  return static_cast<int64_t>(std::min(bytes, MemoryOfControlGroup()) >> 20);
}

struct Setting {
  int64_t value;
  int64_t ceiling;
  std::string_view unit = {};
};

Setting& SettingOf(Limit limit) {
  constexpr int64_t kPetabyte = int64_t{1} << 30;
  // The ceiling of nesting keeps to a stack of 8 MB, and that of elements keeps the product of a
  // count and a size within 64 bits.
  static std::array<Setting, kLimitNames.size()> settings = {
      {{32768, kPetabyte, " MB"},
       {2048, kPetabyte, " MB"},
       {200, 1000},
       {32, 64},
       {int64_t{1} << 30, int64_t{1} << 32},
       {1'000'000, int64_t{1} << 40},
       {MegabytesOfMemory(), kPetabyte, " MB"}}};
  return settings.at(static_cast<size_t>(limit));
}

std::string_view NameOf(Limit limit) { return kLimitNames.at(static_cast<size_t>(limit)); }

}  // namespace

int64_t Max(Limit limit) { return SettingOf(limit).value; }

void SetMax(Limit limit, int64_t value) {
  Setting& setting = SettingOf(limit);
  if (value < 1 || value > setting.ceiling) {
    throw InputError(Format("the limit '{}' can be from 1 to {}{}", NameOf(limit), setting.ceiling,
                            setting.unit));
  }
  setting.value = value;
}

std::string DescribeLimit(Limit limit) {
  const auto& [value, ceiling, unit] = SettingOf(limit);
  return Format("the limit is {}{}{}", value, unit,
                value == ceiling ? "" : Format("; --max {}=N raises it", NameOf(limit)));
}

}  // namespace difftest
