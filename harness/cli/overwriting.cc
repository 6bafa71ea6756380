#include <algorithm>
#include <array>

#include "harness/cli/command.h"
#include "harness/cli/options.h"
#include "ir/error.h"
#include "ir/files/file.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

namespace fs = std::filesystem;

bool IsSame(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  const fs::path place = fs::weakly_canonical(fs::absolute(a, ignored), ignored);
  return fs::equivalent(a, b, ignored) ||
         (!place.empty() && place == fs::weakly_canonical(fs::absolute(b, ignored), ignored));
}

bool HoldsModelOrData(const fs::path& path) {
  constexpr std::array kExtensions = {".bin",  ".irpa", ".mil",         ".mlir",   ".npy", ".npz",
                                      ".onnx", ".pb",   ".safetensors", ".sqlite", ".toml"};
  return std::ranges::count(kExtensions, path.extension()) > 0;
}

std::vector<fs::path> SourcesOf(const GivenWords& given) {
  std::vector<fs::path> sources(given.operands.begin(), given.operands.end());
  sources.emplace_back(kUsualStore);
  for (const auto& [name, value] : given.options) {
    if (name == "db") sources.emplace_back(value);
    if (const size_t start = StartOfPathToRead(name, value); start != std::string::npos)
      sources.emplace_back(value.substr(start));
  }
  return sources;
}

}  // namespace

void RefuseToOverwrite(const GivenWords& given, const std::vector<fs::path>& files) {
  std::vector<fs::path> sources = SourcesOf(given);
  sources.insert(sources.end(), files.begin(), files.end());
  std::vector<fs::path> written;
  for (const auto& [name, value] : given.options) {
    if (OptionCalled(name).kind != Option::Kind::kFileToWrite) continue;
    const fs::path output = value;
    const bool replaces_data = HoldsModelOrData(output) && Exists(output);
    const auto is_it = [&](const fs::path& path) { return IsSame(output, path); };
    const auto holds_it = [&](const fs::path& folder) {
      return replaces_data && IsSame(fs::absolute(output).parent_path(), folder);
    };
    if (std::ranges::any_of(sources, is_it) || std::ranges::any_of(sources, holds_it) ||
        (name != "save" && HoldsModelOrData(output)))
      throw InputError(value,
                       Format("that is a file to read, and --{} will not overwrite it", name));
    if (name == "save" && HoldsModelOrData(output) && output.extension() != ".safetensors" &&
        output.extension() != ".bin")
      throw InputError(value, "--save writes safetensors; give the file that extension");
    if (std::ranges::any_of(written, is_it))
      throw InputError(value, "two outputs cannot share a file");
    written.push_back(output);
  }
}

}  // namespace difftest::harness
