#include "harness/judge/profiles.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>

#include "harness/base/text.h"
#include "harness/base/toml.h"
#include "ir/error.h"
#include "ir/files/file.h"

namespace difftest::harness {
namespace {

constexpr int kFormat = 1;
constexpr std::array kFormats = {DType::kF32, DType::kF16, DType::kBF16};
constexpr std::array kInputNames = {"exact", "tf32", "bf16", "f16"};
constexpr std::array kGpuNames = {"none", "volta", "ampere", "ada", "hopper", "blackwell"};

struct Flag {
  std::string_view key;
  std::string_view name;
  bool Profile::* field;
};
constexpr auto kFlags =
    std::to_array<Flag>({{"flush_denormals", "flush-denormals", &Profile::flushes_denormals},
                         {"half_arithmetic", "half-arithmetic", &Profile::computes_in_half},
                         {"half_folding", "half-folding", &Profile::folds_in_half},
                         {"half_steps", "half-steps", &Profile::stores_steps},
                         {"moved_scales", "moved-scales", &Profile::moves_scales},
                         {"integer_bias", "integer-bias", &Profile::rounds_bias},
                         {"excess_precision", "excess-precision", &Profile::keeps_excess_precision},
                         {"tf32_convolutions", "tf32-convolutions", &Profile::tf32_convolutions},
                         {"f16_partial_sums", "f16-partial-sums", &Profile::narrows_f16_parts},
                         {"bf16_partial_sums", "bf16-partial-sums", &Profile::narrows_bf16_parts},
                         {"fast_accumulation", "fast-accumulation", &Profile::accumulates_fast},
                         {"late_zero_points", "late-zero-points", &Profile::defers_zero_points},
                         {"recomputation", "recomputation", &Profile::recomputes},
                         {"ggml_kernels", "ggml-kernels", &Profile::has_ggml_kernels},
                         {"ggml_gpu_kernels", "ggml-gpu-kernels", &Profile::has_ggml_gpu_kernels},
                         {"f16_attention_sums", "f16-attention-sums", &Profile::attends_in_half},
                         {"varying_order", "varying-order", &Profile::varies_order}});
constexpr std::string_view kOff = "no-";

using Edits = std::map<std::string, std::function<void(Profile&)>>;

Edits WithFlagsAndGpus(Edits named) {
  for (const auto& [key, name, field] : kFlags) {
    named[std::string(name)] = [field](Profile& p) { p.*field = true; };
    named[Format("{}{}", kOff, name)] = [field](Profile& p) { p.*field = false; };
  }
  for (size_t i = 1; i < kGpuNames.size(); ++i) {
    named[kGpuNames.at(i)] = [i](Profile& p) {
      p.gpu = static_cast<reference::Gpu>(i);
      p.narrows_f16_parts = p.narrows_bf16_parts = p.varies_order = true;
    };
  }
  return named;
}

const Edits& Named() {
  static const Edits kNamed = WithFlagsAndGpus({
      {"default", [](Profile&) {}},
      {"tf32", [](Profile& p) { p.inputs = Profile::Inputs::kTf32; }},
      {"bf16-inputs", [](Profile& p) { p.inputs = Profile::Inputs::kBF16; }},
      {"f16-inputs", [](Profile& p) { p.inputs = Profile::Inputs::kF16; }},
      {"f32-storage", [](Profile& p) { p.storage = DType::kF32; }},
      {"f16-storage", [](Profile& p) { p.storage = DType::kF16; }},
      {"bf16-storage", [](Profile& p) { p.storage = DType::kBF16; }},
      {"f16-accumulator", [](Profile& p) { p.accumulator = DType::kF16; }},
      {"bf16-accumulator", [](Profile& p) { p.accumulator = DType::kBF16; }},
      {"winograd-2",
       [](Profile& p) {
         p.winograd_tile = 2;
         p.winograd_channels = 1;
       }},
      {"winograd-4",
       [](Profile& p) {
         p.winograd_tile = 4;
         p.winograd_channels = 1;
       }},
      {"iree",
       [](Profile& p) {
         p.flushes_denormals = p.computes_in_half = p.keeps_excess_precision = true;
       }},
      {"onnxruntime",
       [](Profile& p) {
         p.activation_absolute = 2e-7;
         p.folds_in_half = p.moves_scales = p.rounds_bias = p.defers_zero_points = true;
       }},
      {"openvino",
       [](Profile& p) {
         p.storage = DType::kF32;
         p.flushes_denormals = p.keeps_excess_precision = p.recomputes = p.stores_steps = true;
         p.folds_in_half = p.moves_scales = p.rounds_bias = p.defers_zero_points = true;
         p.activation_relative = 1e-5;
         p.activation_absolute = 1e-6;
       }},
      {"fast-activations",
       [](Profile& p) {
         p.activation_relative = 1e-5;
         p.activation_absolute = 1e-6;
       }},
  });
  return kNamed;
}

// With the table's [[tolerance]] entries in front of those of `base`.
Profile WithTolerances(const TomlTable& table, Profile base) {
  std::vector<reference::Tolerance> given;
  for (const TomlTable& entry : table.Tables("tolerance")) {
    entry.AllowOnly({"op", "rtol", "atol", "reason"});
    if (!entry.Has("rtol") && !entry.Has("atol")) entry.Fail("rtol", "or 'atol' is missing");
    given.push_back({entry.RequiredText("op"), entry.Number("rtol", 0, 1).value_or(0),
                     entry.Number("atol", 0, 1e30).value_or(0), entry.RequiredText("reason")});
  }
  for (const reference::Tolerance& old : base.tolerances) {
    if (std::ranges::count(given, old.op, &reference::Tolerance::op) == 0) given.push_back(old);
  }
  base.tolerances = given;
  return base;
}

}  // namespace

Profile ProfileOf(const TomlTable& table, Profile base) {
  if (table.Number("format", 1, 1e9) > kFormat) table.Fail("format", "is that of a newer difftest");
  std::vector<std::string> keys = {"format",
                                   "accumulator",
                                   "inputs",
                                   "storage",
                                   "gpu",
                                   "winograd_tile",
                                   "winograd_channels",
                                   "activation_relative",
                                   "activation_absolute",
                                   "tolerance"};
  for (const auto& [key, name, field] : kFlags) keys.emplace_back(key);
  table.AllowOnly(keys);
  base = WithTolerances(table, base);
  if (const auto choice = table.Choice("accumulator", {"f32", "f16", "bf16"}))
    base.accumulator = kFormats.at(*choice);
  if (const auto choice = table.Choice("storage", {"f32", "f16", "bf16"}))
    base.storage = kFormats.at(*choice);
  if (const auto choice = table.Choice("inputs", {kInputNames.begin(), kInputNames.end()}))
    base.inputs = static_cast<Profile::Inputs>(*choice);
  if (const auto choice = table.Choice("gpu", {kGpuNames.begin(), kGpuNames.end()}))
    base.gpu = static_cast<reference::Gpu>(*choice);
  for (const auto& [key, name, field] : kFlags) base.*field = table.Flag(key).value_or(base.*field);
  const double tile = table.Number("winograd_tile", 0, 4).value_or(base.winograd_tile);
  if (tile != 0 && tile != 2 && tile != 4) table.Fail("winograd_tile", "must be 0, 2 or 4");
  base.winograd_tile = static_cast<int>(tile);
  base.winograd_channels =
      static_cast<int>(table.Number("winograd_channels", 1, 1e6)
                           .value_or(table.Has("winograd_tile") ? 1 : base.winograd_channels));
  base.activation_relative =
      table.Number("activation_relative", 0, 1).value_or(base.activation_relative);
  base.activation_absolute =
      table.Number("activation_absolute", 0, 1).value_or(base.activation_absolute);
  return base;
}

TomlTable ReadGateSettings(const std::filesystem::path& path) {
  if (!Exists(path)) {
    throw InputError(path.string(),
                     "there is no such file; `difftest gate --init` writes a starter, and --config "
                     "names another");
  }
  TomlTable file = TomlTable::Read(path);
  file.RequireFormat(kFormat);
  file.AllowOnly({"format", "subject", "cases", "model", "fuzz", "profile", "tolerance", "known"});
  return file;
}

Profile GateProfileOf(const TomlTable& settings, const Profile& base) {
  return WithTolerances(settings, ProfileOf(settings.Table("profile"), base));
}

Profile ReadProfile(const std::string& names_or_path, Profile base) {
  const auto is_file = [](const std::string& word) {
    std::error_code ignored;
    return !Named().contains(word) && std::filesystem::exists(word, ignored);
  };
  for (const std::string& word :
       is_file(names_or_path) ? std::vector{names_or_path} : Split(names_or_path, ',')) {
    if (is_file(word)) {
      base = ProfileOf(TomlTable::Read(word), base);
    } else if (Named().contains(word)) {
      Named().at(word)(base);
    } else {
      throw InputError(Format("there is no profile or file '{}'; choose from {}{}", word,
                              Join(ProfileNames()), Suggestion(word, ProfileNames())));
    }
  }
  return base;
}

Profile Combined(Profile earlier, const Profile& later) {
  earlier.tolerances.insert(earlier.tolerances.begin(), later.tolerances.begin(),
                            later.tolerances.end());
  Profile both = ProfileOf(TomlTable::Parse(Join(Declarations(later), "\n"), "profile"), earlier);
  if (earlier.winograd_tile > 0) {
    both.winograd_tile = std::max(both.winograd_tile, earlier.winograd_tile);
    both.winograd_channels = std::min(both.winograd_channels, earlier.winograd_channels);
  }
  return both;
}

std::vector<std::string> ProfileNames() {
  std::vector<std::string> names;
  for (const auto& [name, apply] : Named()) {
    if (!name.starts_with(kOff)) names.push_back(name);
  }
  return names;
}

std::vector<std::string> Declarations(const Profile& profile) {
  std::vector<std::string> lines;
  if (profile.gpu != reference::Gpu::kNone)
    lines.push_back("gpu = " + Quoted(kGpuNames.at(static_cast<size_t>(profile.gpu))));
  if (profile.accumulator != DType::kF32)
    lines.push_back("accumulator = " + Quoted(Name(profile.accumulator)));
  if (profile.inputs != Profile::Inputs::kExact)
    lines.push_back("inputs = " + Quoted(kInputNames.at(static_cast<size_t>(profile.inputs))));
  if (profile.storage) lines.push_back("storage = " + Quoted(Name(*profile.storage)));
  for (const auto& [key, name, field] : kFlags) {
    if (profile.*field) lines.push_back(Format("{} = true", key));
  }
  if (profile.winograd_tile > 0)
    lines.push_back(Format("winograd_tile = {}", profile.winograd_tile));
  if (profile.winograd_tile > 0 && profile.winograd_channels > 1)
    lines.push_back(Format("winograd_channels = {}", profile.winograd_channels));
  if (profile.activation_relative > 0)
    lines.push_back(Format("activation_relative = {}", profile.activation_relative));
  if (profile.activation_absolute > 0)
    lines.push_back(Format("activation_absolute = {}", profile.activation_absolute));
  return lines;
}

}  // namespace difftest::harness
