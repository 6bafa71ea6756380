#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "harness/engines/flat_subject.h"

namespace difftest::harness {

// What an engine that reads ONNX is asked to run.
struct OnnxModel {
  std::string bytes;
  bool is_translated = false;
  std::filesystem::path path = {};  // The user's file, beside which its external data lies.
  NamedTensors inputs = {};
  std::vector<std::string> outputs = {};  // The first of the graph's, in their order.
  int64_t result_bytes = 0;               // As far as that is known.
};

// An engine that reads ONNX. It gets a program of ONNX's ops as the user's own file, unless --dtype
// or given weights have changed it, and any other program as a translation.
class OnnxSubject : public FlatSubject {
 public:
  // Throws InputError for an opset that there is no translation to.
  explicit OnnxSubject(const SubjectSettings& settings);

  bool Supports(std::string_view op_name) const override;
  std::vector<int> Opsets() const override;
  std::map<std::string, std::string> FilesFor(const reference::Job& job) const override;
  bool Shows(const Program& program, const Function& function, const Op& op) const override;
  NamedTensors StandInsFor(const reference::Job& job, const std::set<std::string>& keys) override;

  // The bytes of an .onnx file. Throws UnsupportedError.
  std::string TranslationOf(const FlatProgram& flat) const;
  Loaded LoadForOutputs(const reference::Job& job, const FlatProgram& flat) {
    return LoadWhole(job, flat, OutputsOf(flat), {});
  }

 protected:
  // Gives the outputs by name.
  using Session = std::function<NamedTensors()>;
  virtual Session Open(OnnxModel model, const std::set<std::string>& without_passes) = 0;

  Loaded Load(const Case& c, const Refs& results,
              const std::set<std::string>& without_passes) override;
  Loaded LoadWhole(const reference::Job& job, const FlatProgram& flat, const Refs& results,
                   const std::set<std::string>& without_passes) override;

 private:
  int opset() const;
};

}  // namespace difftest::harness
