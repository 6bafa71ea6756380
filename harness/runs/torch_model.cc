#include "harness/runs/torch_model.h"

#include <nlohmann/json.hpp>

#include "harness/engines/exec/child.h"
#include "harness/engines/exec/protocol.h"
#include "harness/engines/exec/python.h"
#include "ir/files/file.h"
#include "ir/files/tensor_file.h"
#include "ir/format.h"
#include "ir/read.h"

namespace difftest::harness {
namespace {

constexpr double kMostSeconds = 86400;  // It may have to download the model.

void Convert(Child& python, const std::string& model, const ExportRequest& request,
             const Prompt* prompt) {
  TensorFile inputs;
  Json order = Json::array();
  for (const auto& [name, x] : request.inputs) {
    inputs.tensors[name] = x;
    order.push_back(name);
  }
  WriteSafetensors(python.folder() / "inputs", inputs);
  const Json message = {{"model", model},
                        {"folder", python.folder().string()},
                        {"inputs", (python.folder() / "inputs").string()},
                        {"order", order},
                        {"tokens", request.tokens},
                        {"prompt", prompt != nullptr ? Json(prompt->text) : Json()},
                        {"decodes", prompt != nullptr && prompt->steps > 0},
                        {"dtype", request.dtype ? Name(*request.dtype) : ""}};
  Json reply;
  try {
    python.Ask(Compact(message), kMostSeconds, [&](std::string_view line) {
      return !(reply = protocol::MessageIn(line, "id")).is_null();
    });
  } catch (const std::runtime_error& error) {
    throw InputError(model, Format("it takes Python with PyTorch to read this: {}", error.what()));
  }
  if (reply.contains("error")) throw InputError(model, Text(reply["error"]));
}

}  // namespace

bool IsPretrainedName(std::string_view model) { return model.starts_with("hf:"); }

bool IsTorchModel(std::string_view model) {
  return IsPretrainedName(model) ||
         (model.ends_with(".pt2") && IsPyTorchFile(FileContents(model).text()));
}

Program ReadTorchModel(const std::string& model, const ExportRequest& request, Prompt* prompt) {
  Child python(EmbeddedCommand({"serving", "growing", "torch_adapter", "difftest_export", "fx_mlir",
                                "language_model", "torch_model"}));
  Convert(python, model, request, prompt);
  if (prompt != nullptr) {
    const Json tokenizer = ParseJson(FileContents(python.folder() / "tokens.json").text());
    tokenizer.at("tokens").get_to(prompt->tokens);
    prompt->vocabulary = Texts(tokenizer.at("vocabulary"));
  }
  const FileContents text(python.folder() / "model.mlir");
  Program program = ParseProgram(text.text(), model);
  program.text = text.text();
  // The files stay mapped once their folder has gone.
  const NamedTensors weights = ReadTensorFile(python.folder() / "weights").tensors;
  for (Weight& weight : program.weights) weight.data = weights.at(weight.name());
  program.examples = ReadTensorFile(python.folder() / "examples").tensors;
  return program;
}

}  // namespace difftest::harness
