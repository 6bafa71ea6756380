#include "harness/runs/bench/contestants.h"

#include <memory>
#include <nlohmann/json.hpp>

#include "harness/base/supervisor.h"
#include "harness/engines/exec/connection.h"
#include "harness/engines/exec/python.h"
#include "harness/engines/llama/adapter.h"
#include "harness/engines/onnxruntime/runtime.h"
#include "harness/inputs/retype.h"

namespace difftest::harness {
namespace {

double MillisecondsOf(const std::function<void()>& run) {
  const auto start = Clock::now();
  run();
  return SecondsSince(start) * 1e3;
}

Timer InThisProcess(std::function<void()> once) {
  return [run = std::move(once)](int runs) {
    std::vector<double> times(runs);
    for (double& time : times) time = MillisecondsOf(run);
    return times;
  };
}

// It runs nothing, and only keeps what an engine that reads ONNX would be given.
class ModelTaker : public OnnxSubject {
 public:
  explicit ModelTaker(const reference::Job& job) : OnnxSubject({}) {
    LoadForOutputs(job, Flatten(job));
  }

  std::string name() const override { return ""; }
  const OnnxModel& model() const { return model_; }

 protected:
  Session Open(OnnxModel model, const std::set<std::string>& /*without_passes*/) override {
    model_ = std::move(model);
    return {};
  }

 private:
  OnnxModel model_;
};

Json Ask(Child& child, const Json& request) {
  constexpr double kMostSeconds = 3600;
  Json reply;
  child.Ask(Compact(request), kMostSeconds, [&](std::string_view line) {
    return !(reply = protocol::MessageIn(line, "id")).is_null();
  });
  if (reply.contains("error")) throw std::runtime_error(Text(reply["error"]));
  return reply;
}

}  // namespace

Timer TimerOfOurs(subject::Engine& engine, const reference::Job& job) {
  engine.Run(job.inputs);
  std::vector<Tensor> going_on = job.inputs;
  for (const auto& [argument, cache] : engine.Caches()) going_on[argument] = {};
  return [&, going_on, decodes = !engine.Caches().empty()](int runs) {
    std::vector<double> times(runs);
    for (int run = 0; double& time : times) {
      if (decodes && run++ % kStepsInARow == 0) engine.Run(job.inputs);
      time = MillisecondsOf([&] { engine.Run(going_on); });
    }
    return times;
  };
}

Timer TimerOfLibTorch(const reference::Job& job) {
  return InThisProcess([libtorch = std::make_shared<reference::Native>(job)] { libtorch->Run(); });
}

Timer TimerOfOnnxRuntime([[maybe_unused]] const reference::Job& job,
                         [[maybe_unused]] const std::string& options,
                         [[maybe_unused]] int threads) {
#ifdef DIFFTEST_ONNXRUNTIME
  return InThisProcess(LoadOnnxRuntime(job, options, threads));
#else
  throw UnsupportedError("this build lacks it");
#endif
}

Timer TimerOfOpenVino(const reference::Job& job, const std::string& options, int threads) {
  const auto child = std::make_shared<Child>(
      EmbeddedCommand({"serving", "openvino_adapter", "openvino_timer"}, options));
  Ask(*child, {{"id", 0}});  // Whether it is installed, before the work of translating.
  Json request = protocol::Request(ModelTaker(job).model(), threads, child->folder());
  request["is_half"] = HasHalfPrecision(*job.program);
  Ask(*child, request);
  return [child](int runs) -> std::vector<double> {
    return Ask(*child, {{"id", 0}, {"runs", runs}}).at("ms");
  };
}

Timer TimerOfLlama(const std::string& gguf, int64_t context, const std::string& options,
                   int threads) {
  if (gguf.empty()) throw InputError("no GGUF file follows that model");
  const LlamaOptions given = LlamaOptions::Of(":" + options);
  const auto adapter = std::make_shared<LlamaAdapter>(given);
  const std::optional<bool>& flash = given.has_flash_attention;
  adapter->Ask({{"load", gguf}, {"repacks", given.repacks}});
  adapter->Ask({{"start", context + kStepsInARow},
                {"batch", context},
                {"threads", threads},
                {"flash", flash ? Json(*flash) : Json()},
                {"is_watched", false}});
  return [=](int runs) -> std::vector<double> {
    return adapter->Ask({{"runs", runs}, {"context", context}, {"in_a_row", kStepsInARow}})
        .at("ms");
  };
}

}  // namespace difftest::harness
