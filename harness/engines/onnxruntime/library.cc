#include "harness/engines/onnxruntime/library.h"

#include <dlfcn.h>

#include <boost/algorithm/string/predicate.hpp>
#include <cstdlib>
#include <filesystem>
#include <span>

#include "harness/base/process.h"
#include "harness/base/text.h"
#include "harness/engines/exec/python.h"
#include "ir/error.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// That of release 1.17, which has all the functions that are called here.
constexpr uint32_t kApiVersion = 17;
constexpr std::string_view kSuffixOfProviders = "ExecutionProvider";

// The package is not imported, which would take ten times as long.
std::string UsualLibrary() {
  constexpr const char* kFind = R"(
import glob, importlib.util
(folder,) = importlib.util.find_spec("onnxruntime").submodule_search_locations
print([*glob.glob(glob.escape(folder) + "/capi/libonnxruntime.so*"), folder][0], end=""))";
  static const std::string kPath =
      OutputOf({"/bin/sh", "-c", PythonCommand(kFind) + " 2>/dev/null"})
          .value_or("libonnxruntime.so.1");
  return kPath;
}

}  // namespace

OrtLibrary& OrtLibrary::At(const std::string& path) {
  static std::map<std::string, OrtLibrary> libraries;
  const std::string chosen =
      path.empty() ? UsualLibrary() : std::filesystem::absolute(path).string();
  if (!libraries.contains(chosen)) libraries.emplace(chosen, OrtLibrary(chosen));
  return libraries.at(chosen);
}

OrtLibrary::OrtLibrary(const std::string& path) {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  // Its official builds would report each model to Microsoft.
  setenv("ORT_DISABLE_TELEMETRY", "1", /*overwrite=*/0);
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    throw InputError(Format(
        "cannot load ONNX Runtime: {}; `pip install onnxruntime`, or give onnxruntime:library=PATH",
        dlerror()));
  }
  // NOLINTEND(concurrency-mt-unsafe)
  // NOLINTNEXTLINE(*-reinterpret-cast)
  const auto base = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(handle, "OrtGetApiBase"));
  if (base == nullptr) throw InputError(path, "this library is not ONNX Runtime");
  version_ = base()->GetVersionString();
  api_ = base()->GetApi(kApiVersion);
  if (api_ == nullptr) {
    throw InputError(path, Format("this is ONNX Runtime {}, and difftest needs 1.{} or later",
                                  version_, kApiVersion));
  }
}

const OrtEnv* OrtLibrary::Environment() {
  if (environment_ == nullptr)
    Check(api_->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "difftest", &environment_));
  return environment_;
}

void OrtLibrary::Check(OrtStatus* status) const {
  if (status == nullptr) return;
  const std::shared_ptr<OrtStatus> owned(status, api_->ReleaseStatus);
  throw OrtError(api_->GetErrorMessage(status), api_->GetErrorCode(status));
}

std::string OrtLibrary::ProviderCalled(const std::string& name) const {
  char** names = nullptr;
  int count = 0;
  Check(api_->GetAvailableProviders(&names, &count));
  const std::span listed(names, count);
  std::vector<std::string> providers(listed.begin(), listed.end());
  Check(api_->ReleaseAvailableProviders(names, count));
  for (std::string& provider : providers) {
    const std::string stem = provider.substr(0, provider.find(kSuffixOfProviders));
    if (boost::iequals(name, provider) || boost::iequals(name, stem)) return provider;
    provider = stem;
  }
  throw InputError(Format("this ONNX Runtime {} has no provider '{}'; choose from {}", version_,
                          name, Join(providers)));
}

// The oldest providers each have functions of their own.
void OrtLibrary::AppendProvider(const std::string& provider,
                                const std::map<std::string, std::string>& entries,
                                OrtSessionOptions* options) const {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : entries) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  const auto append = [&](auto release, auto create, auto update, auto add) {
    const auto own = Make(release, create);
    Check(update(own.get(), keys.data(), values.data(), keys.size()));
    Check(add(options, own.get()));
  };
  const OrtApi& a = *api_;
  if (provider == "CUDAExecutionProvider") {
    append(a.ReleaseCUDAProviderOptions, a.CreateCUDAProviderOptions, a.UpdateCUDAProviderOptions,
           a.SessionOptionsAppendExecutionProvider_CUDA_V2);
  } else if (provider == "TensorrtExecutionProvider") {
    append(a.ReleaseTensorRTProviderOptions, a.CreateTensorRTProviderOptions,
           a.UpdateTensorRTProviderOptions, a.SessionOptionsAppendExecutionProvider_TensorRT_V2);
  } else if (provider == "DnnlExecutionProvider") {
    append(a.ReleaseDnnlProviderOptions, a.CreateDnnlProviderOptions, a.UpdateDnnlProviderOptions,
           a.SessionOptionsAppendExecutionProvider_Dnnl);
  } else if (provider != "CPUExecutionProvider") {
    Check(a.SessionOptionsAppendExecutionProvider(options, provider.c_str(), keys.data(),
                                                  values.data(), keys.size()));
  }
}

}  // namespace difftest::harness
