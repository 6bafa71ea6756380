#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "reference/profile.h"

namespace difftest::harness {

using reference::Profile;
class TomlTable;

// Adds to `base` the profiles of these names or TOML files, which commas separate.
// Throws InputError.
Profile ReadProfile(const std::string& names_or_path, Profile base = {});

Profile ProfileOf(const TomlTable& table, Profile base);

// The gate's settings, whose keys have been checked.
TomlTable ReadGateSettings(const std::filesystem::path& path);
// Their profile and their tolerances, on top of `base`.
Profile GateProfileOf(const TomlTable& settings, const Profile& base);

// What both allow. Where both set a key, `later` wins, but for Winograd the wider does.
Profile Combined(Profile earlier, const Profile& later);

std::vector<std::string> ProfileNames();

// A `key = value` line of TOML for each field that is not at its default, tolerances aside.
std::vector<std::string> Declarations(const Profile& profile);

}  // namespace difftest::harness
