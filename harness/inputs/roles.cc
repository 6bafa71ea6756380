#include "harness/inputs/roles.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <string_view>

#include "ir/op_name.h"

namespace difftest::harness {
namespace {

using enum Role;

// "aten.add_.Tensor" gives "add".
std::string_view Stem(const Op& op) {
  const std::string_view name = StemOf(op.name);
  return name.substr(0, name.size() - (name.ends_with('_') ? 1 : 0));
}

// MIL's operands have names.
Role RoleOf(std::string_view stem, std::string_view name) {
  const bool is_compressed = stem.starts_with("constexpr_") || stem == "dequantize";
  if (is_compressed &&
      (name == "quantized_data" || name == "data" || name == "indices" || name == "input"))
    return kCodes;
  if (stem == "pixel_buffer_to_tensor") return kCodes;
  if (name == "scale") return is_compressed ? kStep : kPositive;
  if (name == "zero_point" || name == "offset") return kZeroPoint;
  if (name.starts_with("weight") || (stem == "matmul" && name == "y")) return kFilter;
  if (name == "bias" || (stem == "layer_norm" && name == "beta") || stem == "add" || stem == "sub")
    return kBias;
  if (name == "gamma" || stem == "mul") return kScale;
  const bool divides = (stem == "real_div" || stem == "floor_div") && name == "y";
  return divides || stem == "log" || stem == "sqrt" || stem == "rsqrt" || stem == "inverse"
             ? kPositive
             : kPlain;
}

// By operand.
std::vector<Role> RolesIn(const Op& op) {
  static const std::map<std::vector<Role>, std::set<std::string_view>> kStemsWith = {
      {{kPlain, kFilter, kBias},
       {"conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d",
        "convolution", "_convolution", "linear", "Conv", "ConvTranspose", "Gemm"}},
      {{kBias, kPlain, kFilter}, {"baddbmm", "addmm"}},
      {{kPlain, kScale, kBias, kBias, kPositive},
       {"_native_batch_norm_legit", "native_batch_norm", "instance_norm", "batch_norm",
        "_native_batch_norm_legit_no_training", "BatchNormalization"}},
      {{kPlain, kPlain, kScale, kBias}, {"native_layer_norm", "group_norm", "layer_norm"}},
      {{kPlain, kScale, kBias}, {"native_group_norm", "LayerNormalization"}},
      {{kPlain, kPlain, kScale}, {"rms_norm"}},
      {{kPlain, kFilter}, {"mm", "bmm", "matmul", "MatMul"}},
      {{kTable}, {"embedding", "Gather"}},
      {{kBias, kBias}, {"add", "sub", "Add"}},
      {{kScale, kScale}, {"mul", "Mul"}},
      {{kPlain, kPositive}, {"div", "Div"}},
      {{kPositive}, {"log", "reciprocal", "rsqrt", "sqrt", "Log", "Sqrt"}},
      {{kCodes, kStep, kZeroPoint},
       {"_make_per_channel_quantized_tensor", "_make_per_tensor_quantized_tensor",
        "dequantize_per_channel", "dequantize_per_channel_group", "dequantize_per_tensor",
        "DequantizeLinear"}},
      {{kPlain, kStep, kZeroPoint},
       {"fake_quantize_per_channel_affine", "fake_quantize_per_channel_affine_cachemask",
        "fake_quantize_per_tensor_affine", "quantize_per_channel", "quantize_per_channel_group",
        "quantize_per_tensor", "QuantizeLinear"}},
  };
  if (op.kind != OpKind::kOperator) return {};
  std::vector<Role> roles;
  for (const std::string& name : op.operand_names) {
    if (op.name.starts_with("mil.")) roles.push_back(RoleOf(Stem(op), name));
  }
  for (const auto& [listed, stems] : kStemsWith) {
    if (roles.empty() && stems.contains(Stem(op))) roles = listed;
  }
  roles.resize(op.operands.size());
  return roles;
}

std::optional<size_t> PlaceOf(Role role, const Op& op) {
  const std::vector<Role> roles = RolesIn(op);
  const auto found = std::ranges::find(roles, role);
  return found == roles.end() ? std::nullopt : std::optional<size_t>(found - roles.begin());
}

// Whether the result holds the first operand's elements, near enough.
bool PassesOn(const Op& op) {
  static const std::set<std::string_view> kStems = {"cast",        "expand_dims",
                                                    "identity",    "slice_by_index",
                                                    "_to_copy",    "_unsafe_view",
                                                    "alias",       "clone",
                                                    "contiguous",  "convert_element_type",
                                                    "copy",        "detach",
                                                    "expand",      "flatten",
                                                    "masked_fill", "permute",
                                                    "reshape",     "select",
                                                    "slice",       "squeeze",
                                                    "t",           "to",
                                                    "transpose",   "unsqueeze",
                                                    "view",        "Cast",
                                                    "Expand",      "Flatten",
                                                    "Identity",    "Reshape",
                                                    "Slice",       "Squeeze",
                                                    "Transpose",   "Unsqueeze"};
  // A variance has its epsilon added before the root is taken.
  if (op.kind == OpKind::kAlias || op.kind == OpKind::kCopy || op.name == "aten.add.Scalar")
    return true;
  return op.kind == OpKind::kOperator &&
         (kStems.contains(Stem(op)) || Stem(op).starts_with("fake_quantize"));
}

}  // namespace

Roles::Roles(const Program& program) : weight_count_(program.weights.size()) {
  size_t count = weight_count_;
  for (const Function& function : program.functions) {
    first_ids_[&function] = count;
    count += function.values.size();
  }
  parents_.resize(count);
  std::iota(parents_.begin(), parents_.end(), 0);
  uses_.resize(count);
  for (const auto step :
       {&Roles::JoinAcross, &Roles::NoteUses, &Roles::NoteMasks, &Roles::NoteCodes}) {
    for (const Function& function : program.functions) {
      ForEachOp(function,
                [&](const Function&, const Op& op) { (this->*step)(program, function, op); });
    }
  }
}

size_t Roles::Find(size_t id) const {
  while (parents_[id] != id) id = parents_[id];
  return id;
}

void Roles::Join(size_t a, size_t b) {
  const auto [low, high] = std::minmax({Find(a), Find(b)});
  if (high >= weight_count_) parents_[high] = low;
}

void Roles::JoinAcross(const Program& program, const Function& function, const Op& op) {
  const auto operand = [&](size_t i) { return Id(function, op.operands[i]); };
  if (op.kind == OpKind::kWeight) Join(op.target, Id(function, op.results[0]));
  if (const auto* integer = std::get_if<int64_t>(&op.constant))
    integers_[Id(function, op.results[0])] = *integer;
  const bool has_ends = !op.operands.empty() && !op.results.empty();
  if (has_ends && PassesOn(op)) {
    Join(operand(op.FindOperand("x").value_or(0)), Id(function, op.results[0]));
  } else if (has_ends && PlaceOf(kCodes, op)) {
    // A dequantized weight is as large as its scale or its palette.
    const std::optional<size_t> size =
        op.FindOperand("lut") ? op.FindOperand("lut") : PlaceOf(kStep, op);
    if (size && Find(operand(*size)) < weight_count_)
      Join(operand(*size), Id(function, op.results[0]));
  }

  if (op.name == "aten.copy_" && op.operands.size() > 1) Join(operand(0), operand(1));
  if (op.kind == OpKind::kCall) {
    const Function& callee = program.functions[op.target];
    for (size_t i = 0; i < op.operands.size(); ++i)
      Join(operand(i), Id(callee, callee.body.arguments[i]));
  }
}

void Roles::NoteUses(const Program& program, const Function& function, const Op& op) {
  const auto operand = [&](size_t i) { return Find(Id(function, op.operands[i])); };
  const std::vector<Role> roles = RolesIn(op);
  for (size_t i = 0; i < roles.size(); ++i) {
    Use& use = uses_[operand(i)];
    use.role = std::max(use.role, roles[i]);
    // The size of what comes out of its gates says nothing of its weights'.
    if (op.name == "mil.lstm") continue;
    if (roles[i] == kFilter && operand(i) < weight_count_ && !op.results.empty()) {
      levers_[&op] = {operand(i), true, i};
      filter_behind_[Find(Id(function, op.results[0]))] = operand(i);
    } else if (roles[i] == kFilter) {
      const auto behind =
          filter_behind_.find(operand(op.FindOperand("x").value_or(i > 0 ? i - 1 : 0)));
      if (behind != filter_behind_.end()) levers_[&op] = {behind->second, false, i};
    } else if (roles[i] == kTable && op.operands.size() > 1) {
      const Shape table = operand(i) < weight_count_
                              ? program.weights[operand(i)].shape
                              : function.values[op.operands[i]].type.shape.value_or(Shape());
      std::optional<int64_t>& limit = uses_[operand(1)].index_limit;
      const std::optional<size_t> place = op.FindOperand("axis");
      const int64_t axis =
          place && integers_.contains(operand(*place)) ? integers_.at(operand(*place)) : 0;
      const int64_t rows = axis >= 0 && axis < std::ssize(table) ? table[axis] : 0;
      if (rows > 0) limit = std::min(rows, limit.value_or(rows));
    }
  }
}

void Roles::NoteMasks(const Program& /*program*/, const Function& function, const Op& op) {
  const auto operand = [&](size_t i) { return Find(Id(function, op.operands[i])); };
  if (const auto* real = std::get_if<double>(&op.constant); real != nullptr && *real <= -1e4)
    huge_negatives_.insert(Id(function, op.results[0]));
  if (op.operands.size() < 2 || op.results.empty()) return;
  if (op.name == "aten.rsub.Scalar") complemented_[Find(Id(function, op.results[0]))] = operand(0);
  if (Stem(op) == "mul" && complemented_.contains(operand(0)) &&
      huge_negatives_.contains(operand(1)))
    uses_[complemented_.at(operand(0))].role = kMask;
}

void Roles::NoteCodes(const Program& program, const Function& function, const Op& op) {
  const std::optional<size_t> codes = PlaceOf(kCodes, op);
  if (!codes && !PlaceOf(kZeroPoint, op)) return;
  const auto operand = [&](size_t i) { return Find(Id(function, op.operands[i])); };
  std::optional<Range> range;
  if (codes && operand(*codes) < weight_count_) {
    const Weight& weight = program.weights[operand(*codes)];
    range = RangeOf(weight.dtype, weight.bits);
  } else if (const std::optional<DType> dtype =
                 codes ? function.values[op.operands[*codes]].type.dtype : std::nullopt) {
    range = RangeOf(*dtype);
  }
  // PyTorch's ops state their limits, and keep four-bit codes in bytes.
  const size_t limits =
      Stem(op).find("per_channel") != std::string_view::npos && !Stem(op).ends_with("_group") ? 4
                                                                                              : 3;
  if (op.operands.size() > limits + 1 && integers_.contains(operand(limits)) &&
      integers_.contains(operand(limits + 1))) {
    range = {static_cast<double>(integers_.at(operand(limits))),
             static_cast<double>(integers_.at(operand(limits + 1)))};
  }
  if (!range || range->highest <= range->lowest || range->highest - range->lowest > 0x1p32) return;
  for (const Role role : {kCodes, kStep, kZeroPoint}) {
    if (const std::optional<size_t> place = PlaceOf(role, op)) uses_[operand(*place)].codes = range;
  }
}

std::optional<Roles::Lever> Roles::LeverOf(const Op& op) const {
  const auto found = levers_.find(&op);
  return found == levers_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace difftest::harness
