#include "harness/runs/language/gguf_conversion.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "harness/base/supervisor.h"
#include "harness/base/text.h"
#include "harness/engines/flat_subject.h"
#include "harness/engines/llama/llama_model.h"
#include "harness/inputs/traced_case.h"
#include "harness/judge/compare.h"
#include "harness/runs/against/conversion.h"
#include "harness/runs/language/layers.h"
#include "harness/runs/language/porting_mistakes.h"
#include "harness/runs/language/segment_judge.h"
#include "harness/runs/torch_model.h"
#include "ir/format.h"
#include "ir/ggml/block_types.h"

namespace difftest::harness {
namespace {

// Of logits with a row for each token.
Tensor LogitsAt(const Tensor& logits, int64_t token) {
  const int64_t width = logits.shape().back();
  return {logits.dtype(), {width}, {logits.data<float>() + token * width, [logits](void*) {}}};
}

// The graph is the same on any backend, and on the CPU's no copies cut it up.
LlamaOptions OnCpu(const std::string& subject) {
  LlamaOptions options = LlamaOptions::Of(subject);
  options.device = "CPU";
  options.repacks = false;
  return options;
}

class GgufConversion {
 public:
  GgufConversion(const GgufOptions& gguf, const std::string& source, const Transcript& transcript)
      : transcript_(&transcript), model_(gguf.path, OnCpu(gguf.subject), gguf.threads) {
    const int64_t count = std::ssize(transcript.tokens);
    const Tensor ids =
        Tensor::Of(DType::kI64, {1, count}, {transcript.tokens.begin(), transcript.tokens.end()});
    prompt_.text = gguf.prompt;
    source_ =
        ReadTorchModel(source, {.inputs = {{"input_ids", ids}}, .dtype = DType::kF32}, &prompt_);
    job_ = {&source_, &source_.Entry(), {}, {ids}};
    for (const Weight& weight : source_.weights) job_.weights.push_back(weight.data);
    row_.function = "prefill";
    row_.value = "logits";
    row_.op = kConversionRow;
  }

  std::optional<double> Run(DecodingLog& log, RunResult& result) {
    result.against = {source_.path};
    const Running running(Side::kReference, 10);
    std::optional<double> sqnr_db;
    try {
      CompareTokens();
      if (!Fails(row_.verdict)) CompareGraphs(result);
      if (!Fails(row_.verdict)) logits_ = reference::Native(job_).Run().results.at(0);
      if (Passes(row_.verdict) && transcript_->choices.size() > 1) CompareSteps();
      if (!Fails(row_.verdict)) sqnr_db = CompareChoices(log);
    } catch (const UnsupportedError& error) {
      row_.verdict = Verdict::kUnsupported;
      row_.cause = Format("it cannot be set beside {}: {}{}", source_.path,
                          error.op() == nullptr ? "" : error.op()->name + ": ", error.what());
    }
    if (Fails(row_.verdict))
      log.Add(row_, mismatch_ ? &*mismatch_ : nullptr, batch_, is_of_output_);
    result.ops.push_back(row_);
    return Passes(row_.verdict) ? sqnr_db : std::nullopt;
  }

 private:
  void Part(int64_t token, const std::string& cause) {
    static_cast<Comparison&>(row_) = {
        .verdict = Verdict::kDiverge, .evidence = Evidence::kObserved, .cause = cause};
    batch_ = {std::min(token, std::ssize(transcript_->tokens) - 1), 1};
  }

  void CompareTokens() {
    const std::span own(transcript_->tokens.data(), transcript_->prompt_tokens);
    if (prompt_.tokens.empty()) throw UnsupportedError("the source's tokenizer gives no tokens");
    const auto [a, b] = std::ranges::mismatch(own, prompt_.tokens);
    if (a == own.end() && b == prompt_.tokens.end()) return;
    const auto title = [&](bool is_end, auto token) {
      return is_end ? "nothing" : Format("{} '{}'", *token, prompt_.TextOf(*token));
    };
    row_.value = "tokens";
    Part(a - own.begin(),
         Format("its tokenizer gives {}, and that of {} gives {}", title(a == own.end(), a),
                source_.path, title(b == prompt_.tokens.end(), b)));
  }

  // With the caches of earlier steps, if there were any.
  SegmentCase MeaningOf(const Segment& graph) {
    try {
      return ToCase(graph, [&](const GgmlTensor& root) {
        if (root.lasts && caches_.contains(root.name)) return caches_.at(root.name);
        if (!root.is_weight) return WidenedRoot(root);
        if (!weights_.contains(root.name))
          weights_[root.name] = Restore(root, source_, model_.has_importances());
        return weights_.at(root.name).values;
      });
    } catch (const UnsupportedStep& error) {
      throw UnsupportedError(Format("{}: {}", OpNameOf(graph, error.step()), error.what()));
    }
  }

  Segment GraphOf(Batch batch, bool has_all_logits) {
    Segment graph;
    model_.Decode(std::span(transcript_->tokens).subspan(batch.first, batch.count),
                  {.has_all_logits = has_all_logits},
                  [&](Segment whole) { graph = std::move(whole); });
    return graph;
  }

  void CompareGraphs(RunResult& result) {
    batch_ = {0, std::ssize(transcript_->tokens)};
    model_.Start(batch_.count, batch_.count);
    const Segment graph = GraphOf(batch_, true);
    SegmentCase meaning = MeaningOf(graph);
    if (HasDamagedWeight(graph)) return;
    const Ref logits = meaning.c.Add({.is_returned = true});
    meaning.names.emplace_back("logits");
    meaning.c.steps.push_back(
        {"aten.reshape",
         {{"self", meaning.results.back()}, {"shape", Ints{1, batch_.count, -1}}},
         {logits}});
    const Runnable runnable = NamedProgram(meaning);
    Judgement judgement;
    result.against =
        CheckConversion({job_}, JobOf(runnable), judgement, result.warnings, &mismatch_);
    row_ = judgement.ops.back();
    row_.function = "prefill";
    if (!Evaluate(meaning.c, RunNatively))
      throw UnsupportedError("the reference refuses its graph");
    batch_logits_ = meaning.c[logits].contents;
    const size_t line = row_.line > 0 ? row_.line : meaning.c.steps.size();
    if (Fails(row_.verdict)) Place(graph, meaning, line - 1);
  }

  // The tokens reach few rows of a table, and few experts. So a weight has to be the source's in
  // all of its rows if it is in any.
  bool HasDamagedWeight(const Segment& graph) {
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      const GgmlTensor& root =
          graph.tensors[graph.tensors[graph.node(i).sources[0].value_or(0)].root];
      const auto found = weights_.find(root.name);
      if (!root.is_weight || found == weights_.end()) continue;
      const RestoredWeight& weight = found->second;
      // A converter may change plain numbers by design, and their values then tell.
      if (weight.origin.empty() && ggml::FindBlockType(root.type) == nullptr) continue;
      const bool is_shuffled = graph.node(i).op == "GET_ROWS" && !weight.is_in_order;
      if (weight.fault.empty() && !is_shuffled) continue;
      Part(0, Format("{} {}", root.name,
                     weight.fault.empty() ? "has the rows of " + weight.origin + " in another order"
                                          : weight.fault));
      row_.value = graph.node(i).name;
      row_.line = static_cast<int>(i + 1);
      row_.layer = LayersOf(graph)[i];
      is_of_output_ = 2 * i > graph.nodes.size();
      return true;
    }
    return false;
  }

  void Place(const Segment& graph, const SegmentCase& meaning, size_t step) {
    const std::vector<std::optional<int>> layers = LayersOf(graph);
    // A view is with the node that reads it.
    const auto node_of = [&](size_t own) {
      const auto next = std::ranges::lower_bound(
          meaning.results, meaning.c.steps[own].results[0].index, {}, &Ref::index);
      return std::min<size_t>(next - meaning.results.begin(), layers.size() - 1);
    };
    size_t node = node_of(step);
    // Behind a gross mistake a value may be paired by chance, so the source knows the layer best.
    const std::optional<int> layer = LayerInPath(row_.origin);
    if (layer && layer != layers[node] && std::ranges::count(layers, layer) > 0) {
      node = std::ranges::find(layers, layer) - layers.begin();
      row_.value = graph.node(node).name;
    }
    row_.line = static_cast<int>(node + 1);
    row_.layer = layers[node];
    is_of_output_ = 2 * node > layers.size();
    if (!mismatch_) return;
    Parting parting = {&meaning, &weights_, {}, mismatch_->expected.oracle};
    for (size_t i = 0; i < meaning.c.steps.size(); ++i) {
      if (layers[node_of(i)] == row_.layer &&
          (row_.layer || (2 * node_of(i) > layers.size()) == is_of_output_))
        parting.steps.push_back(i);
    }
    const std::optional<Note> mistake = FindPortingMistake(parting);
    if (!mistake) return;
    row_.cause = Format("{}; {}; {}", mistake->text, Split(row_.cause, ';').front(),
                        Split(row_.cause, ';').back().substr(1));
    row_.detail = {.op = kConversionRow, .diagnosis = {.explanation = mistake}};
  }

  // Each step has its positions, its mask and its places in the cache from llama.cpp. Its logits
  // have to be about as near the source's as those of the one batch, which was judged.
  void CompareSteps() {
    constexpr double kMargin = 30;
    model_.Start(transcript_->tokens.size(), transcript_->choices[0].batch.count);
    const double drift = Distance(batch_logits_, logits_).rms_error;
    for (const auto& [batch, unused] : transcript_->choices) {
      const Segment graph = GraphOf(batch, false);
      SegmentCase meaning = MeaningOf(graph);
      if (!Evaluate(meaning.c, RunNatively)) throw UnsupportedError("the reference refuses a step");
      for (size_t i = 0; i < graph.nodes.size(); ++i) {
        const GgmlTensor& root = graph.tensors[graph.node(i).root];
        if (root.lasts) caches_[root.name] = meaning.c[meaning.results[i]].contents;
      }
      const int64_t last = batch.first + batch.count - 1;
      const Tensor& own = meaning.c[meaning.results.back()].contents;
      const Tensor expected = LogitsAt(logits_, last);
      const ErrorStatistics errors = Distance(own, expected);
      const double usual =
          std::max({drift, Distance(LogitsAt(batch_logits_, last), expected).rms_error,
                    UnitRoundoff(DType::kF32) * errors.rms_value});
      const auto is_finite = [](float x) { return std::isfinite(x); };
      if (errors.rms_error <= kMargin * usual &&
          std::ranges::all_of(own.elements<float>(), is_finite))
        continue;
      is_of_output_ = true;
      return Part(last, Format("step by step its logits are {:.2g} from those of {}, and in one "
                               "batch {:.2g}; its positions, its mask or its cache are wrong",
                               errors.rms_error, source_.path, usual));
    }
  }

  double CompareChoices(DecodingLog& log) const {
    double signal = 0;
    double noise = 0;
    for (const auto& [batch, logits] : transcript_->choices) {
      const int64_t next = batch.first + batch.count;
      const Tensor expected = LogitsAt(logits_, next - 1);
      if (expected.size() != logits.size()) continue;
      const ErrorStatistics errors = Distance(logits, expected);
      signal += errors.rms_value * errors.rms_value;
      noise += errors.rms_error * errors.rms_error;
      if (next < transcript_->prompt_tokens) continue;
      Flip* flip = log.NoteChoice(next, ChoiceOf(logits), source_.path, expected,
                                  [&](int64_t token) { return prompt_.TextOf(token); });
      if (flip != nullptr && Passes(row_.verdict) && !log.has_doubts()) flip->cause = "quantizing";
    }
    return 10 * std::log10(signal / noise);
  }

  const Transcript* transcript_;
  LlamaModel model_;
  Prompt prompt_;
  Program source_;
  reference::Job job_;
  std::map<std::string, RestoredWeight> weights_;
  NamedTensors caches_;
  Tensor logits_;        // The source's,
  Tensor batch_logits_;  // and those that the graph means.

  OpResult row_;
  std::optional<Mismatch> mismatch_;
  Batch batch_;
  bool is_of_output_ = false;
};

}  // namespace

std::optional<double> CheckGgufConversion(const GgufOptions& gguf, const std::string& source,
                                          const Transcript& transcript, DecodingLog& log,
                                          RunResult& result) {
  return GgufConversion(gguf, source, transcript).Run(log, result);
}

}  // namespace difftest::harness
