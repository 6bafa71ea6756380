#include "harness/engines/llama/llama_subject.h"

#include <map>

#include "harness/engines/flat_subject.h"
#include "harness/engines/llama/graph_request.h"
#include "harness/judge/profiles.h"
#include "ir/ggml/ops.h"

namespace difftest::harness {
namespace {

// Older kernels do. Each of these values is lost to a sum of 1 in f16, and so all are.
bool AttendsInHalf(LlamaAdapter& adapter) {
  constexpr int64_t kKeys = 256;
  constexpr int64_t kWidth = 64;
  const Tensor values = Tensor::Full(DType::kF16, {kKeys, kWidth}, 0x1p-12);
  for (int64_t i = 0; i < kWidth; ++i) values.Set(i, 1);
  Case c;
  const auto input = [&](const Tensor& x) {
    return c.Add({Variable::Source::kInput, x.dtype(), x.shape(), x});
  };
  Step step = {"ggml.flash_attn_ext",
               {{"q", input(Tensor::Full(DType::kF32, {kWidth}, 0))},
                {"k", input(Tensor::Full(DType::kF16, {kKeys, kWidth}, 0))},
                {"v", input(values)},
                {"mask", kNone},
                {"sinks", kNone}}};
  step.results = {c.Add({.dtype = DType::kF32, .shape = {kWidth}})};
  c.steps.push_back(step);
  return RunGraph(adapter, c, step.results, 1, false).begin()->second.At(0) == 1.0 / kKeys;
}

// One adapter serves all of a process's subjects of that name, and is started again if it fails.
class Backend {
 public:
  // The adapter that answers here is not kept, since this process may yet fork.
  explicit Backend(const std::string& name) : options_(LlamaOptions::Of(name)) {
    LlamaAdapter adapter(options_);
    version_ = adapter.version();
    profile_ = ReadProfile(adapter.is_cpu() ? "ggml-kernels"
                                            : "ggml-kernels,ggml-gpu-kernels,flush-denormals,"
                                              "fast-activations,f16-attention-sums");
    try {
      profile_.attends_in_half = !adapter.is_cpu() || AttendsInHalf(adapter);
    } catch (const std::runtime_error&) {
      profile_.attends_in_half = false;  // A run or a case will show what is wrong.
    }
  }

  const std::string& version() const { return version_; }
  const reference::Profile& profile() const { return profile_; }

  FlatSubject::Values Run(const Case& c, const Refs& results, int threads) {
    if (!adapter_ || !adapter_->is_ours()) adapter_ = std::make_unique<LlamaAdapter>(options_);
    try {
      return RunGraph(*adapter_, c, results, threads, options_.repacks);
    } catch (const UnsupportedError&) {
      throw;
    } catch (const std::exception&) {
      adapter_.reset();
      throw;
    }
  }

 private:
  LlamaOptions options_;
  std::string version_;
  reference::Profile profile_;
  std::unique_ptr<LlamaAdapter> adapter_;
};

class LlamaSubject : public FlatSubject {
 public:
  LlamaSubject(std::string name, Backend& backend, const SubjectSettings& settings)
      : FlatSubject(settings), name_(std::move(name)), backend_(&backend) {}

  std::string name() const override { return name_; }
  std::string version() const override { return backend_->version(); }
  reference::Profile profile() const override { return backend_->profile(); }
  // A GPU's driver compiles each kernel when it is first used.
  double least_timeout() const override { return profile().has_ggml_gpu_kernels ? 120 : 0; }
  bool Supports(std::string_view op_name) const override {
    return ggml::FindForm(op_name) != nullptr;
  }

 protected:
  Loaded Load(const Case& c, const Refs& results,
              const std::set<std::string>& /*without_passes*/) override {
    return [this, &c, results] { return backend_->Run(c, results, settings().threads); };
  }

 private:
  std::string name_;
  Backend* backend_;
};

}  // namespace

std::unique_ptr<Subject> MakeLlamaSubject(const std::string& name,
                                          const SubjectSettings& settings) {
  static std::map<std::string, Backend> backends;
  return std::make_unique<LlamaSubject>(name, backends.try_emplace(name, name).first->second,
                                        settings);
}

}  // namespace difftest::harness
