#include "harness/runs/language/gguf_run.h"

#include <algorithm>
#include <memory>
#include <set>

#include "harness/base/supervisor.h"
#include "harness/base/text.h"
#include "harness/engines/llama/llama_model.h"
#include "harness/runs/language/fusion_plan.h"
#include "harness/runs/language/gguf_conversion.h"
#include "harness/runs/language/layers.h"
#include "harness/runs/language/segment_judge.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

constexpr int64_t kLargestBatch = 512;  // As llama.cpp's own programs have it.

// One graph of the run as it ships, which nothing has interrupted.
struct ShippedGraph {
  Batch batch;
  Tensor logits = {};
  std::string fusion_plan = {};
  SegmentJudge::Hashes inputs = {};
  std::vector<std::string> keys = {};  // Of each node.
  std::vector<std::optional<int>> layers = {};
};

// It ends a search for a case.
struct Found {
  Case c;
};

class GgufRun {
 public:
  GgufRun(const GgufOptions& gguf, const RunOptions& options,
          std::optional<std::string> wanted = {})
      : gguf_(gguf),
        options_(options),
        wanted_op_(std::move(wanted)),
        result_{.subject = gguf.subject} {}

  RunResult Run() {
    const auto start = Clock::now();
    model_ =
        std::make_unique<LlamaModel>(gguf_.path, LlamaOptions::Of(gguf_.subject), gguf_.threads);
    try {
      RunAsShipped();
      if (const auto apart = Observe(false); apart && !HasFailed()) JudgeFusedGraphs(*apart);
    } catch (const InputError&) {
      throw;
    } catch (const std::runtime_error& error) {
      ThrowIfShortage(error);
      AddRow("llama_decode", Verdict::kCrash, error.what() + whereabouts_);
    }
    model_.reset();
    result_.seconds["subject"] = SecondsSince(start) - result_.seconds["judge"];
    if (!options_.against.empty() && !wanted_op_ && !has_crashed()) CheckConversion();
    const auto is_open = [](const OpResult& row) {
      return row.verdict == Verdict::kInconclusive && row.region.empty();
    };
    result_.verdict = WorstOf(result_.ops, std::ranges::none_of(result_.ops, is_open));
    result_.resolution = ResolutionOf(result_.ops);
    result_.decoding = log_.Finish();
    if (result_.decoding) result_.decoding->sqnr_db = sqnr_db_;
    return std::move(result_);
  }

 private:
  bool HasFailed() const { return std::ranges::any_of(result_.ops, Fails, &OpResult::verdict); }
  bool has_crashed() const {
    return std::ranges::count(result_.ops, Verdict::kCrash, &OpResult::verdict) > 0;
  }

  void AddRow(const std::string& op, Verdict verdict, const std::string& cause) {
    OpResult& row = result_.ops.emplace_back();
    row.function = row.op = op;
    row.value = "logits";
    row.verdict = verdict;
    row.cause = cause;
  }

  void Start() { model_->Start(given_ + gguf_.steps, std::min(given_, kLargestBatch)); }

  std::span<const int64_t> TokensOf(Batch batch) const {
    return std::span(tokens_).subspan(batch.first, batch.count);
  }

  void AddToken(int64_t token, bool is_of_prompt) {
    tokens_.push_back(token);
    log_.AddToken(token, model_->TextOf(token), is_of_prompt);
  }

  // It chooses the tokens that the other runs are given.
  void RunAsShipped() {
    for (const int64_t token : model_->Tokenize(gguf_.prompt)) AddToken(token, true);
    given_ = std::ssize(tokens_);
    if (given_ == 0) throw InputError("--prompt has no tokens");
    result_.inputs = {{"prefill", "tokens", DType::kI32, {given_}}};
    Start();
    for (int64_t first = 0; first < given_ + gguf_.steps;) {
      if (first >= given_) AddToken(ChoiceOf(shipped_.back().logits), false);
      ShippedGraph& graph = shipped_.emplace_back(
          Batch{first, std::clamp<int64_t>(given_ - first, 1, kLargestBatch)});
      whereabouts_ = Format("; at token {}", first);
      options_.show_progress(Format("token {}: as it ships", first));
      graph.logits = model_->Decode(TokensOf(graph.batch), {.has_bytes = false},
                                    [&](const Segment& whole) { Describe(whole, graph); });
      first += graph.batch.count;
    }
    result_.outputs = {{"prefill", "logits", DType::kF32, shipped_[0].logits.shape()}};
  }

  static void Describe(const Segment& whole, ShippedGraph& graph) {
    graph.fusion_plan = FusionPlan(whole);
    graph.inputs = SegmentJudge::HashesOfInputs(whole);
    graph.layers = LayersOf(whole);
    std::set<std::string> taken;
    for (const size_t index : whole.nodes) {
      const std::string& name = whole.tensors[index].name;
      std::string& key = graph.keys.emplace_back(name);
      for (int copy = 2; !taken.insert(key).second; ++copy) key = Format("{}'{}", name, copy);
    }
  }

  // Gives the first graph whose logits are not those that it has as it ships.
  std::optional<size_t> Observe(bool lets_fuse) {
    SegmentJudge judge(options_.profile, options_.diagnosing != Diagnosing::kNot && !wanted_op_);
    std::optional<size_t> apart;
    Start();
    for (size_t index = 0; index < shipped_.size(); ++index) {
      const ShippedGraph& graph = shipped_[index];
      judge.StartGraph(graph.inputs);
      size_t nodes = 0;
      Tensor last;
      const Tensor logits = model_->Decode(
          TokensOf(graph.batch), {lets_fuse ? graph.fusion_plan : "S"},
          [&](const Segment& segment) {
            if (nodes + segment.nodes.size() > graph.keys.size())
              throw std::runtime_error("it builds another graph for the same tokens");
            JudgeSegment(judge, segment, index, nodes, lets_fuse);
            nodes += segment.nodes.size();
            last = segment.node(segment.nodes.size() - 1).after;
          });
      if (nodes < graph.keys.size())
        throw std::runtime_error("it builds another graph for the same tokens");
      const auto tail = last.bytes().last(std::min(last.bytes().size(), logits.bytes().size()));
      if (!std::ranges::equal(tail, logits.bytes()))
        AddRow("llama_get_logits", Verdict::kInconclusive, "they are not what the last node gave");
      if (logits != graph.logits && !apart) apart = index;
      if (!lets_fuse) unfused_logits_.push_back(logits);
    }
    return apart;
  }

  void JudgeSegment(SegmentJudge& judge, const Segment& segment, size_t index, size_t first,
                    bool is_fused) {
    const auto start = Clock::now();
    const Running running(Side::kReference);
    const ShippedGraph& graph = shipped_[index];
    if (graph.layers[first] && (first == 0 || graph.layers[first] != graph.layers[first - 1])) {
      options_.show_progress(Format("token {} of {}, layer {}{}",
                                    graph.batch.first + graph.batch.count, tokens_.size(),
                                    graph.layers[first].value_or(0), is_fused ? ", fused" : ""));
    }
    std::vector<SegmentJudge::Row> rows = judge.Judge(segment);
    std::map<std::string, std::string> keys;
    for (size_t i = 0; i < rows.size(); ++i) {
      keys[rows[i].result.value] =
          Format("{}@{}{}", graph.keys[first + i], index, is_fused ? " fused" : "");
    }
    for (size_t i = 0; i < rows.size(); ++i) {
      auto& [row, mismatch, c, first_query] = rows[i];
      if (c && wanted_op_ && (wanted_op_->empty() || wanted_op_ == row.op)) throw Found{*c};
      row.function = Format("{}{}", graph.batch.first < given_ ? "prefill" : "decode",
                            is_fused ? ", fused" : "");
      row.value = Format("{}@{}{}", graph.keys[first + i], index, is_fused ? " fused" : "");
      if (!row.region.empty()) row.region = keys[row.region];
      row.line = static_cast<int>(first + i + 1);
      row.layer = graph.layers[first + i];
      if (is_fused && Fails(row.verdict)) row.cause += "; it agrees when each node runs alone";
      if (row.detail) Rename(keys, *row.detail);
      Batch batch = graph.batch;
      if (mismatch && segment.node(i).op == "FLASH_ATTN_EXT" && batch.count > 1) {
        const Shape& shape = mismatch->observed.shape();
        batch = {batch.first + first_query, shape.size() > 2 ? shape[0] : 1};
      }
      log_.Add(row, mismatch ? &*mismatch : nullptr, batch, 2 * (first + i) > graph.keys.size());
      result_.ops.push_back(std::move(row));
    }
    whereabouts_ =
        Format("; after {} at token {}", graph.keys[first + rows.size() - 1], graph.batch.first);
    result_.seconds["judge"] += SecondsSince(start);
  }

  // A case's lines mean nothing in the model, and no value can be handed over.
  static void Rename(const std::map<std::string, std::string>& keys, Detail& detail) {
    detail.next.clear();
    for (Neighbour& neighbour : detail.neighbours) neighbour.line = 0;
    std::erase_if(detail.suspects, [&](const Suspect& x) { return !keys.contains(x.value); });
    for (Suspect& suspect : detail.suspects) suspect = {keys.at(suspect.value), suspect.op};
  }

  // To stop at each node undoes fusion. A run that stops seldom speaks for the one that ships if it
  // has the very same logits.
  void JudgeFusedGraphs(size_t first_apart) {
    if (Observe(true) && !HasFailed()) {
      AddRow("untouched program", Verdict::kInconclusive,
             Format("from token {} on its logits are not those of any run that could be seen",
                    shipped_[first_apart].batch.first));
    }
    const bool is_sound = !log_.has_doubts() && Passes(result_.ops.back().verdict);
    for (size_t i = 0; i < shipped_.size(); ++i) {
      const int64_t next = shipped_[i].batch.first + shipped_[i].batch.count;
      if (next < given_) continue;
      Flip* flip =
          log_.NoteChoice(next, ChoiceOf(shipped_[i].logits), "the unfused graph",
                          unfused_logits_[i], [&](int64_t id) { return model_->TextOf(id); });
      if (flip != nullptr && is_sound) flip->cause = "rounding";
    }
  }

  void CheckConversion() {
    const auto start = Clock::now();
    options_.show_progress("setting it beside " + options_.against);
    std::vector<Choice> choices;
    for (const ShippedGraph& graph : shipped_) choices.push_back({graph.batch, graph.logits});
    sqnr_db_ =
        CheckGgufConversion(gguf_, options_.against, {tokens_, given_, choices}, log_, result_);
    result_.seconds["conversion"] = SecondsSince(start);
  }

  const GgufOptions& gguf_;
  const RunOptions& options_;
  std::optional<std::string> wanted_op_;
  RunResult result_;
  std::unique_ptr<LlamaModel> model_;
  std::vector<int64_t> tokens_;
  int64_t given_ = 0;  // So many of them are the prompt's.
  std::vector<ShippedGraph> shipped_;
  std::vector<Tensor> unfused_logits_;
  DecodingLog log_;
  std::optional<double> sqnr_db_;
  std::string whereabouts_;  // For the cause of a crash.
};

}  // namespace

bool IsGguf(const std::string& path) {
  std::error_code ignored;
  return path.ends_with(".gguf") ||
         (std::filesystem::is_regular_file(path, ignored) && !IsStream(path) &&
          FileContents(path).text().starts_with("GGUF"));
}

RunResult RunGguf(const GgufOptions& gguf, const RunOptions& options) {
  return GgufRun(gguf, options).Run();
}

std::optional<Case> FindFailingCase(const GgufOptions& gguf, const RunOptions& options,
                                    const std::string& op) {
  try {
    if (!Fails(GgufRun(gguf, options, op).Run().verdict)) return std::nullopt;
  } catch (Found& found) {
    return std::move(found.c);
  }
  throw UnsupportedError("what fails is no node's result, so there is nothing to cut out");
}

}  // namespace difftest::harness
