#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/base/text.h"
#include "harness/runs/campaign/record.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

namespace fs = std::filesystem;

void AddStamps(const fs::path& path, std::set<std::string>& stamps, int depth = 0) {
  constexpr int kMostDepth = 2;  // That of a Core ML model's blob.
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored)) {
    stamps.insert(Format("{}:{}", fs::file_size(path, ignored),
                         fs::last_write_time(path, ignored).time_since_epoch().count()));
  } else if (depth < kMostDepth) {
    for (const fs::directory_entry& entry : fs::directory_iterator(path, ignored))
      AddStamps(entry, stamps, depth + 1);
  }
}

std::string HostName() {
  std::array<char, 256> name = {};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace

Identity IdentityOf(const CampaignRecord& campaign, const std::string& executable) {
  const std::vector<std::string>& words = campaign.command;
  Json plan = Json::array();
  std::set<std::string> stamps;
  AddStamps(executable, stamps);
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--shard" || words[i] == "--threads") {
      ++i;
      continue;
    }
    plan.push_back(words[i]);
    AddStamps(words[i], stamps);
    // As in `exec:python3 engine.py` and `4xf32=@x.bin`.
    std::string parts = words[i];
    std::ranges::replace_if(
        parts, [](char c) { return std::string_view(":=@'\"").find(c) != std::string_view::npos; },
        ' ');
    for (const std::string& part : Split(parts, ' ')) AddStamps(part, stamps);
  }
  const Json fields = ToJson(campaign);
  for (const char* name :
       {"shards", "git_commit", "difftest_version", "subject_version", "profile", "tolerances"})
    plan.push_back(fields[name]);
  return {Compact(plan), Join({stamps.begin(), stamps.end()}, " ")};
}

std::string ThisProcess() { return Format("{} {}", HostName(), getpid()); }

bool IsRunning(const std::string& process) {
  const std::vector<std::string> parts = Split(process, ' ');
  if (parts.size() != 2 || parts[0] != HostName() || process == ThisProcess()) return false;
  // One that was killed and not yet waited for has no command line.
  return std::ifstream(Format("/proc/{}/cmdline", parts[1])).peek() != EOF;
}

}  // namespace difftest::harness
