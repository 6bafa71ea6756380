#include <iomanip>
#include <sstream>

#include "harness/cli/commands.h"
#include "harness/data/retype.h"
#include "harness/subjects/other_names.h"
#include "harness/text.h"
#include "harness/traced_case.h"
#include "ir/files/file.h"
#include "ir/files/tensor_file.h"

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

ExitStatus ExportCommand(const Arguments& arguments, const Console& console) {
  const fs::path folder = arguments.Has("out") ? arguments.Get("out") : "exported";
  const Program program = arguments.ReadModel(arguments.operand());
  if (std::error_code ignored; fs::exists(folder, ignored) && !fs::is_empty(folder))
    throw InputError(folder.string(),
                     "it is not empty, and is left as it is; --out names another folder");
  Data data = Prepare(program, ChooseFunctions(program, arguments.Get("function")), arguments.data);
  const std::optional<Program> narrowed =
      arguments.dtype ? std::optional(Retype(program, *arguments.dtype)) : std::nullopt;
  if (narrowed) data.jobs = Retype(data.jobs, *narrowed);
  Warn(console, data.warnings);
  const std::string table = ValueTable(data);

  std::vector<std::string> judge =
      arguments.Words({"module", "function", "frames", "max", "dtype"});
  judge.insert(judge.begin(), {"run", AsOperand(arguments.operand()), "--subject", "dump:VALUES"});
  if (!arguments.blobs.empty()) judge.insert(judge.end(), {"--weights", arguments.blobs});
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
  const std::string command = HintsOf(arguments, console).Portable(judge);
  json.update({{"values", path}, {"assumed", data.assumed}, {"command", command}});
  text += Format("Wrote {}: the values that can be judged\n", path);
  for (const std::string& assumption : data.assumed) text += Format("  {}\n", assumption);
  text +=
      "\nRun the model on those, and save any of its values by key: as safetensors, npz or a\n"
      "folder of npy. " +
      ToText({{"judge them", command}});
  *console.out << (arguments.json ? Dump(json) : Printable(text));
  return ExitStatus::kAgree;
}

}  // namespace difftest::harness
