#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "harness/explain/precision/closeness.h"
#include "harness/explain/precision/modules.h"
#include "harness/judge/result.h"
#include "harness/judge/subject.h"
#include "reference/narrowing.h"

namespace difftest::harness {

struct PrecisionOptions {
  std::optional<double> min_sqnr_db = {};
  std::filesystem::path float_model = {};
  // Measures a model that is stored narrow, and ranks its ops, though nothing asks for that.
  bool is_thorough = false;
};

// Whether it has half precision or a quantizer.
bool MayLosePrecision(const Program& program);

// Sets the runs of a model at reduced precision beside the same in float: with its halves as f32
// and quantizers that neither round nor clip, or else as the float model that the user names.
class PrecisionMeter {
 public:
  // `original` is the model before any --dtype. Throws InputError for a float model that is bad.
  PrecisionMeter(const Program& original, PrecisionOptions options);

  // `original` is a job of that model.
  reference::Job InFloat(const reference::Job& original);

  // One run: a function, a frame or a sample. LibTorch stands in for values that the subject did
  // not hand over. Gives the outputs in float.
  Outputs Add(const reference::Job& in_float, const reference::Job& narrowed,
              const Observations& observations, const std::vector<Port>& outputs);

  // In the order they ran.
  std::vector<PrecisionLoss> Values() const;
  // Empty if nothing was narrowed. Ranking takes many runs, so ops are ranked only if the least
  // SQNR is missed; or, with `may_rank`, if an option asks about the loss or much is lost.
  std::optional<Loss> Total(bool may_rank) const;

 private:
  struct Row {
    PrecisionLoss loss;
    Closeness closeness = {};
    double clipped = 0;  // The sum over its runs.
    int runs = 0;
  };
  struct Narrowed {
    OpToKeep description;
    std::optional<DType> half = {};
  };
  struct Run {
    reference::Job in_float;
    std::vector<Tensor> standard;  // Its outputs in the float model.
    double noise;
  };

  Row& RowFor(const std::string& key, const std::string& op, int line);
  void AddData(const reference::Job& in_float, const reference::Job& narrowed);
  reference::Job OfFloatModel(const reference::Job& in_float) const;
  std::vector<Tensor> Simulate(const reference::Job& in_float,
                               const std::set<size_t>& narrowed) const;
  std::vector<std::pair<Part, double>> WorstParts() const;
  // `sqnr_db` is that of the subject's worst output.
  std::vector<OpToKeep> Rank(double sqnr_db) const;

  PrecisionOptions options_;
  std::unique_ptr<const Program> widened_;  // Null if the model has no halves.
  std::vector<Tensor> widened_weights_;
  std::unique_ptr<const Program> named_;
  std::vector<Row> rows_;
  std::map<std::string, size_t> places_;  // Of the rows, by key.
  std::vector<std::pair<std::string, Closeness>> outputs_;
  std::map<size_t, Narrowed> narrowed_;  // By the op's number.
  std::vector<Run> runs_;                // But for those of a clip.
  int64_t elements_ = 0;                 // That the last run computed.
};

struct Culprit {
  size_t op;
  double share;  // Of the error of all.
};

// The few of `ops` that do the most harm, the worst first. `harm` runs the model with only the
// given ones narrowed. If there are too many to try alone, each is found by halving, and the search
// stops early after `most_runs`.
std::vector<Culprit> WorstOps(std::span<const size_t> ops,
                              const std::function<double(std::span<const size_t>)>& harm,
                              size_t most_runs);

}  // namespace difftest::harness
