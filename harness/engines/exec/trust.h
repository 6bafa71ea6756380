#pragma once

#include <string>

// A store may come from anywhere, and a subject's name in it may be a command. Only one that this
// user has given before is run on a store's word.
namespace difftest::harness {

// Notes that the user gave this subject. It does nothing where there is no home to write to.
void Trust(const std::string& subject);

// Throws InputError if the subject starts a command that the user has not given.
void CheckTrusted(const std::string& subject);

}  // namespace difftest::harness
