#include "harness/explain/causes/diagnose.h"

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <utility>

#include "fuzz/op_table.h"
#include "harness/base/supervisor.h"
#include "harness/base/text.h"
#include "harness/engines/exposure.h"
#include "harness/explain/causes/explain.h"
#include "harness/explain/causes/passes.h"
#include "harness/explain/causes/suspects.h"
#include "harness/explain/regions/explain_region.h"
#include "harness/explain/trades/trades.h"
#include "ir/files/file.h"
#include "ir/format.h"
#include "ir/onnx/reader.h"

namespace difftest::harness {
namespace {

constexpr size_t kMostNeighbours = 12;  // In each role.

// Once so many have been made, a row gets only the guess that explained the last of its op.
constexpr int kMostSearchesOfAnOp = 3;
constexpr int kMostSearches = 12;
constexpr int kMostRegionSearches = 3;
constexpr int64_t kMostSearchedElements = 4'000'000;
// Each guess computes the op again, so a search over a larger result would take minutes.
constexpr int64_t kLargestSearched = 1 << 23;

std::string LineOf(std::string_view source, int line) {
  constexpr size_t kLongest = 600;
  for (const auto part : source | std::views::split('\n') | std::views::drop(line - 1)) {
    std::string_view text(part.begin(), part.end());
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    if (text.ends_with('\r')) text.remove_suffix(1);
    return std::string(text.substr(0, kLongest)) + (text.size() > kLongest ? " ..." : "");
  }
  return "";
}

// Nothing if the model has no text.
std::string SourceLine(const Program& program, int line) {
  if (line < 1) return "";
  if (!program.text.empty()) return LineOf(program.text, line);
  std::error_code ignored;
  if (!std::filesystem::exists(program.path, ignored) || program.sha256.empty() ||
      onnx::IsFromFile(program))
    return "";
  return LineOf(FileContents::OfText(program.path).text(), line);
}

class CauseFinder {
 public:
  CauseFinder(const reference::Job& job, const Observations& observations, Subject* subject,
              Judgement& judgement)
      : job_(&job),
        subject_(subject),
        ops_(&judgement.ops),
        traced_(TraceCase(job, observations)),
        trades_(job.profile) {
    Refs wanted;
    for (const Mismatch& mismatch : judgement.mismatches)
      std::ranges::copy(ContextOf(traced_, *ops_, (*ops_)[mismatch.row]),
                        std::back_inserter(wanted));
    LoadContents(wanted, job, observations, traced_);
  }

  void Charge(OpResult& row, const OpResult& culprit) const {
    Detail& detail = row.detail ? *row.detail : row.detail.emplace();
    detail.op = culprit.op;
    detail.dtype = row.type.substr(row.type.rfind(' ') + 1);
    const std::optional<size_t> index = traced_.StepOf(culprit.value);
    if (!index || traced_.whole.steps[*index].op != culprit.op) return;
    detail.dtype = Name(traced_.whole.DTypeOf(traced_.whole.steps[*index]));
    detail.attributes = fuzz::UnusualArguments(traced_.whole.steps[*index]);
  }

  void Examine(const Mismatch& mismatch) {
    OpResult& row = (*ops_)[mismatch.row];
    Detail& detail = row.detail ? *row.detail : row.detail.emplace();
    detail.source = SourceLine(*job_->program, row.line);
    detail.neighbours = NeighboursOf(row);
    const Example example = ExampleOf(traced_, *ops_, mismatch);
    Findings found;
    if (row.symptom != Symptom::kDType || !example.wrong.empty()) found = Search(row, example);
    Diagnosis& diagnosis = found.diagnosis;
    NameSuspects(found.suspects, traced_, *ops_, row);
    if (row.symptom == Symptom::kShape) {
      const auto note = ShapePattern(mismatch.observed.shape(), mismatch.expected.native.shape());
      diagnosis.patterns = note ? std::vector{*note} : std::vector<Note>();
    } else if (row.symptom == Symptom::kDType) {
      diagnosis = {};
      if (example.wrong.empty())
        diagnosis.explanation = {"dtype", "only the dtype is wrong, not the values"};
    } else if (!example.wrong.empty()) {
      detail.picture = PictureOf(example);
    }
    diagnosis.pass = detail.diagnosis.pass;
    detail.diagnosis = diagnosis;
    trades_.Add(example, diagnosis);
    std::vector<std::string> clauses = Clauses(diagnosis);
    clauses.push_back(row.cause);
    row.cause = Join(clauses, "; ");
  }

  const TradeFinder& trades() const { return trades_; }

 private:
  struct Findings {
    Diagnosis diagnosis = {};
    std::vector<std::string> suspects = {};
  };

  // Guesses about single ops come first, since experiments back them. Then come the mistakes that
  // may lie anywhere in a region.
  Findings Search(const OpResult& row, const Example& example) {
    Explained guessed =
        example.wrong.empty() ? Explained() : ExplainAlike(example, likely_guesses_[row.op]);
    RegionDiagnosis fitted;
    if (!guessed.diagnosis.explanation && likely_mistake_)
      fitted = ExplainRegionAlike(example, *likely_mistake_, job_->profile);
    if (!guessed.diagnosis.explanation && !fitted.explanation && MaySearch(row.op, example)) {
      if (!example.wrong.empty()) guessed = Explain(example, subject_, job_->profile);
      const bool is_enough =
          guessed.is_whole && (!guessed.is_fitted || example.cutout.c.steps.size() == 1);
      if (!is_enough && region_searches_++ < kMostRegionSearches)
        fitted = ExplainRegion(example, subject_, job_->profile);
    }
    if (!guessed.guess.empty()) likely_guesses_[row.op] = guessed.guess;
    if (fitted.known) likely_mistake_ = fitted.known;

    Findings found = {guessed.diagnosis, fitted.suspects};
    // That some rows are 0 or NaN says more than that they have a factor of their own.
    const bool is_told = guessed.diagnosis.explanation ||
                         (!fitted.known && !example.wrong.empty() && ValuePattern({&example, 1}));
    if (fitted.explanation && (!fitted.is_partial || !is_told)) {
      found.diagnosis = {fitted.explanation};
      const auto place =
          fitted.is_partial && !example.wrong.empty() ? PlacePattern({&example, 1}) : std::nullopt;
      if (place) found.diagnosis.patterns = {*place};
    } else if (guessed.step) {
      found.suspects = {example.keys.at(*guessed.step)};
    }
    return found;
  }

  bool MaySearch(const std::string& op, const Example& example) {
    if (example.observed.size() > kLargestSearched || searches_[op] == kMostSearchesOfAnOp ||
        all_searches_ == kMostSearches || searched_elements_ > kMostSearchedElements)
      return false;
    ++searches_[op];
    ++all_searches_;
    searched_elements_ += example.observed.size();
    return true;
  }

  Neighbour Describe(const std::string& role, Ref ref) const {
    const Variable& x = traced_.whole[ref];
    Neighbour neighbour = {role, traced_.keys[ref.index], "input", 0,
                           difftest::Describe(x.dtype, x.shape)};
    if (x.source == Variable::Source::kWeight) neighbour.op = "weight";
    if (traced_.producers.contains(ref.index)) {
      neighbour.op = traced_.whole.steps[traced_.producers.at(ref.index)].op;
      neighbour.line = traced_.lines[traced_.producers.at(ref.index)];
    }
    return neighbour;
  }

  std::vector<Neighbour> NeighboursOf(const OpResult& row) const {
    const std::vector<size_t> region = RegionOf(traced_, *ops_, row);
    if (region.empty()) return {};
    std::vector<Neighbour> neighbours;
    const auto add = [&](const std::string& role, Ref ref, const std::string& name = "") {
      if (std::cmp_equal(std::ranges::count(neighbours, role, &Neighbour::role), kMostNeighbours))
        return;
      neighbours.push_back(Describe(role, ref));
      if (neighbours.back().value.empty()) neighbours.back().value = name;
    };
    for (const size_t step : region) {
      for (const Argument& argument : traced_.whole.steps[step].arguments) {
        for (const Ref ref : Step{"", {argument}}.Reads()) {
          const bool is_inside =
              traced_.producers.contains(ref.index) &&
              std::ranges::binary_search(region, traced_.producers.at(ref.index));
          if (!is_inside) add("operand", ref, argument.name);
        }
      }
    }
    for (const size_t step : region) {
      if (step != region.back()) add("region", traced_.whole.steps[step].results[0]);
    }
    for (const size_t step : traced_.Readers(region.back()))
      add("reader", traced_.whole.steps[step].results[0]);
    return neighbours;
  }

  const reference::Job* job_;
  Subject* subject_;
  std::vector<OpResult>* ops_;
  TracedCase traced_;
  TradeFinder trades_;
  std::map<std::string, std::string> likely_guesses_;  // By op: what explained its last row.
  std::optional<RegionDiagnosis::Known> likely_mistake_;
  int region_searches_ = 0;
  std::map<std::string, int> searches_;
  int all_searches_ = 0;
  int64_t searched_elements_ = 0;
};

bool AgreesUnder(const reference::Profile& profile, reference::Job job,
                 const Observations& observations, Subject* subject) {
  job.profile = profile;
  const Observations again = [&] {
    const Running running(Side::kSubject);
    return subject != nullptr ? Observe(*subject, job, {}, Holding::kLiveValues)
                              : observations.Again();
  }();
  const Running running(Side::kReference);
  const Judgement judgement = JudgePastDoubts(job, again);
  return std::ranges::none_of(judgement.ops, Fails, &OpResult::verdict) &&
         judgement.undecided_outputs.empty();
}

void NoteTrade(const Trade& trade, Judgement& judgement) {
  for (OpResult& row : judgement.ops) {
    if (!Fails(row.verdict) || !row.detail) continue;
    row.detail->trade = trade;
    // A guess ends in its format, and one with another format than the trade's was a coincidence.
    const std::string guess = row.detail->diagnosis.explanation.value_or(Note{"", " "}).text;
    if (trade.text.find(guess.substr(guess.rfind(' '))) == std::string::npos) DropExplanation(row);
    // Rounding is everywhere, and no op's fault.
    row.detail->suspects.clear();
    row.detail->next.clear();
  }
}

}  // namespace

void Diagnose(const reference::Job& job, const Observations& observations, Subject* subject,
              Judgement& judgement) {
  // The verdicts stand, whatever becomes of this.
  try {
    CauseFinder finder(job, observations, subject, judgement);
    PassBlame blame(job, subject);
    for (OpResult& row : judgement.ops) {
      if (Fails(row.verdict)) finder.Charge(row, blame.Narrow(judgement.ops, row));
    }
    for (const Mismatch& mismatch : judgement.mismatches) finder.Examine(mismatch);
    const std::optional<Trade> trade = finder.trades().Find([&](const reference::Profile& profile) {
      return AgreesUnder(profile, job, observations, subject);
    });
    if (trade) NoteTrade(*trade, judgement);

  } catch (const std::exception& error) {
    const auto first = std::ranges::find_if(judgement.ops, Fails, &OpResult::verdict);
    if (first != judgement.ops.end())
      first->cause += Format("; diagnosis failed: {}", error.what());
  }
}

void DropExplanation(OpResult& row) {
  if (!row.detail || !row.detail->diagnosis.explanation) return;
  row.cause.erase(0, row.cause.find("; ") + 2);
  row.detail->diagnosis.explanation.reset();
  row.detail->suspects.clear();
}

std::vector<std::string> Clauses(const Diagnosis& diagnosis) {
  std::vector<std::string> clauses;
  if (diagnosis.explanation) clauses.push_back(diagnosis.explanation->text);
  for (const Note& pattern : diagnosis.patterns) clauses.push_back(pattern.text);
  return clauses;
}

}  // namespace difftest::harness
