#include "harness/engines/exec/python.h"

#include <map>

#include "harness/base/text.h"

namespace difftest::harness {
namespace {

// They are part of the program, so that they are there wherever that is put.
const std::map<std::string, std::string>& Scripts() {
  static const std::map<std::string, std::string> kScripts = {
#include "embedded/adapters.inc"
  };
  return kScripts;
}

}  // namespace

std::string PythonCommand(const std::string& script, const std::vector<std::string>& arguments) {
  // Python would import from the working folder first.
  std::vector<std::string> words = {"-c",
                                    "import sys; sys.path[:] = filter(None, sys.path)\n" + script};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return R"(exec "${DIFFTEST_PYTHON:-python3}" )" + ShellCommand(words);
}

std::string EmbeddedCommand(const std::vector<std::string>& modules, const std::string& argument) {
  constexpr const char* kStart = R"(
while len(sys.argv) > 3:
    module = sys.modules[sys.argv[1]] = type(sys)(sys.argv[1])
    exec(sys.argv[2], vars(module))
    del sys.argv[1:3]
exec(sys.argv.pop(1)))";
  std::vector<std::string> words;
  for (const std::string& name : modules) {
    if (name != modules.back()) words.push_back(name);
    words.push_back(Scripts().at(name));
  }
  words.push_back(argument);
  return PythonCommand(kStart, words);
}

std::string AdapterCommand(const std::string& engine, const std::string& options) {
  const bool compiles = engine == "inductor";
  const std::string script = (compiles ? "torch" : engine) + "_adapter";
  if (!Scripts().contains(script)) return "";
  return EmbeddedCommand({"serving", "growing", script}, compiles ? "compile," + options : options);
}

}  // namespace difftest::harness
