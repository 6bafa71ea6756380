#pragma once

#include <onnxruntime/core/session/onnxruntime_c_api.h>

#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace difftest::harness {

class OrtError : public std::runtime_error {
 public:
  OrtError(const std::string& message, OrtErrorCode code)
      : std::runtime_error(message), code_(code) {}

  OrtErrorCode code() const { return code_; }

 private:
  OrtErrorCode code_;
};

// A build of ONNX Runtime that has been loaded, and stays so. A process may have several.
class OrtLibrary {
 public:
  // Without a path it is that of the user's Python package, or else the system's. Throws
  // InputError.
  static OrtLibrary& At(const std::string& path);

  const OrtApi& api() const { return *api_; }
  const std::string& version() const { return version_; }
  // It is made late, since a process that has one must not fork.
  const OrtEnv* Environment();

  // Throws OrtError.
  void Check(OrtStatus* status) const;

  // What `create` gives through its last argument, with the function that frees it.
  template <typename T, typename Create, typename... Arguments>
  std::shared_ptr<T> Make(void (*release)(T*), Create create, Arguments... arguments) const {
    T* made = nullptr;
    Check(create(arguments..., &made));
    return {made, release};
  }

  // The whole name of one that it has, from any case and with or without "ExecutionProvider".
  // Throws InputError.
  std::string ProviderCalled(const std::string& name) const;
  void AppendProvider(const std::string& provider,
                      const std::map<std::string, std::string>& entries,
                      OrtSessionOptions* options) const;

 private:
  explicit OrtLibrary(const std::string& path);

  const OrtApi* api_ = nullptr;
  std::string version_;
  OrtEnv* environment_ = nullptr;
};

}  // namespace difftest::harness
