#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/base/enum_names.h"
#include "ir/tensor.h"

// What judging finds. docs/design/judging.md says what each verdict means.
namespace difftest::harness {

enum class Verdict : uint8_t {
  kAgree,
  kDiverge,
  kReferenceWrong,
  kInconclusive,
  kUnsupported,
  kCrash
};
inline constexpr std::array<std::string_view, 6> kVerdictNames = {
    "agree", "diverge", "reference_wrong", "inconclusive", "unsupported", "crash"};
inline const auto& NamesOfValues(Verdict /*verdict*/) { return kVerdictNames; }

inline bool Passes(Verdict verdict) {
  return verdict == Verdict::kAgree || verdict == Verdict::kReferenceWrong;
}
inline bool Fails(Verdict verdict) {
  return verdict == Verdict::kDiverge || verdict == Verdict::kCrash;
}

// `weak` is that of reruns, which estimate what a bound would derive.
enum class Evidence : uint8_t { kObserved, kRegion, kWeak };
inline constexpr std::array<std::string_view, 3> kEvidenceNames = {"observed", "region", "weak"};
inline const auto& NamesOfValues(Evidence /*evidence*/) { return kEvidenceNames; }

// The element that comes closest to its bound, or goes furthest past it.
struct WorstElement {
  std::vector<int64_t> index;
  double subject = 0;
  double expected = 0;
  double bound = 0;
  double ratio = 0;
};

// Over the elements where subject and oracle are finite.
struct ErrorStatistics {
  int64_t elements = 0;
  int64_t outside = 0;  // Of their bound. This counts the others too.
  double max_error = 0;
  double rms_error = 0;
  double rms_value = 0;
  double gain = 0;        // The share by which the values are too large, as a best fit.
  int64_t unchecked = 0;  // They pass only because any value is right there.
  int64_t wild = 0;       // Of those, the ones that only an overflow or a pole would explain.
  int64_t copied = 0;     // They lie in slices where nothing is rounded, as a cache's old rows do.
};

// What is wrong about an op that fails.
enum class Symptom : uint8_t { kValues, kShape, kDType, kCrash };

inline std::array<std::string_view, 4> NamesOfValues(Symptom /*symptom*/) {
  return {"values", "shape", "dtype", "crash"};
}

// How one observed tensor compares with what was expected.
struct Comparison {
  Verdict verdict = Verdict::kInconclusive;
  std::optional<Evidence> evidence = {};
  std::optional<double> ratio = {};  // The worst element's error over its bound.
  std::string cause = {};
  std::optional<WorstElement> worst = {};
  std::optional<ErrorStatistics> statistics = {};
  Symptom symptom = Symptom::kValues;
  // Unless it fails: the smallest error, relative to the values, that would have shown.
  std::optional<double> resolution = {};
};

// Each side's distance from fp64, relative to the value's size, when all three run freely.
struct Drift {
  double subject = 0;
  double reference = 0;
};

// One thing that diagnosis found. docs/reference/causes.md lists the kinds.
struct Note {
  std::string kind;
  std::string text;
};

struct Diagnosis {
  std::optional<Note> explanation = {};  // It reproduces the subject's wrong values.
  std::vector<Note> patterns = {};       // What the wrong elements have in common.
  std::string pass = {};                 // The subject agrees without it.
};

// Where the errors of a tensor sit, and how large they are.
struct Picture {
  static constexpr int kLeastDecade = -3;
  static constexpr int kMostDecade = 9;

  Shape shape = {};
  std::vector<WorstElement> worst = {};
  std::vector<int64_t> histogram = {};  // Of the ratios, by the power of ten at or above each.
  // A digit is a cell's mean error: 0 if nothing in it is wrong, and 9 for the largest.
  std::vector<size_t> map_axes = {};      // Those of the map's rows and columns.
  std::vector<std::string> map = {};      // By row.
  std::vector<std::string> by_axis = {};  // One strip for each axis.
};

// An op beside one that diverges.
struct Neighbour {
  std::string role;  // "operand", "region" or "reader".
  std::string value;
  std::string op;  // Or "input", or "weight".
  int line = 0;
  std::string type = {};
};

// An op of a region whose error would explain that of the region's result.
struct Suspect {
  std::string value;
  std::string op;
  int line = 0;
  std::string origin = {};
};

// Profiles under which a run that diverges agrees.
struct Trade {
  std::string profile;  // As --profile takes them.
  std::string text;     // What they allow.
};

// All that is known of an op that fails, beyond its verdict.
struct Detail {
  // These three are of the op that the failure is charged to, which in a region may be another.
  std::string op = {};
  std::string dtype = {};
  std::vector<std::string> attributes = {};  // Those that are not at their defaults.

  Diagnosis diagnosis = {};
  std::string source = {};  // Its line in the model.
  std::vector<Neighbour> neighbours = {};
  std::optional<Picture> picture = {};
  std::vector<Suspect> suspects = {};  // None if no op of its region stands out.
  std::string next = {};               // The value of its region to hand over next.
  std::optional<Trade> trade = {};     // If that explains all that fails in its function.
};

// One tensor that an op computes.
struct OpResult : Comparison {
  std::string function = {};
  std::string value = {};
  std::string op = {};
  int line = 0;
  bool is_view = false;
  std::string type = {};    // Of the subject's tensor, if it was observed.
  std::string region = {};  // The observed value that it was judged with, if that is another.
  std::optional<Drift> drift = {};
  std::string tolerance = {};  // The user's reason, if a plain tolerance stood in for the bound.
  std::optional<Detail> detail = {};
  std::string origin = {};  // See Op::origin.
  // In a language model. A row that fails has the first token where it does.
  std::optional<int> layer = {};
  std::optional<int64_t> token = {};
  std::optional<int64_t> finding = {};  // Once it is in the store, if it fails.
};

// How far the two sides are from a known-good output, at their worst elements.
struct ExpectedOutput {
  std::string value = {};
  std::optional<double> subject_error = {};  // Empty if it did not hand that output over.
  double reference_error = 0;
  double tolerance = 0;
  // "subject", "reference", "expected", "all" or "unknown"; empty if all three match.
  std::string off = {};
};

// The op of the row that says whether a model parts from the one that it was converted from.
inline constexpr const char* kConversionRow = "conversion";

// How much of that source was found in the model.
struct Conversion {
  std::string source;
  size_t values = 0;  // The floats that it computes from its inputs, but for tiny ones.
  size_t paired = 0;
};

// What running at a lower precision does to one value.
struct PrecisionLoss {
  std::string value;
  std::string op;  // Or "weight", or "input".
  int line = 0;
  std::optional<double> sqnr_db = {};  // Empty if it lost nothing, or all.
  bool overflowed = false;             // It is infinite or NaN where the original is not.
  std::optional<double> cosine = {};
  bool underflowed = false;            // Elements that hold 1% of its energy have become 0.
  std::optional<double> clipped = {};  // Of a quantizer's result: the share of its elements.
};

// An op whose precision matters.
struct OpToKeep {
  std::string value;
  std::string op;
  int line = 0;
  std::string origin = {};
  double share = 0;         // Of the outputs' error.
  double sqnr_db = 0;       // Of the worst output, with this op and those before it in float.
  std::string module = {};  // If set, all its ops are meant, and the rest is of the first of them.
  int64_t ops = 1;
};

// What a run at reduced precision loses in all. An SQNR is infinite if nothing is lost.
struct Loss {
  struct Output {
    std::string value;
    double sqnr_db = 0;
    double cosine = 0;
  };

  std::string against = {};  // The float model's path. Empty for the model itself, in float.
  size_t samples = 1;
  bool is_made_up = false;
  std::optional<double> min_sqnr_db = {};
  bool is_missed = false;
  std::vector<Output> outputs = {};
  std::vector<OpToKeep> keep_in_float = {};
};

// One frame of a clip, with the output that has drifted furthest.
struct Frame {
  int index = 0;
  std::string function;
  Verdict verdict = Verdict::kAgree;
  std::string output = {};
  std::optional<Drift> drift = {};
};

// A token that the subject chose, where other logits for the same tokens have another.
struct Flip {
  int64_t token = 0;  // Its position.
  std::string chosen = {};
  std::string rival = {};  // Whose logits those are.
  std::string other = {};
  double margin = 0;       // By which they prefer it.
  std::string cause = {};  // "rounding" or "quantizing". Empty if neither is known to explain it.
};

// A language model's run, by layer and by token.
struct Decoding {
  struct Token {
    int64_t id = 0;
    std::string text = {};
  };
  struct Cell {
    std::optional<Verdict> verdict = {};  // The worst of its ops'.
    std::optional<double> ratio = {};
  };
  struct Layer {
    std::string name = {};  // Its number, or "input" or "output".
    std::vector<Cell> cells = {};
  };

  std::vector<Token> tokens = {};
  int64_t prompt_tokens = 0;
  int64_t tokens_per_cell = 1;
  std::vector<Layer> layers = {};
  std::vector<Flip> flips = {};
  std::optional<double> sqnr_db = {};  // Of the logits against the source's, if they do not part.
};

// A tensor that goes into or comes out of a function.
struct Port {
  std::string function;
  std::string value;
  DType dtype = DType::kF32;
  Shape shape;
};

}  // namespace difftest::harness
