#include "harness/engines/onnxruntime/runtime.h"

#include <algorithm>
#include <filesystem>

#include "harness/base/supervisor.h"
#include "harness/base/text.h"
#include "harness/engines/onnx/onnx_subject.h"
#include "harness/engines/onnxruntime/library.h"
#include "harness/judge/profiles.h"
#include "ir/onnx/exposing.h"
#include "ir/onnx/tensors.h"

namespace difftest::harness {
namespace {

GraphOptimizationLevel LevelOf(const std::string& name) {
  if (name.empty() || name == "all") return ORT_ENABLE_ALL;
  if (name == "extended") return ORT_ENABLE_EXTENDED;
  if (name == "basic") return ORT_ENABLE_BASIC;
  if (name == "none") return ORT_DISABLE_ALL;
  throw InputError(
      Format("onnxruntime has no level '{}'; choose none, basic, extended or all", name));
}

using OrtTensor = std::shared_ptr<OrtValue>;

OrtTensor Borrow(const OrtLibrary& ort, const Tensor& x) {
  const OrtApi& api = ort.api();
  const auto cpu = ort.Make(api.ReleaseMemoryInfo, api.CreateCpuMemoryInfo, OrtDeviceAllocator,
                            OrtMemTypeDefault);
  return ort.Make(api.ReleaseValue, api.CreateTensorWithDataAsOrtValue, cpu.get(), x.data<void>(),
                  x.bytes().size(), x.shape().data(), x.shape().size(),
                  static_cast<ONNXTensorElementDataType>(onnx::CodeOf(x.dtype())));
}

// Empty for what a Tensor cannot hold, such as strings or a sequence.
std::optional<Tensor> CopyOf(const OrtLibrary& ort, OrtValue* value) {
  const OrtApi& api = ort.api();
  int is_tensor = 0;
  if (value != nullptr) ort.Check(api.IsTensor(value, &is_tensor));
  if (is_tensor == 0) return std::nullopt;
  const auto type = ort.Make(api.ReleaseTensorTypeAndShapeInfo, api.GetTensorTypeAndShape, value);
  ONNXTensorElementDataType code{};
  size_t rank = 0;
  ort.Check(api.GetTensorElementType(type.get(), &code));
  ort.Check(api.GetDimensionsCount(type.get(), &rank));
  const std::optional<onnx::Element> element = onnx::FindElement(code);
  if (!element) return std::nullopt;
  Shape shape(rank);
  void* data = nullptr;
  ort.Check(api.GetDimensions(type.get(), shape.data(), rank));
  ort.Check(api.GetTensorMutableData(value, &data));
  const size_t count = ElementCount(shape);
  const size_t bytes = element->bits > 0 ? (count + 1) / 2 : count * SizeOf(element->dtype);
  return onnx::Unpacked({static_cast<const char*>(data), bytes}, *element, shape);
}

NamedTensors Execute(const OrtLibrary& ort, OrtSession* session, const OnnxModel& model) {
  std::vector<const char*> input_names;
  std::vector<OrtTensor> borrowed;
  std::vector<const OrtValue*> inputs;
  for (const auto& [name, x] : model.inputs) {
    input_names.push_back(name.c_str());
    inputs.push_back(borrowed.emplace_back(Borrow(ort, x)).get());
  }
  const std::set<std::string> distinct(model.outputs.begin(), model.outputs.end());
  std::vector<const char*> output_names;
  for (const std::string& name : distinct) output_names.push_back(name.c_str());
  std::vector<OrtValue*> outputs(distinct.size());
  ort.Check(ort.api().Run(session, nullptr, input_names.data(), inputs.data(), inputs.size(),
                          output_names.data(), outputs.size(), outputs.data()));
  NamedTensors values;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const OrtTensor owned(outputs[i], ort.api().ReleaseValue);
    if (const std::optional<Tensor> y = CopyOf(ort, outputs[i])) values[output_names[i]] = *y;
  }
  return values;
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
[[noreturn]] void Rethrow(const OrtError& error, bool is_own_model) {
  constexpr std::string_view kNode = " node with name 'step";
  const std::string message = Gist(error.what());
  const auto says = [&](std::string_view part) { return message.find(part) != std::string::npos; };
  // Our translations keep to what it has. A user's model may be newer, or use a mode that it lacks.
  const bool is_lack =
      is_own_model &&
      (says("Unsupported model IR version") || says("official support") || says("only support") ||
       says("not supported") || says("not a registered function/op") || says("cannot have both"));
  if (error.code() != ORT_NOT_IMPLEMENTED && !is_lack)
    throw std::runtime_error("it failed: " + message);
  const size_t node = is_own_model ? std::string::npos : message.find(kNode);
  if (node == std::string::npos) throw UnsupportedError("ONNX Runtime: " + message);
  const size_t type = message.rfind(' ', node - 1) + 1;
  throw UnsupportedStep(
      Format("ONNX Runtime has no {} for these dtypes", message.substr(type, node - type)),
      std::stoul(message.substr(node + kNode.size())));
}

class OnnxRuntime : public OnnxSubject {
 public:
  OnnxRuntime(const std::string& options, const SubjectSettings& settings)
      : OnnxSubject(settings), name_(options.empty() ? "onnxruntime" : "onnxruntime:" + options) {
    constexpr std::string_view kOfProvider = "provider.";
    std::string library;
    for (bool has_level = false; const std::string& option : Split(options, ',')) {
      const size_t equals = option.find('=');
      const std::string key = option.substr(0, equals);
      const std::string value = option.substr(equals + 1);
      if (equals == std::string::npos) {
        level_ = LevelOf(option);
        if (std::exchange(has_level, true))
          throw InputError(Format("onnxruntime takes one level, and '{}' has two", options));
      } else if (key == "library" || key == "provider") {
        (key == "library" ? library : provider_) = value;
      } else if (key.starts_with(kOfProvider)) {
        provider_entries_[key.substr(kOfProvider.size())] = value;
      } else {
        entries_[key] = value;
      }
    }
    ort_ = &OrtLibrary::At(library);
    provider_ = ort_->ProviderCalled(provider_);
  }

  std::string name() const override { return name_; }
  std::string version() const override { return ort_->version(); }

  reference::Profile profile() const override {
    const bool is_on_nvidia = provider_.starts_with("CUDA") || provider_.starts_with("Tensorrt");
    const auto tf32 = provider_entries_.find("use_tf32");
    const bool has_tf32 = is_on_nvidia && (tf32 == provider_entries_.end() || tf32->second != "0");
    return ReadProfile(has_tf32 ? "onnxruntime,tf32" : "onnxruntime");
  }

  // It computes f16 in f32, and goes on from that even where it shows the rounded value. Our own
  // translations make it read what it shows, but a user's model is not changed.
  reference::Profile onnx_profile() const override {
    reference::Profile own = profile();
    own.keeps_excess_precision = true;
    return own;
  }

  std::vector<std::string> Passes() const override {
    const std::set<std::string>& disabled = settings().disabled_passes;
    std::vector<std::string> passes = OptimizersOfOnnxRuntime();
    std::erase_if(passes, [&](const std::string& name) { return disabled.contains(name); });
    return level_ == ORT_DISABLE_ALL || disabled.contains("all") ? std::vector<std::string>()
                                                                 : passes;
  }

 protected:
  Session Open(OnnxModel model, const std::set<std::string>& without_passes) override {
    onnx::Located file = {std::exchange(model.bytes, {}), {}};
    if (!model.path.empty()) file = onnx::WithoutLinks(file.bytes, model.path);
    const auto session_without = [&](const std::set<std::string>& passes) {
      const auto options = OptionsFor(passes, file.folder, model.result_bytes);
      return ort_->Make(ort_->api().ReleaseSession, ort_->api().CreateSessionFromArray,
                        ort_->Environment(), file.bytes.data(), file.bytes.size(), options.get());
    };
    try {
      return [ort = ort_, session = session_without(without_passes), model] {
        try {
          return Execute(*ort, session.get(), model);
        } catch (const OrtError& error) {
          Rethrow(error, !model.is_translated);
        }
      };
    } catch (const OrtError& error) {
      if (error.code() != ORT_NOT_IMPLEMENTED) Rethrow(error, !model.is_translated);
      try {
        const std::vector<std::string> all = Passes();
        session_without({all.begin(), all.end()});
      } catch (const OrtError&) {
        Rethrow(error, !model.is_translated);
      }
      throw std::runtime_error("it failed: its optimizers make a node that it lacks: " +
                               Gist(error.what()));
    }
  }

 private:
  std::shared_ptr<OrtSessionOptions> OptionsFor(std::set<std::string> without,
                                                const std::filesystem::path& folder,
                                                int64_t result_bytes) const {
    const bool is_plain = without.size() >= Passes().size();
    without.insert(settings().disabled_passes.begin(), settings().disabled_passes.end());
    std::map<std::string, std::string> entries = entries_;
    if (!is_plain && !without.empty())
      entries["optimization.disable_specified_optimizers"] = NamesOfAllCopies(without);
    if (!folder.empty()) entries["session.model_external_initializers_file_folder_path"] = folder;

    const OrtApi& api = ort_->api();
    auto options = ort_->Make(api.ReleaseSessionOptions, api.CreateSessionOptions);
    ort_->Check(api.SetIntraOpNumThreads(options.get(), settings().threads));
    ort_->Check(
        api.SetSessionGraphOptimizationLevel(options.get(), is_plain ? ORT_DISABLE_ALL : level_));
    for (const auto& [key, value] : entries)
      ort_->Check(api.AddSessionConfigEntry(options.get(), key.c_str(), value.c_str()));
    // Its arena would keep every result while we copy them, and so hold a model's values twice.
    constexpr int64_t kMostBytesInArena = 1 << 28;
    if (result_bytes > kMostBytesInArena) ort_->Check(api.DisableCpuMemArena(options.get()));
    try {
      ort_->Environment();  // A provider logs to it.
      ort_->AppendProvider(provider_, provider_entries_, options.get());
    } catch (const OrtError& error) {
      throw HarnessFailure{Format("cannot start {}: {}", provider_, Gist(error.what()))};
    }
    return options;
  }

  std::string name_;
  OrtLibrary* ort_ = nullptr;
  std::string provider_ = "CPU";
  std::map<std::string, std::string> provider_entries_;
  GraphOptimizationLevel level_ = ORT_ENABLE_ALL;
  // Threads that spin would take the cores from the reference.
  std::map<std::string, std::string> entries_ = {{"session.intra_op.allow_spinning", "0"}};
};

}  // namespace

std::unique_ptr<Subject> MakeOnnxRuntimeSubject(const std::string& options,
                                                const SubjectSettings& settings) {
  SubjectSettings own = settings;
  own.disabled_passes.clear();
  for (const std::string& pass : settings.disabled_passes)
    own.disabled_passes.insert(pass == "all" ? pass : OptimizerCalled(pass));
  return std::make_unique<OnnxRuntime>(options, own);
}

std::function<void()> LoadOnnxRuntime(const reference::Job& job, const std::string& options,
                                      int threads) {
  const auto flat = std::make_shared<FlatProgram>(Flatten(job));
  // It would dequantize compressed weights in every run, in the hope of an integer kernel.
  const bool has_quantizer = std::ranges::any_of(flat->c.steps, [](const Step& step) {
    return step.op.find(".quantize") != std::string::npos || step.op.ends_with("QuantizeLinear");
  });
  OnnxRuntime runtime(Format("session.intra_op.allow_spinning=1,session.disable_quant_qdq={:d}{}{}",
                             !has_quantizer, options.empty() ? "" : ",", options),
                      {.threads = threads});
  return [flat, loaded = runtime.LoadForOutputs(job, *flat)] { loaded(); };
}

}  // namespace difftest::harness
