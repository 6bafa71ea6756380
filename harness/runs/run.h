#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "harness/explain/precision/meter.h"
#include "harness/inputs/prepare.h"
#include "harness/judge/judge_job.h"
#include "harness/judge/result.h"
#include "harness/judge/subject.h"
#include "harness/runs/host.h"
#include "harness/runs/torch_model.h"

namespace difftest::harness {

enum class Diagnosing : uint8_t { kWithReruns, kWithoutReruns, kNot };

struct RunOptions {
  std::string function = {};  // Names, with commas between them. Every entry function if empty.
  DataOptions data = {};
  bool measure_drift = false;       // A divergence has it measured anyway.
  std::filesystem::path save = {};  // Where to write the observed values, if anywhere.
  std::optional<DType> dtype = {};  // The precision to run at, if not the model's own.
  std::map<std::string, std::string> carries = {};  // In a clip: from outputs to arguments.
  reference::Profile profile = {};
  StatedValues stated = {};
  Diagnosing diagnosing = Diagnosing::kWithReruns;
  bool* is_diagnosing = nullptr;  // Is set meanwhile, for a supervisor that finds the process dead.
  std::filesystem::path expect = {};  // Known-good outputs.
  PrecisionOptions precision = {};
  std::string against = {};        // The model that it was converted from.
  const Prompt* prompt = nullptr;  // That the model was exported for.
  Host::Tell show_progress = [](const std::string&) {};
};

struct RunResult {
  Verdict verdict = Verdict::kAgree;
  std::optional<double> resolution = {};  // The coarsest of its ops'.
  std::vector<std::string> wanted = {};   // If it is inconclusive: the values to hand over next.
  std::string subject = {};
  std::vector<OpResult> ops = {};
  std::vector<Port> inputs = {};
  std::vector<Port> outputs = {};
  std::vector<Frame> frames = {};
  std::optional<Decoding> decoding = {};
  std::vector<PrecisionLoss> precision = {};
  std::optional<Loss> loss = {};
  std::vector<ExpectedOutput> expected = {};
  std::optional<Conversion> against = {};
  std::vector<std::string> assumed = {};
  std::vector<std::string> warnings = {};
  // By phase: data, subject, judge, diagnosis, drift, precision, conversion.
  std::map<std::string, double> seconds = {};
};

// Judges one model on one subject. Throws InputError if the model or the data is invalid.
RunResult RunModel(const Program& program, Subject& subject, const RunOptions& options);

}  // namespace difftest::harness
