#include "harness/engines/onnx/own_model.h"

#include <algorithm>
#include <ranges>

#include "ir/files/file.h"
#include "ir/onnx/reader.h"
#include "ir/onnx/writer.h"

namespace difftest::harness {
namespace {

bool IsAsInItsFile(const reference::Job& job) {
  const Program& program = *job.program;
  const auto is_own = [](const Tensor& given, const Weight& weight) {
    return given.data<void>() == weight.data.data<void>();
  };
  std::error_code ignored;
  return onnx::IsFromFile(program) && program.default_float == DType::kF32 &&
         std::ranges::equal(job.weights, program.weights, is_own) &&
         std::filesystem::exists(program.path, ignored);
}

}  // namespace

OwnModel OwnModelOf(const reference::Job& job, const FlatProgram& flat, const Refs& results) {
  const Function& function = *job.function;
  const std::string& path = job.program->path;
  onnx::Located file = IsAsInItsFile(job)
                           ? onnx::WithoutLinks(FileContents(path).text(), path)
                           : onnx::Located{onnx::Write(*job.program, function, job.weights), {}};
  OwnModel model = {std::move(file.bytes), file.folder};
  for (size_t i = 0; const ValueId id : function.body.arguments) {
    if (function.values[id].type.text.ends_with("int4"))
      throw UnsupportedError("an input of four bits cannot be handed over");
    model.inputs[function.values[id].name] = job.inputs[i++];
  }
  for (size_t i = 0; const ValueId id : function.body.results)
    model.outputs[function.values[id].name] = flat.results.at(i++).index;

  std::map<std::string, size_t> wanted;
  for (const Ref ref : results | std::views::drop(OutputsOf(flat).size()))
    wanted[flat.keys[ref.index]] = ref.index;
  if (wanted.empty()) return model;
  const auto names = wanted | std::views::keys;
  onnx::Exposed exposed = onnx::WithOutputs(model.bytes, {names.begin(), names.end()});
  model.bytes = std::move(exposed.bytes);
  for (const std::string& name : exposed.outputs) {
    if (wanted.contains(name)) model.outputs.emplace(name, wanted.at(name));
  }
  return model;
}

}  // namespace difftest::harness
