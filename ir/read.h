#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "ir/program.h"

namespace difftest {

// Reads a model, telling its format from its content. It may be a case or compiled Core ML folder.
// MIL's constants come from `blobs` if that is given, and else from beside the model if they are
// there. Of a file with several modules or dumps, `module` says which: by its number, a part of its
// title, or "last". Throws InputError.
Program ReadProgram(const std::filesystem::path& path, const std::filesystem::path& blobs = {},
                    std::string_view module = {});

// The same for text in memory, which reads no blob. `path` stands in messages.
Program ParseProgram(std::string_view text, const std::string& path = "<text>",
                     std::string_view module = {});

// Names the op by its line, or in an ONNX file by its node.
InputError ErrorAt(const Program& program, const Op& op, std::string_view cause);

// In hexadecimal, as Program::sha256 has it.
std::string Sha256(std::string_view text);

}  // namespace difftest
