#include "harness/engines/onnx/runtime.h"

#include <onnxruntime/core/session/onnxruntime_cxx_api.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "harness/base/text.h"
#include "harness/engines/flat_subject.h"
#include "harness/engines/onnx/translate.h"
#include "harness/inputs/case_folder.h"
#include "ir/case/program.h"
#include "ir/files/file.h"
#include "ir/onnx/reader.h"
#include "ir/onnx/tensors.h"
#include "ir/onnx/writer.h"

namespace difftest::harness {
namespace {

// A program of ONNX's ops, for an engine that reads ONNX. It is the user's own file, unless --dtype
// or given weights have changed it. It is so byte for byte, unless more than its outputs are asked
// for, or its external data lies behind links.
struct OwnModel {
  std::string bytes;
  std::string folder;  // Of its external data.
  NamedTensors inputs = {};
  std::map<std::string, size_t> outputs = {};  // By name: the variable that each is.
};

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

// `results` start with OutputsOf(flat). Those inside an If are left out. Throws UnsupportedError.
OwnModel OwnModelOf(const reference::Job& job, const FlatProgram& flat, const Refs& results) {
  const Function& function = *job.function;
  const std::string& path = job.program->path;
  onnx::Located file = IsAsInItsFile(job)
                           ? onnx::WithoutLinks(FileContents(path).text(), path)
                           : onnx::Located{onnx::Write(*job.program, function, job.weights), {}};
  OwnModel model = {std::move(file.bytes), file.folder};
  for (size_t i = 0; const ValueId id : function.body.arguments) {
    const std::string& type = function.values[id].type.text;
    if (type.ends_with("int4") || type.ends_with("float4e2m1"))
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

GraphOptimizationLevel LevelOf(const std::string& name) {
  if (name.empty() || name == "all") return ORT_ENABLE_ALL;
  if (name == "extended") return ORT_ENABLE_EXTENDED;
  if (name == "basic") return ORT_ENABLE_BASIC;
  if (name == "none") return ORT_DISABLE_ALL;
  throw InputError(
      Format("onnxruntime has no level '{}'; choose none, basic, extended or all", name));
}

Ort::Env& Environment() {
  static Ort::Env environment(ORT_LOGGING_LEVEL_FATAL, "difftest");
  return environment;
}

Ort::Value Borrow(const Tensor& x) {
  const Ort::MemoryInfo cpu = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor(cpu, x.data<void>(), x.bytes().size(), x.shape().data(),
                                  x.shape().size(),
                                  static_cast<ONNXTensorElementDataType>(onnx::CodeOf(x.dtype())));
}

Tensor CopyOf(const Ort::Value& value, DType dtype) {
  const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
  const std::optional<onnx::Element> element = onnx::FindElement(type.GetElementType());
  if (!element || element->dtype != dtype)
    throw std::runtime_error("it gave another dtype than the model declares");
  const size_t count = type.GetElementCount();
  const size_t bytes = element->bits > 0 ? (count + 1) / 2 : count * SizeOf(dtype);
  return onnx::Unpacked({static_cast<const char*>(value.GetTensorRawData()), bytes}, *element,
                        type.GetShape());
}

// Its messages hold the path of its own source file, and a C++ signature with its template
// arguments.
std::string Gist(std::string text) {
  text = text.substr(0, text.find('\n'));
  const size_t path = text.find(" /");
  const size_t line = text.find(' ', path + 1);
  if (path == std::string::npos || line == std::string::npos) return text;
  const size_t arguments = text.find(" [with ", line);
  const size_t end =
      arguments == std::string::npos ? text.find(") ", line) : text.find("] ", arguments);
  const size_t name = text.rfind('/', line) + 1;
  return text.substr(0, path + 1) + text.substr(name, line - name) +
         text.substr(end == std::string::npos ? line : end + 1);
}

// A missing kernel is no bug. Anything else that it refuses has passed ONNX's checker.
[[noreturn]] void Rethrow(const Ort::Exception& error, bool is_own_model) {
  constexpr std::string_view kNode = " node with name 'step";
  const std::string message = Gist(error.what());
  const auto says = [&](std::string_view part) { return message.find(part) != std::string::npos; };
  // Our translations keep to what it has. A user's model may be newer, or use a mode that it lacks.
  const bool is_lack =
      is_own_model && (says("Unsupported model IR version") || says("official support") ||
                       says("only support") || says("not supported"));
  if (error.GetOrtErrorCode() != ORT_NOT_IMPLEMENTED && !is_lack)
    throw std::runtime_error("it failed: " + message);
  const size_t node = is_own_model ? std::string::npos : message.find(kNode);
  if (node == std::string::npos) throw UnsupportedError("ONNX Runtime: " + message);
  const size_t type = message.rfind(' ', node - 1) + 1;
  throw UnsupportedStep(
      Format("ONNX Runtime has no {} for these dtypes", message.substr(type, node - type)),
      std::stoul(message.substr(node + kNode.size())));
}

class OnnxRuntime : public FlatSubject {
 public:
  OnnxRuntime(const std::string& options, const SubjectSettings& settings)
      : FlatSubject(settings), name_(options.empty() ? "onnxruntime" : "onnxruntime:" + options) {
    for (bool has_level = false; const std::string& option : Split(options, ',')) {
      const size_t equals = option.find('=');
      if (equals == std::string::npos) {
        level_ = LevelOf(option);
        if (std::exchange(has_level, true))
          throw InputError(Format("onnxruntime takes one level, and '{}' has two", options));
      } else {
        entries_[option.substr(0, equals)] = option.substr(equals + 1);
      }
    }
  }

  std::string name() const override { return name_; }
  std::string version() const override { return Ort::GetVersionString(); }
  bool Supports(std::string_view op_name) const override {
    return onnx::IsOnnxOp(op_name) || to_onnx::CanTranslate(op_name);
  }
  reference::Profile profile() const override { return ReadProfile("onnxruntime"); }

  // It computes f16 in f32, and goes on from that even where it shows the rounded value. Our own
  // translations make it read what it shows, but a user's model is not changed.
  reference::Profile onnx_profile() const override {
    return ReadProfile("onnxruntime,excess-precision");
  }

  // Its kernels differ on either side of opset 19, and ceil mode changed in 22.
  std::vector<int> Opsets() const override {
    return {to_onnx::kOldestOpset, 0, to_onnx::kNewestOpset};
  }

  std::vector<std::string> Passes() const override {
    const std::set<std::string>& disabled = settings().disabled_passes;
    std::vector<std::string> passes = OptimizersOfOnnxRuntime();
    std::erase_if(passes, [&](const std::string& name) { return disabled.contains(name); });
    return level_ == ORT_DISABLE_ALL || disabled.contains("all") ? std::vector<std::string>()
                                                                 : passes;
  }

  std::map<std::string, std::string> FilesFor(const reference::Job& job) const override {
    try {
      const FlatProgram flat = Flatten(job);
      std::vector<std::string> names = flat.keys;
      for (size_t i = 0; i < names.size(); ++i) {
        if (names[i].empty()) names[i] = Format("v{}", i);
      }
      return {{kOnnxFile, Serialize(to_onnx::Translate(flat.c, OutputsOf(flat), names, opset()))}};
    } catch (const UnsupportedError&) {
      return {};
    }
  }

  Loaded LoadForOutputs(const reference::Job& job, const FlatProgram& flat) {
    return LoadWhole(job, flat, OutputsOf(flat), {});
  }

 protected:
  Loaded Load(const Case& c, const Refs& results,
              const std::set<std::string>& without_passes) override {
    const std::vector<std::string> names = NamesOf(c);
    OwnModel model = {Serialize(to_onnx::Translate(c, results, names, opset())), ""};
    for (size_t i = 0; i < names.size(); ++i) {
      if (c.variables[i].source == Variable::Source::kInput)
        model.inputs[names[i]] = c.variables[i].contents;
    }
    for (const Ref ref : results) model.outputs[names[ref.index]] = ref.index;
    return Open(std::move(model), c, without_passes);
  }

  Loaded LoadWhole(const reference::Job& job, const FlatProgram& flat, const Refs& results,
                   const std::set<std::string>& without_passes) override {
    if (!flat.c.is_onnx()) return Load(flat.c, results, without_passes);
    return Open(OwnModelOf(job, flat, results), flat.c, without_passes);
  }

 private:
  Loaded Open(OwnModel model, const Case& c, const std::set<std::string>& without_passes) const {
    const std::string bytes = std::exchange(model.bytes, {});
    // Its arena would keep every result while we copy them, and a model's values are then held
    // twice.
    constexpr int64_t kMostBytesInArena = 1 << 28;
    int64_t result_bytes = 0;
    for (const auto& [name, index] : model.outputs)
      result_bytes += ElementCount(c.variables[index].shape) * SizeOf(c.variables[index].dtype);
    const auto session_with = [&](Ort::SessionOptions options) {
      if (result_bytes > kMostBytesInArena) options.DisableCpuMemArena();
      if (!model.folder.empty())
        options.AddConfigEntry("session.model_external_initializers_file_folder_path",
                               model.folder.c_str());
      return std::make_shared<Ort::Session>(Environment(), bytes.data(), bytes.size(), options);
    };
    try {
      return [session = session_with(OptionsFor(without_passes)), &c, model] {
        return Execute(*session, c, model);
      };
    } catch (const Ort::Exception& error) {
      if (error.GetOrtErrorCode() != ORT_NOT_IMPLEMENTED) Rethrow(error, c.is_onnx());
      try {
        const std::vector<std::string> all = Passes();
        session_with(OptionsFor({all.begin(), all.end()}));
      } catch (const Ort::Exception&) {
        Rethrow(error, c.is_onnx());
      }
      throw std::runtime_error("it failed: its optimizers make a node that it lacks: " +
                               Gist(error.what()));
    }
  }

  int opset() const { return settings().opset > 0 ? settings().opset : to_onnx::kUsualOpset; }

  Ort::SessionOptions OptionsFor(std::set<std::string> without) const {
    const bool is_plain = without.size() >= Passes().size();
    without.insert(settings().disabled_passes.begin(), settings().disabled_passes.end());
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(settings().threads);
    options.SetGraphOptimizationLevel(is_plain ? ORT_DISABLE_ALL : level_);
    for (const auto& [key, value] : entries_) options.AddConfigEntry(key.c_str(), value.c_str());
    if (!is_plain && !without.empty())
      options.AddConfigEntry("optimization.disable_specified_optimizers",
                             NamesOfAllCopies(without).c_str());
    return options;
  }

  static Values Execute(Ort::Session& session, const Case& c, const OwnModel& model) {
    std::vector<const char*> input_names;
    std::vector<Ort::Value> inputs;
    for (const auto& [name, x] : model.inputs) {
      input_names.push_back(name.c_str());
      inputs.push_back(Borrow(x));
    }
    std::vector<const char*> output_names;
    for (const auto& [name, index] : model.outputs) output_names.push_back(name.c_str());
    try {
      std::vector<Ort::Value> outputs =
          session.Run({}, input_names.data(), inputs.data(), inputs.size(), output_names.data(),
                      output_names.size());
      Values values;
      for (size_t i = 0; const auto& [name, index] : model.outputs)
        values[index] = CopyOf(Ort::Value(std::move(outputs[i++])), c.variables[index].dtype);
      return values;
    } catch (const Ort::Exception& error) {
      Rethrow(error, c.is_onnx());
    }
  }

  std::string name_;
  GraphOptimizationLevel level_ = ORT_ENABLE_ALL;
  // Threads that spin would take the cores from the reference.
  std::map<std::string, std::string> entries_ = {{"session.intra_op.allow_spinning", "0"}};
};

}  // namespace

std::unique_ptr<Subject> MakeOnnxRuntimeSubject(const std::string& options,
                                                const SubjectSettings& settings) {
  if (settings.opset != 0 &&
      (settings.opset < to_onnx::kOldestOpset || settings.opset > to_onnx::kNewestOpset)) {
    throw InputError(Format("difftest translates to opsets {} to {}, not {}", to_onnx::kOldestOpset,
                            to_onnx::kNewestOpset, settings.opset));
  }
  SubjectSettings own = settings;
  own.disabled_passes.clear();
  for (const std::string& pass : settings.disabled_passes)
    own.disabled_passes.insert(pass == "all" ? pass : OptimizerCalled(pass));
  return std::make_unique<OnnxRuntime>(options, own);
}

std::function<void()> LoadOnnxRuntime(const reference::Job& job, int threads) {
  const auto flat = std::make_shared<FlatProgram>(Flatten(job));
  // It would dequantize compressed weights in every run, in the hope of an integer kernel.
  const bool has_quantizer = std::ranges::any_of(flat->c.steps, [](const Step& step) {
    return step.op.find(".quantize") != std::string::npos || step.op.ends_with("QuantizeLinear");
  });
  OnnxRuntime runtime(
      Format("session.intra_op.allow_spinning=1,session.disable_quant_qdq={:d}", !has_quantizer),
      {.threads = threads});
  return [flat, loaded = runtime.LoadForOutputs(job, *flat)] { loaded(); };
}

}  // namespace difftest::harness
