#include "ir/read.h"

#include <openssl/sha.h>

#include <array>

#include "ir/files/file.h"
#include "ir/format.h"
#include "ir/mil/blob.h"
#include "ir/mil/parser.h"
#include "ir/mlir/parser.h"
#include "ir/mlir/program_builder.h"
#include "ir/onnx/reader.h"
#include "ir/other_formats.h"
#include "ir/sections.h"

namespace difftest {
namespace {

namespace fs = std::filesystem;

// The file that holds the program of a folder. Only compiled Core ML models have it as text.
fs::path FindText(const fs::path& path) {
  std::error_code ignored;  // Reading the file reports whatever matters.
  const auto has = [&](const char* name) { return fs::exists(path / name, ignored); };
  for (const char* name : {"model.mil", "case.mil", "case.mlir", "case.onnx", "model.onnx"}) {
    if (has(name)) return path / name;
  }
  if (fs::is_directory(path, ignored)) RefuseFolder(path);
  return path;
}

}  // namespace

std::string Sha256(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest = {};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  std::string digits;
  for (const unsigned char byte : digest) digits += Format("{:02x}", byte);
  return digits;
}

Program ReadProgram(const fs::path& path, const fs::path& blobs, std::string_view module) {
  const fs::path file = FindText(path);
  Program program = ParseProgram(FileContents::OfText(file).text(), file.string(), module);
  mil::LoadBlobs(program, blobs);
  return program;
}

InputError ErrorAt(const Program& program, const Op& op, std::string_view cause) {
  const std::string text = Format("{}: {}", op.name, cause);
  return onnx::IsFromFile(program)
             ? InputError(program.path, Format("node {}: {}", op.origin, text))
             : InputError(program.path, op.location, text);
}

Program ParseProgram(std::string_view text, const std::string& path, std::string_view module) {
  RefuseOtherFormat(text, path);
  if (onnx::LooksLikeModel(text, path)) {
    if (!module.empty())
      throw InputError(path, "--module is for text; an ONNX file holds one model");
    Program program = onnx::Read(text, path);
    program.sha256 = Sha256(text);
    return program;
  }
  if (text.substr(0, 1024).find('\0') != std::string_view::npos)
    throw InputError(path, "this is a binary file; only MLIR and MIL text, and ONNX, are read");
  Source source(path, text);
  const Section section = ChooseSection(source, module);
  source.EndAt(section.end);
  const auto parse_mlir = [&] {
    const mlir::syntax::File file = mlir::Parse(source, section.begin);
    return mlir::ProgramBuilder(source, file).Build();
  };
  const std::optional<size_t> mil_start = mil::FindStart(source, section.begin);
  Program program = mil_start ? mil::Parse(source, *mil_start) : parse_mlir();
  program.sha256 = Sha256(text);
  return program;
}

}  // namespace difftest
