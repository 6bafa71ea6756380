#include "harness/diagnosis/diagnose.h"

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <utility>

#include "fuzz/op_table.h"
#include "harness/diagnosis/experiment.h"
#include "harness/diagnosis/explain.h"
#include "harness/diagnosis/passes.h"
#include "harness/diagnosis/patterns.h"
#include "harness/diagnosis/picture.h"
#include "harness/isolation.h"
#include "harness/text.h"
#include "ir/files/file.h"
#include "ir/format.h"
#include "ir/onnx/reader.h"

namespace difftest::harness {
namespace {

constexpr size_t kMostNeighbours = 12;  // In each role.

// Once so many have been made, a row gets only the guess that explained the last of its op.
constexpr int kMostSearchesOfAnOp = 3;
constexpr int kMostSearches = 12;
constexpr int64_t kMostSearchedElements = 4'000'000;

// Nothing if the model is no file.
std::string SourceLine(const Program& program, int line) {
  constexpr size_t kLongest = 600;
  std::error_code ignored;
  if (line < 1 || !std::filesystem::exists(program.path, ignored) || program.sha256.empty() ||
      onnx::IsFromFile(program))
    return "";
  const FileContents file = FileContents::OfText(program.path);
  for (const auto part : file.text() | std::views::split('\n') | std::views::drop(line - 1)) {
    std::string_view text(part.begin(), part.end());
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    if (text.ends_with('\r')) text.remove_suffix(1);
    return std::string(text.substr(0, kLongest)) + (text.size() > kLongest ? " ..." : "");
  }
  return "";
}

class Diagnostician {
 public:
  Diagnostician(const reference::Job& job, const Observations& observations, Subject* subject,
                std::vector<OpResult>& ops)
      : job_(&job), subject_(subject), ops_(&ops), traced_([&] {
          const Running running(Side::kReference);
          return TraceCase(job, {.keeps_large_contents = true, .adopted = &observations.values});
        }()) {}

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
    const Exhibit exhibit = ExhibitOf(traced_, *ops_, mismatch);
    Diagnosis diagnosis;
    if (!exhibit.wrong.empty()) diagnosis = Search(row.op, exhibit);
    if (row.symptom == Symptom::kShape) {
      const auto note = ShapePattern(mismatch.observed.shape(), mismatch.expected.native.shape());
      diagnosis.patterns = note ? std::vector{*note} : std::vector<Note>();
    } else if (row.symptom == Symptom::kDType) {
      diagnosis = {};
      if (exhibit.wrong.empty())
        diagnosis.explanation = {"dtype", "only the dtype is wrong, not the values"};
    } else if (!exhibit.wrong.empty()) {
      detail.picture = PictureOf(exhibit);
    }
    diagnosis.pass = detail.diagnosis.pass;
    detail.diagnosis = diagnosis;
    std::vector<std::string> clauses = Clauses(diagnosis);
    clauses.push_back(row.cause);
    row.cause = Join(clauses, "; ");
  }

 private:
  Diagnosis Search(const std::string& op, const Exhibit& exhibit) {
    Diagnosis alike = ExplainAlike(exhibit, likely_[op]);
    if (alike.explanation || searches_[op] == kMostSearchesOfAnOp ||
        all_searches_ == kMostSearches || searched_elements_ > kMostSearchedElements)
      return alike;
    ++searches_[op];
    ++all_searches_;
    searched_elements_ += exhibit.observed.size();
    const Experimenter experiment = [&](int round) {
      return subject_ != nullptr ? Experiment(exhibit, *subject_, job_->profile, round)
                                 : std::nullopt;
    };
    return Explain(exhibit, experiment, likely_[op]);
  }

  Neighbour Describe(const std::string& role, fuzz::Ref ref) const {
    const fuzz::Variable& x = traced_.whole[ref];
    Neighbour neighbour = {role, traced_.keys[ref.index], "input", 0,
                           difftest::Describe(x.dtype, x.shape)};
    if (x.source == fuzz::Variable::Source::kWeight) neighbour.op = "weight";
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
    const auto add = [&](const std::string& role, fuzz::Ref ref, const std::string& name = "") {
      if (std::cmp_equal(std::ranges::count(neighbours, role, &Neighbour::role), kMostNeighbours))
        return;
      neighbours.push_back(Describe(role, ref));
      if (neighbours.back().value.empty()) neighbours.back().value = name;
    };
    for (const size_t step : region) {
      for (const fuzz::Argument& argument : traced_.whole.steps[step].arguments) {
        for (const fuzz::Ref ref : fuzz::Step{"", {argument}}.Reads()) {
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
  std::map<std::string, std::string> likely_;  // By op: the guess that explained its last row.
  std::map<std::string, int> searches_;
  int all_searches_ = 0;
  int64_t searched_elements_ = 0;
};

}  // namespace

void Diagnose(const reference::Job& job, const Observations& observations, Subject* subject,
              Judgement& judgement) {
  // The verdicts stand, whatever becomes of this.
  try {
    Diagnostician diagnostician(job, observations, subject, judgement.ops);
    PassBlame blame(job, subject);
    for (OpResult& row : judgement.ops) {
      if (Fails(row.verdict)) diagnostician.Charge(row, blame.Narrow(judgement.ops, row));
    }
    for (const Mismatch& mismatch : judgement.mismatches) diagnostician.Examine(mismatch);
  } catch (const std::exception& error) {
    const auto first = std::ranges::find_if(judgement.ops, Fails, &OpResult::verdict);
    if (first != judgement.ops.end())
      first->cause += Format("; diagnosis failed: {}", error.what());
  }
}

std::vector<std::string> Clauses(const Diagnosis& diagnosis) {
  std::vector<std::string> clauses;
  if (diagnosis.explanation) clauses.push_back(diagnosis.explanation->text);
  for (const Note& pattern : diagnosis.patterns) clauses.push_back(pattern.text);
  return clauses;
}

}  // namespace difftest::harness
