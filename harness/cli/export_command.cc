#include <iomanip>
#include <set>
#include <sstream>

#include "harness/base/text.h"
#include "harness/cli/command_table.h"
#include "harness/engines/dump_binding.h"
#include "harness/inputs/retype.h"
#include "harness/runs/recipe.h"
#include "ir/files/file.h"
#include "ir/files/tensor_file.h"
#include "ir/format.h"
#include "reference/trace.h"

namespace difftest::harness {
namespace {

namespace fs = std::filesystem;

NamedTensors InputsOf(const Data& data) {
  NamedTensors inputs;
  for (const reference::Job& job : data.jobs) {
    for (size_t i = 0; const ValueId argument : job.function->body.arguments)
      inputs[KeyInFrame(job.function->values[argument].key, job.frame)] = job.inputs[i++];
  }
  return inputs;
}

// Those that the model's own files do not hold.
NamedTensors WeightsOf(const reference::Job& job) {
  NamedTensors weights;
  for (size_t i = 0; i < job.weights.size(); ++i) {
    const Weight& weight = job.program->weights[i];
    if (!weight.data.defined() || weight.data != job.weights[i])
      weights[weight.name()] = job.weights[i];
  }
  return weights;
}

// A name that would break the table is quoted, as in CSV.
std::string Cell(const std::string& text) {
  if (text.find_first_of("\t\r\n\"") == std::string::npos) return text;
  std::ostringstream cell;
  cell << std::quoted(text, '"', '"');
  return cell.str();
}

std::string ValueTable(const Data& data) {
  std::string text = "key\top\tline\tshape\tdtype\tmodule\n";
  for (const reference::Job& job : data.jobs) {
    for (const reference::TracedOp& op : reference::Trace(job)) {
      for (const reference::TracedTensor& y : op.results) {
        if (y.key.empty()) continue;
        text += Format("{}\t{}\t{}\t{}\t{}\t{}\n", Cell(KeyInFrame(y.key, job.frame)), op.name,
                       op.op->location.line, ToString(y.shape), Name(y.dtype),
                       Cell(ModuleOf(*job.program, *op.op)));
      }
    }
  }
  return text;
}

}  // namespace

ExitStatus ExportCommand(Invocation& cli) {
  DataRecipe recipe;
  std::optional<int64_t> frames;
  std::string dtype;
  std::string out = "exported";
  recipe.ListOptions(cli.options());
  cli.options().Add("frames", frames, 1, kMostFrames);
  cli.options().Add("dtype", dtype);
  cli.options().Add("out", out);
  const GivenWords& given = cli.Parse({"json"});

  const fs::path folder = out;
  const Program program = recipe.ReadModel(given.operand());
  if (Exists(folder) && !fs::is_empty(folder))
    throw InputError(folder.string(),
                     "it is not empty, and is left as it is; --out names another folder");
  DataOptions options = recipe.Options();
  options.frames = frames;
  const std::optional<DType> narrow = ParseDType(dtype);
  Data data = Prepare(program, ChooseFunctions(program, recipe.function), options);
  const std::optional<Program> narrowed =
      narrow ? std::optional(Retype(program, *narrow)) : std::nullopt;
  if (narrowed) data.jobs = Retype(data.jobs, *narrowed);
  for (const std::string& warning : data.warnings) cli.Warn(warning);
  const std::string table = ValueTable(data);

  std::vector<std::string> judge = given.AsWords([](const std::string& name) {
    return std::set<std::string>{"module", "function", "frames", "max", "dtype"}.contains(name);
  });
  judge.insert(judge.begin(), {"run", AsOperand(given.operand()), "--subject", "dump:VALUES"});
  if (!recipe.Blobs().empty()) judge.insert(judge.end(), {"--weights", recipe.Blobs()});
  Json json = {{"format", 1}, {"inputs", nullptr}, {"weights", nullptr}};
  std::string text;
  for (const auto& [name, tensors] :
       {std::pair("inputs", InputsOf(data)), {"weights", WeightsOf(data.jobs[0])}}) {
    if (tensors.empty()) continue;
    const std::string path = folder / Format("{}.safetensors", name);
    WriteSafetensors(path, {tensors});
    judge.insert(judge.end(), {Format("--{}", name), path});
    json[name] = path;
    text += Format("Wrote {}: {}\n", path, Count(tensors.size(), "tensor"));
  }
  const std::string path = folder / "values.tsv";
  WriteFile(path, table);
  const std::string command = cli.hints().Portable(judge);
  json.update({{"values", path}, {"assumed", data.assumed}, {"command", command}});
  text += Format("Wrote {}: the values that can be judged\n", path);
  for (const std::string& assumption : data.assumed) text += Format("  {}\n", assumption);
  text +=
      "\nRun the model on those, and save any of its values by key: as safetensors, npz or a\n"
      "folder of npy. " +
      ToText({{"judge them", command}});
  cli.Print(json, Printable(text));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
