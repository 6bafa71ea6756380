#include "harness/runs/language/segment_judge.h"

#include <algorithm>
#include <set>

#include "harness/engines/flat_subject.h"
#include "harness/explain/causes/diagnose.h"
#include "harness/inputs/traced_case.h"
#include "harness/judge/judge_job.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

size_t HashOf(const Tensor& bytes) {
  return std::hash<std::string_view>()({bytes.data<const char>(), bytes.bytes().size()});
}

void Narrow(GgmlTensor& view, size_t axis, int64_t first, int64_t count) {
  view.offset += first * view.strides.at(axis);
  view.sizes.at(axis) = count;
}

// How a node that is too large to judge at once is cut: by a product's weight rows, or by
// attention's queries.
struct Tiling {
  static Tiling Of(const Segment& segment) {
    // Each takes some tens of bytes while it is judged.
    constexpr int64_t kMostWeights = 1 << 23;
    constexpr int64_t kMostResults = 1 << 20;
    const GgmlTensor& node = segment.node(0);
    const bool attends = node.op == "FLASH_ATTN_EXT";
    if (segment.nodes.size() > 1 || (!attends && node.op != "MUL_MAT")) return {};
    const GgmlSizes& a = segment.tensors[node.sources[0].value_or(0)].sizes;
    const GgmlSizes& b = segment.tensors[node.sources[1].value_or(0)].sizes;
    const int64_t rows = attends ? kMostResults / (b[1] * a[2] * a[3])
                                 : std::min(kMostWeights / (a[0] * a[2] * a[3]),
                                            kMostResults / (b[1] * b[2] * b[3]));
    const int64_t tiles = (a[1] - 1) / std::max<int64_t>(rows, 1) + 1;
    return {a[1], (a[1] - 1) / tiles + 1, attends};
  }

  size_t result_axis() const { return attends ? 2 : 0; }

  // Each narrowed view is a new tensor, since two sources may be the same one.
  Segment Tile(Segment segment, int64_t first) const {
    const int64_t count = std::min(each, rows - first);
    const size_t node = segment.nodes[0];
    for (const size_t i : attends ? std::vector<size_t>{0, 3} : std::vector<size_t>{0}) {
      const std::optional<size_t> source = segment.tensors[node].sources[i];
      if (!source) continue;
      Narrow(segment.tensors.emplace_back(segment.tensors[*source]), 1, first, count);
      segment.tensors[node].sources[i] = segment.tensors.size() - 1;
    }
    Narrow(segment.tensors[node], result_axis(), first, count);
    return segment;
  }

  int64_t rows = 1;
  int64_t each = 1;
  bool attends = false;
};

int Rank(const OpResult& row) {
  if (Fails(row.verdict)) return 2;
  return Passes(row.verdict) ? 0 : 1;
}

// Whether it wrote only what its view shows.
bool KeepsToItsView(const GgmlTensor& node, const Tensor& before) {
  const Tensor restored = node.after.Clone();
  const int64_t count = ElementCount(node.shape());
  const auto bytes = std::ssize(ContentsOf(node, before).bytes()) / count;
  for (int64_t i = 0; i < count; ++i) {
    int64_t place = node.offset;
    for (int64_t axis = 0, rest = i; axis < 4; rest /= node.sizes.at(axis++))
      place += rest % node.sizes.at(axis) * node.strides.at(axis);
    std::copy_n(before.data<std::byte>() + place, bytes, restored.data<std::byte>() + place);
  }
  return restored == before;
}

void Fail(SegmentJudge::Row& row, const std::string& cause) {
  if (Fails(row.result.verdict)) return;
  static_cast<Comparison&>(row.result) = {
      .verdict = Verdict::kDiverge, .evidence = Evidence::kObserved, .cause = cause};
  row.result.region.clear();
}

}  // namespace

Runnable NamedProgram(const SegmentCase& given) {
  Runnable runnable = ToProgram(given.c);
  Function& function = runnable.program.functions[0];
  std::set<std::string> taken;
  const auto name = [&](ValueId id, size_t variable) {
    const std::string& wish = given.names[variable].empty() ? "view" : given.names[variable];
    std::string key = wish;
    for (int copy = 2; !taken.insert(key).second; ++copy) key = Format("{}'{}", wish, copy);
    function.values[id].name = function.values[id].key = key;
  };
  for (const Op& op : function.body.ops) {
    if (op.kind == OpKind::kOperator)
      name(op.results[0], given.c.steps[op.location.line - 1].results[0].index);
  }
  for (size_t i = 0, argument = 0; i < given.c.variables.size(); ++i) {
    if (given.c.variables[i].source == Variable::Source::kInput)
      name(function.body.arguments[argument++], i);
  }
  return runnable;
}

SegmentJudge::Hashes SegmentJudge::HashesOfInputs(const Segment& graph) {
  Hashes hashes;
  std::set<size_t> roots;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (size_t k = 0; k < graph.node(i).sources.size(); ++k) {
      const std::optional<size_t> source = graph.node(i).sources[k];
      if (!source || !roots.insert(graph.tensors[*source].root).second) continue;
      const GgmlTensor& root = graph.tensors[graph.tensors[*source].root];
      if (!root.is_weight && root.before.defined()) hashes[{i, k}] = HashOf(root.before);
    }
  }
  return hashes;
}

void SegmentJudge::StartGraph(Hashes inputs) {
  inputs_ = std::move(inputs);
  nodes_ = 0;
  std::erase_if(traces_, [](const auto& entry) { return !entry.second.lasts; });
}

std::vector<SegmentJudge::Row> SegmentJudge::Judge(const Segment& segment) {
  std::vector<Row> rows;
  const auto give_up = [&](const std::string& cause, std::optional<size_t> culprit) {
    rows.assign(segment.nodes.size(), {});
    for (size_t i = 0; i < rows.size(); ++i) {
      OpResult& row = rows[i].result;
      row.op = OpNameOf(segment, i);
      row.verdict = culprit.value_or(i) == i ? Verdict::kUnsupported : Verdict::kInconclusive;
      row.cause = culprit.value_or(i) == i ? cause : "it may be fused with an unsupported op";
    }
  };
  try {
    rows = segment.nodes.size() == 1 ? std::vector{JudgeByTiles(segment)} : JudgeValues(segment);
  } catch (const UnsupportedStep& error) {
    give_up(error.what(), error.step());
  } catch (const UnsupportedError& error) {
    give_up(error.what(), {});
  } catch (const InputError& error) {
    give_up(Format("the reference refuses it: {}", error.what()), {});
  }
  CheckMemory(segment, rows);
  return rows;
}

SegmentJudge::Row SegmentJudge::JudgeByTiles(const Segment& segment) {
  const Tiling tiling = Tiling::Of(segment);
  if (tiling.each == tiling.rows) return JudgeValues(segment)[0];
  Row worst;
  std::optional<double> resolution;
  for (int64_t first = 0; first < tiling.rows && !Fails(worst.result.verdict);
       first += tiling.each) {
    Row row = JudgeValues(tiling.Tile(segment, first))[0];
    resolution = std::max(resolution, row.result.resolution);
    if (first > 0 && std::pair(Rank(row.result), row.result.ratio) <=
                         std::pair(Rank(worst.result), worst.result.ratio))
      continue;
    worst = std::move(row);
    worst.first_query = tiling.attends ? first : 0;
    if (!Fails(worst.result.verdict)) continue;
    worst.result.cause +=
        Format("; its indices count from {} {}, where the part starts that was judged",
               tiling.attends ? "query" : "weight row", first);
  }
  if (!Fails(worst.result.verdict)) worst.result.resolution = resolution;
  worst.result.type = Describe(DType::kF32, segment.node(0).shape());
  return worst;
}

std::vector<SegmentJudge::Row> SegmentJudge::JudgeValues(const Segment& segment) {
  const SegmentCase given = ToCase(segment);
  const Runnable runnable = NamedProgram(given);
  reference::Job job = JobOf(runnable);
  std::map<size_t, std::string> keys;  // By variable.
  for (const Op& op : job.function->body.ops) {
    if (op.kind == OpKind::kOperator)
      keys[given.c.steps[op.location.line - 1].results[0].index] =
          job.function->values[op.results[0]].key;
  }
  Observations observations;
  std::string kind;
  for (size_t i = 0; i < segment.nodes.size(); ++i) {
    const GgmlTensor& node = segment.node(i);
    if (node.after.defined())
      observations.values[keys.at(given.results[i].index)] = ContentsOf(node, node.after);
    const GgmlTensor& first = segment.tensors[node.sources[0].value_or(0)];
    kind += Format("{} {} {} {};", node.op, first.type, first.sizes[0], node.sizes[1] > 1);
  }
  job.profile = profile_;
  job.profile.likely_ggml_kernel = kernels_[kind];
  Judgement judgement = JudgeJob(job, observations);
  kernels_[kind] = judgement.ggml_kernel;
  if (diagnoses_left_ > 0 && std::ranges::any_of(judgement.ops, Fails, &OpResult::verdict)) {
    --diagnoses_left_;
    Diagnose(job, observations, nullptr, judgement);
  }

  std::vector<Row> rows;
  for (const Ref ref : given.results) {
    const auto own = std::ranges::find(judgement.ops, keys.at(ref.index), &OpResult::value);
    if (own == judgement.ops.end()) throw UnsupportedError("the reference could not go on to it");
    Row& row = rows.emplace_back(*own);
    const auto mismatch = std::ranges::find(
        judgement.mismatches, static_cast<size_t>(own - judgement.ops.begin()), &Mismatch::row);
    if (mismatch != judgement.mismatches.end()) row.mismatch = *mismatch;
    if (Fails(own->verdict)) row.c = given.c;
  }
  return rows;
}

// A node is judged on what it read. That alone would miss whatever spoils a value in between.
void SegmentJudge::CheckMemory(const Segment& segment, std::vector<Row>& rows) {
  std::set<uint64_t> written;
  for (size_t i = 0; i < segment.nodes.size(); ++i) {
    const GgmlTensor& node = segment.node(i);
    for (size_t k = 0; k < node.sources.size(); ++k) {
      const GgmlTensor& root = segment.tensors[segment.tensors[node.sources[k].value_or(0)].root];
      if (!node.sources[k] || root.is_weight || !root.before.defined() ||
          written.contains(root.address))
        continue;
      const size_t hash = HashOf(root.before);
      const auto given = inputs_.find({nodes_ + i, k});
      const Trace first = {given == inputs_.end() ? hash : given->second, root.lasts};
      if (std::exchange(traces_.try_emplace(root.address, first).first->second.hash, hash) != hash)
        Fail(rows[i], Format("its source {} has been written over since it was made", root.name));
    }
    const GgmlTensor& root = segment.tensors[node.root];
    if (rows.size() == 1 && segment.WritesPart(i) && Passes(rows[i].result.verdict) &&
        !KeepsToItsView(node, root.before))
      Fail(rows[i], Format("it writes outside its part of {}", root.name));
    written.insert(root.address);
    traces_.erase(root.address);
  }
  nodes_ += segment.nodes.size();
  for (const size_t index : segment.nodes) {
    const GgmlTensor& node = segment.tensors[index];
    const GgmlTensor& root = segment.tensors[node.root];
    if (node.after.defined()) traces_[root.address] = {HashOf(node.after), root.lasts};
  }
}

}  // namespace difftest::harness
