#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace difftest::harness {

// A child that has failed for `cause` is not to blame if our folder could not take its reply of
// about so many bytes. Then this throws HarnessFailure. It removes what there is of the reply.
void RequireRoom(const std::filesystem::path& reply, int64_t bytes, std::string_view cause);

}  // namespace difftest::harness
