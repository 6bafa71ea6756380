#include "ir/read.h"

#include <boost/hash2/sha2.hpp>

#include "ir/files/file.h"
#include "ir/mlir/parser.h"
#include "ir/mlir/program_builder.h"

namespace difftest {
namespace {

// Files that people take for a model we can read, and what to tell them.
void RefuseOtherFormats(std::string_view text, const std::string& path) {
  const auto refuse = [&](std::string_view cause) { throw InputError(path, {1, 1}, cause); };
  if (text.starts_with("ML\xEFR")) {
    refuse("this is MLIR bytecode; print it as text with torch-mlir-opt or iree-opt");
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    refuse("this is UTF-16 text; save it as UTF-8");
  }
  if (text.starts_with("program(")) refuse("this is Core ML's MIL; only MLIR text is read");
  if (text.substr(0, 1024).find('\0') != std::string_view::npos) {
    refuse("this is a binary file; only MLIR text is read");
  }
}

std::string Sha256(std::string_view text) {
  boost::hash2::sha2_256 hash;
  hash.update(text.data(), text.size());
  return to_string(hash.result());
}

}  // namespace

Program ReadProgram(const std::filesystem::path& path) {
  return ParseProgram(FileContents(path).text(), path.string());
}

Program ParseProgram(std::string_view text, const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  mlir::Source source(path, text.starts_with(kByteOrderMark) ? text.substr(3) : text);
  RefuseOtherFormats(source.text(), path);
  const mlir::syntax::File file = mlir::Parse(source);
  Program program = mlir::ProgramBuilder(source, file).Build();
  program.sha256 = Sha256(text);
  return program;
}

}  // namespace difftest
