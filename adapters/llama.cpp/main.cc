// Runs llama.cpp for difftest, and shows it what each node read and wrote. It judges nothing.

#include <strings.h>

#include "graph.h"
#include "model.h"

namespace difftest::llama {
namespace {

// harness/engines/llama/adapter.cc has the same.
constexpr int kProtocol = 1;

// By its own name, such as Vulkan1; or the first of a backend.
ggml_backend_dev_t FindDevice(const std::string& name) {
  std::string known;
  for (size_t i = 0; i < ggml_backend_dev_count(); ++i) {
    ggml_backend_dev_t device = ggml_backend_dev_get(i);
    const char* backend = ggml_backend_reg_name(ggml_backend_dev_backend_reg(device));
    if (ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_ACCEL) continue;
    if (strcasecmp(name.c_str(), ggml_backend_dev_name(device)) == 0 ||
        strcasecmp(name.c_str(), backend) == 0)
      return device;
    known.append(known.empty() ? "" : ", ") += ggml_backend_dev_name(device);
  }
  Fail("this llama.cpp has no device '" + name + "', but only " + known);
}

class Adapter {
 public:
  Json Answer(const Json& request) {
    LoggedErrors().clear();
    if (request.contains("protocol")) return Greet(request);
    if (request.contains("graph")) {
      if (!backend_) backend_.reset(ggml_backend_dev_init(device_, nullptr));
      return Graph(request, backend_.get(), folder_).Run();
    }
    if (request.contains("load")) return model_.emplace(request, device_, folder_).Describe();
    if (!model_) Fail("no model is loaded");
    if (request.contains("tokenize")) return {{"tokens", model_->Tokenize(request["tokenize"])}};
    if (request.contains("token")) return {{"text", model_->TextOfToken(request["token"])}};
    if (request.contains("decode")) return model_->Decode(request);
    if (request.contains("runs")) return model_->Time(request);
    model_->Start(request);
    return Json::object();
  }

 private:
  Json Greet(const Json& request) {
    if (request["protocol"] != kProtocol) Fail("it is the adapter of another difftest");
    folder_ = request.at("folder").get<std::string>();
    ggml_backend_load_all();
    llama_backend_init();
    device_ = FindDevice(request.at("device"));
    return {{"version", std::string("ggml ") + ggml_version()},
            {"device", ggml_backend_dev_name(device_)},
            {"is_cpu", ggml_backend_dev_type(device_) == GGML_BACKEND_DEVICE_TYPE_CPU}};
  }

  std::filesystem::path folder_;
  ggml_backend_dev_t device_ = nullptr;
  ggml_backend_ptr backend_;
  std::optional<Model> model_;
};

}  // namespace
}  // namespace difftest::llama

int main() {  // NOLINT(bugprone-exception-escape): it can tell no one that its pipes have broken.
  using difftest::llama::Send;
  llama_log_set(difftest::llama::Log, nullptr);
  difftest::llama::Adapter adapter;
  while (true) {
    try {
      Send(adapter.Answer(difftest::llama::Receive()));
    } catch (const std::ios::failure& error) {
      Send({{"shortage", error.what()}});
    } catch (const std::exception& error) {
      Send({{"error", error.what()}});
    }
  }
}
