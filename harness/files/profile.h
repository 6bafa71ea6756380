#pragma once

#include <string>
#include <vector>

#include "reference/profile.h"

namespace difftest::harness {

using reference::Profile;

// Adds to `base` the profiles of these names or TOML files, which commas separate.
// Throws InputError.
Profile ReadProfile(const std::string& names_or_path, Profile base = {});

// What both allow. Where both set a key, `later` wins, but for Winograd the wider does.
Profile Combined(Profile earlier, const Profile& later);

std::vector<std::string> ProfileNames();

// A `key = value` line of TOML for each field that is not at its default, tolerances aside.
std::vector<std::string> Declarations(const Profile& profile);

}  // namespace difftest::harness
