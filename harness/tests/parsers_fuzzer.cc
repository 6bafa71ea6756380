// libFuzzer's entry into each parser that we wrote; the variable PARSER says which. Any bytes have
// to give a result or a refusal. See ci/fuzz-parsers.

#include <cstdlib>
#include <map>

#include "harness/inputs/names.h"
#include "ir/files/file.h"
#include "ir/files/npz.h"
#include "ir/files/spelled_input.h"
#include "ir/files/tensor_file.h"
#include "ir/limits.h"
#include "ir/mil/printer.h"
#include "ir/mlir/printer.h"
#include "ir/read.h"

namespace difftest::harness {
namespace {

// In the working folder, which is the parser's own.
std::string FileOf(std::string_view bytes, const std::string& name = "file") {
  WriteFile(name, bytes);
  return name;
}

// So that the sanitizer sees a tensor that reaches past its memory.
void Touch(const Tensor& x) {
  if (x.defined() && x.size() > 0) x.Set(x.size() - 1, x.At(0) < x.At(x.size() - 1) ? 1 : 0);
}

void ReadTensorsOf(std::string_view bytes) {
  for (const auto& [name, x] : ReadTensors(FileOf(bytes)).tensors) Touch(x);
}

// The printers get what no generator would make, too.
void ReadText(std::string_view text) {
  const Program program = ParseProgram(text);
  if (program.header != "onnx") program.header.empty() ? mlir::Print(program) : mil::Print(program);
}

void ReadOnnx(std::string_view bytes) {
  for (const Weight& weight : ParseProgram(bytes, "model.onnx").weights) Touch(weight.data);
}

void ReadBlob(std::string_view bytes) {
  FileOf(bytes, "weights/weight.bin");
  for (const std::string_view type :
       {"tensor<fp16, [4, 2]>", "tensor<uint3, [5]>", "tensor<int4, [5]>"}) {
    const std::string model =
        Format(R"(program(1.3) {{ func main<ios18>() {{ {0} w = const()[val = {0}(BLOBFILE(path = )"
               R"(string("@model_path/weights/weight.bin"), offset = uint64(64)))]; }} -> (w); }})",
               type);
    try {
      return Touch(ReadProgram(FileOf(model)).weights.at(0).data);
    } catch (const InputError&) {
      continue;
    }
  }
}

// The checksums of an npz would keep its members from being mutated, so an npy goes alone too.
void ReadNumpy(std::string_view bytes) {
  if (!IsZip(bytes)) return Touch(ParseNpy(bytes));
  for (const auto& [name, x] : ParseNpz(bytes).tensors) Touch(x);
}

void ReadNames(std::string_view bytes) {
  std::vector<std::string> warnings;
  Renamed({{"a", {}}, {"b@1", {}}, {"%c", {}}}, FileOf(bytes), warnings);
}

void ReadInput(std::string_view text) {
  if (text.find('@') != std::string_view::npos) return;  // It would name a file.
  Touch(ReadSpelledInput(std::string(text), {static_cast<Type::Kind>(text.size() % 4)}));
}

using Parser = void (*)(std::string_view);

Parser ChosenParser() {
  const std::map<std::string, Parser> parsers = {
      {"mlir", ReadText},      {"mil", ReadText},    {"blob", ReadBlob},
      {"onnx", ReadOnnx},      {"numpy", ReadNumpy}, {"safetensors", ReadTensorsOf},
      {"irpa", ReadTensorsOf}, {"names", ReadNames}, {"input", ReadInput}};
  // Large tensors only make a try slow.
  SetMax(Limit::kElements, 1 << 16);
  const char* name = std::getenv("PARSER");  // NOLINT(concurrency-mt-unsafe): there is one thread.
  return parsers.at(name == nullptr ? "mlir" : name);
}

}  // namespace
}  // namespace difftest::harness

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto kParser = difftest::harness::ChosenParser();
  try {
    kParser({reinterpret_cast<const char*>(data), size});
  } catch (const difftest::InputError&) {
    return 0;
  } catch (const difftest::UnsupportedError&) {
    return 0;
  }
  return 0;
}
