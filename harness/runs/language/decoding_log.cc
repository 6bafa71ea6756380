#include "harness/runs/language/decoding_log.h"

#include <algorithm>
#include <climits>
#include <set>

#include "harness/judge/compare.h"
#include "ir/op_name.h"

namespace difftest::harness {
namespace {

constexpr int kBeforeLayers = -1;
constexpr int kAfterLayers = INT_MAX;

int Severity(std::optional<Verdict> verdict) {
  if (!verdict) return 0;
  if (Fails(*verdict)) return 3;
  return Passes(*verdict) ? 1 : 2;
}

void KeepWorse(const Decoding::Cell& other, Decoding::Cell& cell) {
  if (Severity(other.verdict) > Severity(cell.verdict)) cell.verdict = other.verdict;
  cell.ratio = std::max(cell.ratio, other.ratio);
}

// The axis that a value's tokens lie along, and the token at its start. A cache has all of them.
std::optional<std::pair<size_t, int64_t>> TokenAxis(const std::string& op, const Shape& shape,
                                                    Batch batch) {
  if (shape.size() < 2) return std::nullopt;
  const size_t rows = shape.size() - 2;
  if (op == "ggml.set_rows" || (batch.first > 0 && shape[rows] == batch.first + batch.count))
    return std::pair(rows, 0);
  if (batch.count == 1) return std::nullopt;
  // There may be as many heads as tokens.
  const bool has_heads_first =
      shape.size() == 4 || StemOf(op) == "mul_mat" || op == "ggml.soft_max";
  const size_t axis = has_heads_first && shape[rows] == batch.count
                          ? rows
                          : std::ranges::find(shape, batch.count) - shape.begin();
  return axis < shape.size() ? std::optional(std::pair(axis, batch.first)) : std::nullopt;
}

// A value that has no axis of tokens is the last one's.
std::set<int64_t> WrongTokens(const OpResult& row, const Mismatch* mismatch, Batch batch) {
  const int64_t last = batch.first + batch.count - 1;
  if (mismatch == nullptr || row.symptom != Symptom::kValues) return {batch.first};
  const Shape& shape = mismatch->observed.shape();
  const auto axis = TokenAxis(row.op, shape, batch);
  if (!axis) return {last};
  const int64_t inner =
      ElementCount({shape.begin() + static_cast<int64_t>(axis->first) + 1, shape.end()});
  const auto token_at = [&](int64_t index) { return std::min(axis->second + index, last); };
  std::set<int64_t> tokens;
  const std::vector<double> ratios = Ratios(mismatch->observed, mismatch->expected);
  for (int64_t i = 0; i < std::ssize(ratios); ++i) {
    if (ratios[i] > 1) tokens.insert(token_at(i / inner % shape[axis->first]));
  }
  // A gain may be wrong where no single element is.
  return tokens.empty() ? std::set{batch.first} : tokens;
}

}  // namespace

int64_t ChoiceOf(const Tensor& logits) {
  int64_t best = 0;
  for (int64_t i = 1; i < logits.size(); ++i) best = logits.At(i) > logits.At(best) ? i : best;
  return best;
}

void DecodingLog::AddToken(int64_t id, std::string text, bool is_of_prompt) {
  decoding_.tokens.push_back({id, std::move(text)});
  decoding_.prompt_tokens += is_of_prompt ? 1 : 0;
}

void DecodingLog::Add(OpResult& row, const Mismatch* mismatch, Batch batch, bool is_of_output) {
  const int layer = row.layer.value_or(is_of_output ? kAfterLayers : kBeforeLayers);
  // It shares the verdict of another row, or nothing depends on it.
  if (!row.region.empty() || (row.verdict == Verdict::kInconclusive && !row.evidence)) return;
  has_doubts_ |= !Passes(row.verdict);
  if (!Fails(row.verdict)) {
    if (batch.count == 1) row.token = batch.first;
    for (int64_t i = 0; i < batch.count; ++i) Mark(layer, batch.first + i, row);
    return;
  }
  const std::set<int64_t> tokens = WrongTokens(row, mismatch, batch);
  row.token = *tokens.begin();
  for (const int64_t token : tokens) Mark(layer, token, row);
}

void DecodingLog::Mark(int layer, int64_t token, const OpResult& row) {
  KeepWorse({Passes(row.verdict) ? Verdict::kAgree : row.verdict, row.ratio}, cells_[layer][token]);
}

Flip* DecodingLog::NoteChoice(int64_t position, int64_t chosen, const std::string& rival,
                              const Tensor& logits,
                              const std::function<std::string(int64_t)>& text_of) {
  const int64_t other = ChoiceOf(logits);
  if (chosen >= logits.size() || !(logits.At(other) > logits.At(chosen))) return nullptr;
  return &decoding_.flips.emplace_back(position, text_of(chosen), rival, text_of(other),
                                       logits.At(other) - logits.At(chosen));
}

Decoding DecodingLog::Finish() {
  constexpr int64_t kMostColumns = 64;
  const int64_t tokens = std::ssize(decoding_.tokens);
  const int64_t each = decoding_.tokens_per_cell = (tokens + kMostColumns - 1) / kMostColumns;
  for (const auto& [layer, cells] : cells_) {
    std::string name = layer == kBeforeLayers ? "input" : std::to_string(layer);
    if (layer == kAfterLayers) name = "output";
    Decoding::Layer& line = decoding_.layers.emplace_back(name);
    line.cells.resize((tokens + each - 1) / each);
    for (const auto& [token, cell] : cells) KeepWorse(cell, line.cells.at(token / each));
  }
  std::ranges::stable_sort(decoding_.flips, {}, &Flip::token);
  return std::move(decoding_);
}

}  // namespace difftest::harness
