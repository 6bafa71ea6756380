#include <algorithm>
#include <nlohmann/json.hpp>

#include "fuzz/op_table.h"
#include "harness/engines/exec/connection.h"
#include "harness/engines/live.h"
#include "harness/engines/onnx/onnx_subject.h"
#include "harness/inputs/with_writes.h"
#include "ir/case/program.h"
#include "ir/ggml/ops.h"
#include "ir/onnx/types.h"

namespace difftest::harness {
namespace {

constexpr double kUsualStartSeconds = 60;
constexpr double kLeastStartSeconds = 5;

// What a handshake says of a subject, whichever form its programs take.
template <typename Base>
class ChildSubject : public Base {
 public:
  ChildSubject(std::string name, Connection& connection, const SubjectSettings& settings)
      : Base(settings), name_(std::move(name)), connection_(&connection) {}

  std::string name() const override { return name_; }
  std::string version() const override { return says().version; }
  double least_timeout() const override { return says().timeout; }
  reference::Profile profile() const override { return says().profile; }

  bool Has(DType dtype) const override {
    const auto& dtypes = says().dtypes;
    return dtypes ? dtypes->contains(dtype) : !IsFloat8(dtype);
  }

 protected:
  const protocol::Handshake& says() const { return connection_->handshake(); }
  Connection& connection() const { return *connection_; }
  bool Lists(std::string_view op_name) const {
    const auto& ops = says().ops;
    return !ops || ops->contains(op_name);
  }

 private:
  std::string name_;
  Connection* connection_;
};

[[noreturn]] void RefuseEmptyReply(const NamedTensors& others) {
  throw std::runtime_error(Format("its reply's file has none of the program's results{}",
                                  others.empty() ? "" : ", but has " + others.begin()->first));
}

class ExecSubject : public ChildSubject<FlatSubject> {
 public:
  using ChildSubject::ChildSubject;

  bool Supports(std::string_view op_name) const override {
    const bool is_done_here = (WritesInPlace(op_name) && !says().takes_writes) ||
                              fuzz::RoleOf(op_name) == fuzz::Role::kScalar;
    return !is_done_here && !ggml::IsGgmlOp(op_name) &&
           (op_name.starts_with("mil.") ? says().takes_mil : says().takes_mlir) && Lists(op_name);
  }

  bool takes_single_ops() const override { return says().takes_single_ops; }
  int batch_size() const override { return says().batch_size; }

  void Announce(const reference::Job& job, const FlatProgram& flat, const Refs& results) override {
    if (!KeepsWrites(flat)) return Announce(flat.c, results);
    const auto program = WithWrites(job, flat, results);
    Announce(program.c, program.outputs);
  }

  void EndBatch() override {
    connection().Tell([](const std::filesystem::path&) { return Json{{"batch", "end"}}; });
  }

 protected:
  Loaded Load(const Case& c, const Refs& results,
              const std::set<std::string>& /*without_passes*/) override {
    return [this, &c, results] {
      Values values = Exchange(c, results);
      std::erase_if(values, [&](const auto& entry) { return c.variables[entry.first].is_leaf(); });
      if (values.empty()) RefuseEmptyReply({});
      return values;
    };
  }

  Loaded LoadWhole(const reference::Job& job, const FlatProgram& flat, const Refs& results,
                   const std::set<std::string>& without_passes) override {
    frame_ = job.frame;
    if (says().keeps_weights && !job.program->sha256.empty()) Keep(job.weights);
    if (!KeepsWrites(flat)) return Load(flat.c, results, without_passes);
    return [this, program = WithWrites(job, flat, results)] {
      const Values own = Exchange(program.c, program.outputs);
      Values values;
      for (size_t i = 0; i < program.outputs.size(); ++i) {
        const auto found = own.find(program.outputs[i].index);
        if (found != own.end()) values[program.flat_variables[i]] = found->second;
      }
      return values;
    };
  }

 private:
  bool KeepsWrites(const FlatProgram& flat) const {
    return says().takes_writes && !flat.c.is_mil() && !flat.c.is_onnx();
  }

  void Keep(const std::vector<Tensor>& weights) {
    constexpr int64_t kSmall = 1 << 12;
    static int64_t files = 0;  // Several subjects may share a child.
    for (const Tensor& x : weights) {
      if (x.size() <= kSmall || kept_.contains(x.data<void>())) continue;
      kept_[x.data<void>()] = Format("weight-{}", files++);
      held_.push_back(x);
    }
  }

  Case AsSent(Case c) const {
    c.settings = settings();
    protocol::PassLargeWeights(c);
    return c;
  }

  void Announce(const Case& c, const Refs& results) {
    connection().Tell([&](const std::filesystem::path& folder) {
      Json request = protocol::Request(AsSent(c), results, folder);
      request["batch"] = "add";
      return request;
    });
  }

  Values Exchange(const Case& given, const Refs& results) {
    const Case c = AsSent(given);
    int64_t bytes = 0;
    for (const Ref ref : results) bytes += ElementCount(c[ref].shape) * SizeOf(c[ref].dtype);
    NamedTensors tensors = connection().Exchange(
        [&](const std::filesystem::path& folder) {
          Json request = protocol::Request(c, results, folder, kept_);
          if (frame_) request["frame"] = *frame_;
          return request;
        },
        bytes, c.steps.size());
    Values values;
    const std::vector<std::string> names = NamesOf(c);
    for (size_t i = 0; i < names.size(); ++i) {
      const auto found = tensors.extract(names[i]);
      if (found) values[i] = found.mapped();
    }
    if (values.empty()) RefuseEmptyReply(tensors);
    if (!tensors.empty())
      Warn(Format("the subject gave a value called {}, which the program does not have",
                  tensors.begin()->first));
    return values;
  }

  std::optional<int> frame_;
  protocol::KeptFiles kept_;
  std::vector<Tensor> held_;  // So that no other tensor gets one of those addresses.
};

class OnnxExecSubject : public ChildSubject<OnnxSubject> {
 public:
  using ChildSubject::ChildSubject;

  bool Supports(std::string_view op_name) const override {
    return onnx::IsOnnxOp(op_name) ? Lists(op_name) : OnnxSubject::Supports(op_name);
  }

 protected:
  Session Open(OnnxModel model, const std::set<std::string>& /*without_passes*/) override {
    return [this, model = std::move(model)] {
      NamedTensors tensors = connection().Exchange(
          [&](const std::filesystem::path& folder) {
            return protocol::Request(model, settings().threads, folder);
          },
          model.result_bytes, 0);
      const auto is_given = [&](const std::string& name) { return tensors.contains(name); };
      if (std::ranges::none_of(model.outputs, is_given)) RefuseEmptyReply(tensors);
      return tensors;
    };
  }
};

}  // namespace

std::unique_ptr<Subject> MakeExecSubject(const std::string& name, const std::string& command,
                                         const SubjectSettings& settings,
                                         std::optional<double> timeout) {
  static std::map<std::string, Connection> connections;
  const double start_seconds = std::max(timeout.value_or(kUsualStartSeconds), kLeastStartSeconds);
  Connection& connection =
      connections.try_emplace(command, name, command, start_seconds).first->second;
  if (connection.handshake().takes_onnx)
    return std::make_unique<OnnxExecSubject>(name, connection, settings);
  if (settings.opset > 0)
    throw InputError(Format("--opset is for an engine that reads ONNX, not for {}", name));
  return std::make_unique<ExecSubject>(name, connection, settings);
}

}  // namespace difftest::harness
