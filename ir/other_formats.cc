#include "ir/other_formats.h"

#include <array>

#include "ir/error.h"
#include "ir/files/file.h"
#include "ir/files/safetensors.h"
#include "ir/files/tensor_file.h"

namespace difftest {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kUncompiledCoreMl =
    "this Core ML model is not compiled. On a Mac, run `xcrun coremlcompiler compile MODEL .` and "
    "give the .mlmodelc folder that it makes";
constexpr std::string_view kTensorFlow =
    "this is a TensorFlow SavedModel; convert it with `python -m tf2onnx.convert --saved-model "
    "FOLDER --output model.onnx`";
constexpr std::string_view kKeras =
    "this is a Keras model; load it in Python, and call model.export('model.onnx', format='onnx')";
constexpr std::string_view kTensors =
    "this file holds tensors and no program; give the model, and this as --weights or --inputs";

struct Signature {
  size_t offset;
  std::string_view magic;
  std::string_view advice;
};

constexpr auto kSignatures = std::to_array<Signature>({
    {0, "version https://git-lfs",
     "this is only Git LFS's pointer to the model; run `git lfs pull`"},
    {0, "ML\xEFR",
     "this is MLIR bytecode; print it as text with `iree-opt FILE -o model.mlir`, or with "
     "torch-mlir-opt"},
    {4, "TFL3",
     "this is a TFLite model; convert it with `python -m tf2onnx.convert --tflite FILE --output "
     "model.onnx`"},
    {4, "ORTM", "this is in ONNX Runtime's ORT format; give the .onnx file that it was made from"},
    {4, "ET12", "this is an ExecuTorch program; give the .pt2 file that it was made from"},
    {0, "GGUF",
     "this is a GGUF file, which has no program of its own; `run` takes it, with --prompt"},
    {0, "ftrt",
     "this is a TensorRT engine; give the .onnx file that it was built from, and its values as "
     "--subject dump:PATH"},
    {0, "7767517", "this is an ncnn model; give the ONNX or PyTorch model that it was made from"},
    {0, "\x89HDF", kKeras},
    {0, "\x93NUMPY", kTensors},
    {0, "IRPA", kTensors},
    {0, "<!DOCTYPE", "this is a web page; download the file that it links to"},
    {0, "\x1F\x8B\x08", "this is compressed with gzip; unpack it first"},
});

// These formats have no mark of their own, or share one.
constexpr auto kEndings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {".mlmodel", kUncompiledCoreMl},
    {".mlpackage", kUncompiledCoreMl},
    {".keras", kKeras},
    {"saved_model.pb", kTensorFlow},
    {".npz", kTensors},
    {".vmfb", "this is a module that IREE has compiled; give its MLIR, with --subject iree"},
    {".pdmodel", "this is a PaddlePaddle model; convert it with paddle2onnx"},
});

std::string_view AdviceOn(std::string_view bytes, std::string_view path) {
  for (const auto& [offset, magic, advice] : kSignatures) {
    if (bytes.size() > offset && bytes.substr(offset).starts_with(magic)) return advice;
  }
  for (const auto& [ending, advice] : kEndings) {
    if (path.ends_with(ending)) return advice;
  }
  if (IsPyTorchFile(bytes)) {
    return "this file is PyTorch's own; give what torch.export.save writes, with the ending .pt2";
  }
  if (IsSafetensors(bytes)) return kTensors;
  if (bytes.starts_with("PK\x03\x04")) return "this is a zip archive; unpack it first";
  if (bytes.starts_with("<?xml") && bytes.substr(0, 256).find("<net ") != std::string_view::npos)
    return "this is OpenVINO's IR; give the ONNX or PyTorch model that it was converted from";
  if (bytes.starts_with("\x0A") && path.ends_with(".pb")) {
    return "this is a TensorFlow graph; convert it with `python -m tf2onnx.convert --graphdef FILE "
           "--inputs NAMES --outputs NAMES --output model.onnx`";
  }
  return "";
}

}  // namespace

void RefuseOtherFormat(std::string_view bytes, const std::string& path) {
  if (const std::string_view advice = AdviceOn(bytes, path); !advice.empty())
    throw InputError(path, advice);
}

void RefuseFolder(const std::filesystem::path& folder) {
  constexpr auto kMembers = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"Manifest.json", kUncompiledCoreMl},
      {"Data/com.apple.CoreML", kUncompiledCoreMl},
      {"coremldata.bin",
       "this Core ML model has no model.mil; convert it with convert_to=\"mlprogram\""},
      {"saved_model.pb", kTensorFlow},
      {"onnx/model.onnx", "this folder has its ONNX models in onnx/; give one of those"},
      {"config.json", "this is a model of Hugging Face's; give it as hf:FOLDER"},
  });
  for (const auto& [member, advice] : kMembers) {
    if (Exists(folder / member)) throw InputError(folder.string(), advice);
  }
  throw InputError(folder.string(),
                   (folder / "").string().ends_with(".mlpackage/")
                       ? kUncompiledCoreMl
                       : "this folder is no case and no Core ML model; give the model's file"sv);
}

}  // namespace difftest
