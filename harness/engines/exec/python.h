#pragma once

#include <string>
#include <vector>

namespace difftest::harness {

// The shell command that runs a script in the user's Python.
std::string PythonCommand(const std::string& script,
                          const std::vector<std::string>& arguments = {});

// The same for files of adapters/, by their stems. The last is the script, and imports the others.
std::string EmbeddedCommand(const std::vector<std::string>& modules,
                            const std::string& argument = "");

// The same for the script of adapters/ that serves that engine. Empty if there is none.
std::string AdapterCommand(const std::string& engine, const std::string& options);

}  // namespace difftest::harness
