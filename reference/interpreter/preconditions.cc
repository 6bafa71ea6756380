#include "reference/interpreter/preconditions.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/error.h"
#include "ir/format.h"
#include "ir/tensor.h"
#include "reference/interpreter/operator.h"

namespace difftest::reference {
namespace {

using Sizes = std::vector<int64_t>;

// The arguments of one call, by the names of its schema.
class Arguments {
 public:
  Arguments(const c10::FunctionSchema& schema, const Stack& stack)
      : schema_(&schema), stack_(&stack) {}

  // None if the op has no such argument.
  c10::IValue operator[](std::string_view name) const {
    const std::optional<int> place = schema_->argumentIndexWithName(name);
    return place ? stack_->at(*place) : c10::IValue();
  }
  at::Tensor Tensor(std::string_view name) const { return (*this)[name].toTensor(); }
  int64_t Int(std::string_view name) const { return (*this)[name].toInt(); }
  bool IsTrue(std::string_view name) const { return (*this)[name] == true; }

 private:
  const c10::FunctionSchema* schema_;
  const Stack* stack_;
};

void NormalizesChannels(const Arguments& in) {
  const at::Tensor x = in.Tensor("input");
  Expect(x.dim() >= 2, "the input has no channel axis");
  for (const char* name : {"weight", "bias", "running_mean", "running_var"}) {
    ForEachTensor(in[name], [&](const at::Tensor& vector) {
      if (vector.numel() != x.size(1) || !vector.is_floating_point())
        throw InputError(Format("its operand '{}' needs a float for each channel", name));
    });
  }
  Expect((in["running_mean"].isTensor() && in["running_var"].isTensor()) || in.IsTrue("training") ||
             in.IsTrue("use_input_stats"),
         "the running statistics are missing");
}

void NormalizesGroups(const Arguments& in) {
  const at::Tensor x = in.Tensor("input");
  Expect(x.dim() >= 2 && x.size(0) == in.Int("N") && x.size(1) == in.Int("C"),
         "N and C are not the input's");
}

void NormalizesWeights(const Arguments& in) {
  const at::Tensor v = in.Tensor("v");
  if (v.numel() == 0) throw UnsupportedError("LibTorch divides by zero if v is empty");
  if (in.Int("dim") == -1) return;
  const int64_t axis = c10::maybe_wrap_dim(in.Int("dim"), v.dim(), false);
  Sizes norms(v.dim(), 1);
  norms[axis] = v.size(axis);
  Expect(in.Tensor("g").sizes() == norms, "g does not have the shape of the norms of v");
}

void SharesHeads(const at::Tensor& query, const at::Tensor& other) {
  Expect(query.dim() >= 3 && other.dim() >= 3 && query.size(-3) % other.size(-3) == 0,
         "the heads of the keys and values do not divide those of the queries");
}

// Where a tensor is empty, LibTorch returns before it has looked at the shapes.
void Attends(const Arguments& in) {
  Expect(in["dropout_p"].toDouble() >= 0, "the rate of dropout is negative");
  for (const char* name : {"query", "key", "value", "attn_mask"}) {
    ForEachTensor(in[name], [&](const at::Tensor& x) {
      if (x.numel() == 0) throw UnsupportedError("the reference does not attend over nothing");
    });
  }
  Expect(in.Tensor("key").size(-2) == in.Tensor("value").size(-2), "it needs a value for each key");
  if (!in.IsTrue("enable_gqa")) return;
  for (const char* name : {"key", "value"}) SharesHeads(in.Tensor("query"), in.Tensor(name));
}

void AttendsInBlocks(const Arguments& in) {
  Attends(in);
  const at::Tensor query = in.Tensor("query");
  const at::Tensor key = in.Tensor("key");
  SharesHeads(query, key);
  Expect(key.sizes() == in.Tensor("value").sizes() && key.size(0) == query.size(0),
         "the queries, keys and values do not fit one another");
}

void FillsBags(const Arguments& in) {
  const at::Tensor offsets = in.Tensor("offsets");
  Expect(in.Tensor("indices").dim() == 1 && offsets.dim() == 1,
         "the indices and the offsets have to be vectors");
  if (offsets.numel() <= (in.IsTrue("include_last_offset") ? 1 : 0))
    throw UnsupportedError("the reference needs at least one bag");
  Expect(offsets.diff().ge(0).all().item<bool>(), "the offsets go down");
}

// `gates` is 4 for an LSTM, whose first state may be projected to fewer features than its second.
template <int64_t gates>
void Recurs(const Arguments& in) {
  if (in["input"].isNone()) return;  // A packed sequence.
  const at::Tensor x = in.Tensor("input");
  const int64_t directions = in.IsTrue("bidirectional") ? 2 : 1;
  const int64_t count = std::clamp<int64_t>(in.Int("num_layers"), 0, kMaxSize) * directions;
  Sizes features;
  ForEachTensor(in["hx"], [&](const at::Tensor& state) {
    Expect(x.dim() == 3 && state.dim() == 3 && state.size(0) == count &&
               state.size(1) == x.size(in.IsTrue("batch_first") ? 0 : 1),
           "the state does not fit the layers and the batch");
    features.push_back(state.size(2));
  });
  const std::vector<at::Tensor> parameters = in["params"].toTensorVector();
  Expect(!features.empty() && count <= std::ssize(parameters), "a state or a weight is missing");

  const int64_t rows = gates * features.back();
  std::vector<Sizes> shapes;
  for (int64_t i = 0; i < count; ++i) {
    shapes.push_back({rows, i < directions ? x.size(2) : directions * features[0]});
    shapes.push_back({rows, features[0]});
    if (in.IsTrue("has_biases")) shapes.insert(shapes.end(), 2, {rows});
    if (features[0] != features.back()) shapes.push_back(features);
  }
  Expect(std::ranges::equal(parameters, shapes,
                            [&](const at::Tensor& parameter, const Sizes& shape) {
                              return parameter.sizes() == shape && parameter.dtype() == x.dtype();
                            }),
         "the parameters do not fit the input and the state");
}

void Transforms(const Arguments& in) {
  const at::Tensor x = in.Tensor("self");
  const Sizes axes = in["dim"].toIntVector();
  const std::set<int64_t> distinct(axes.begin(), axes.end());
  Expect(!axes.empty() && distinct.size() == axes.size() && *distinct.begin() >= 0 &&
             *distinct.rbegin() < x.dim(),
         "an axis is out of range, or is given twice");
  Expect(in["last_dim_size"].isNone() || in.Int("last_dim_size") / 2 + 1 == x.size(axes.back()),
         "the length does not fit the spectrum");
}

void PoolsAdaptively(const Arguments& in) {
  const at::IntArrayRef sizes = in.Tensor("self").sizes();
  const size_t sides = in["output_size"].toListRef().size();
  Expect(sizes.size() == sides + 1 || sizes.size() == sides + 2, "the input has the wrong rank");
  Expect(std::ranges::count(sizes.slice(sizes.size() - sides), 0) == 0, "the image is empty");
}

void Antialiases(const Arguments& in) {
  for (const auto& [axis, name] : {std::pair(0, "scales_h"), {1, "scales_w"}}) {
    if (!in[name].isDouble() || in[name].toDouble() <= 0 || in.IsTrue("align_corners")) continue;
    const double covered =
        static_cast<double>(in.Tensor("self").size(axis - 2)) * in[name].toDouble();
    Expect(static_cast<double>(in["output_size"].toIntVector().at(axis)) <= covered + 1,
           "at that scale, the output reaches past the input");
  }
}

void TakesSoftmax(const Arguments& in) {
  Expect(in["dtype"].isNone() ? in.Tensor("self").is_floating_point()
                              : c10::isFloatingType(in["dtype"].toScalarType()),
         "softmax needs floats");
}

void TakesRemainder(const Arguments& in) {
  const int64_t divisor = in.Int("b");
  Expect(divisor != 0 && (divisor != -1 || in.Int("a") != INT64_MIN), "the quotient is undefined");
  if (divisor > INT64_MAX / 2 || divisor < INT64_MIN / 2)
    throw UnsupportedError("LibTorch overflows with a divisor of this size");
}

using Check = void (*)(const Arguments&);

// By the op's name, with its overload or for all of them.
Check CheckOf(const std::string& name) {
  static const std::map<std::string, Check> kChecks = {
      {"Int.float",
       [](const Arguments& in) {
         Expect(std::abs(in["a"].toDouble()) < 0x1p63, "the number is out of range for an int");
       }},
      {"_embedding_bag", FillsBags},
      {"_fft_c2c", Transforms},
      {"_fft_c2r", Transforms},
      {"_fft_r2c", Transforms},
      {"_local_scalar_dense",
       [](const Arguments& in) {
         Expect(in.Tensor("self").numel() == 1, "the tensor does not have just one element");
       }},
      {"_log_softmax", TakesSoftmax},
      {"_native_batch_norm_legit", NormalizesChannels},
      {"_native_batch_norm_legit_no_training", NormalizesChannels},
      {"_safe_softmax", TakesSoftmax},
      {"_scaled_dot_product_flash_attention_for_cpu", AttendsInBlocks},
      {"_softmax", TakesSoftmax},
      {"_upsample_bicubic2d_aa", Antialiases},
      {"_upsample_bilinear2d_aa", Antialiases},
      {"_weight_norm", NormalizesWeights},
      {"adaptive_avg_pool1d", PoolsAdaptively},
      {"adaptive_avg_pool2d", PoolsAdaptively},
      {"adaptive_avg_pool3d", PoolsAdaptively},
      {"batch_norm", NormalizesChannels},
      {"embedding_bag", FillsBags},
      {"gru", Recurs<3>},
      {"instance_norm", NormalizesChannels},
      {"log_softmax", TakesSoftmax},
      {"lstm", Recurs<4>},
      {"native_batch_norm", NormalizesChannels},
      {"native_group_norm", NormalizesGroups},
      {"pixel_unshuffle",
       [](const Arguments& in) {
         if (in.Tensor("self").numel() == 0)
           throw UnsupportedError("LibTorch leaves an empty tensor its shape");
       }},
      {"remainder.int", TakesRemainder},
      {"rnn_relu", Recurs<1>},
      {"rnn_tanh", Recurs<1>},
      {"scaled_dot_product_attention", Attends},
      {"softmax", TakesSoftmax},
  };
  const auto found = kChecks.find(name);
  return found == kChecks.end() ? nullptr : found->second;
}

// The least and the most that the whole numbers of an argument may be.
std::optional<std::pair<int64_t, int64_t>> RangeOf(const c10::FunctionSchema& schema,
                                                   const c10::Argument& argument) {
  const auto choices = [](auto count) { return std::pair(0, static_cast<int64_t>(count) - 1); };
  c10::TypePtr type = argument.real_type();
  if (type->kind() == c10::TypeKind::OptionalType) type = type->containedType(0);
  if (type->kind() == c10::TypeKind::ScalarTypeType) return choices(at::ScalarType::Undefined);
  if (type->kind() == c10::TypeKind::LayoutType) return choices(at::Layout::NumOptions);
  if (type->kind() == c10::TypeKind::MemoryFormatType) return choices(at::MemoryFormat::NumOptions);

  const std::string& name = argument.name();
  if (name == "normalization" || name == "interpolation_mode" || name == "padding_mode")
    return choices(3);
  const auto has = [&](std::string_view other) {
    return schema.argumentIndexWithName(other).has_value();
  };
  const bool is_of_window =
      (has("kernel_size") || has("dilation")) && (name == "kernel_size" || name == "stride" ||
                                                  name == "dilation" || name.ends_with("padding"));
  if (is_of_window) return std::pair(0, kMaxSize);
  if (has("dim") && (name == "step" || name == "chunks")) return std::pair(0, kMaxSize);
  if (name == "stride" && has("storage_offset")) return std::pair(0, kMaxSize);
  if (name == "repeats" || schema.name() == "aten::tile") return std::pair(0, kMaxSize);
  // LibTorch negates the one, and adds to the other.
  if (name == "alpha" || name == "step") return std::pair(INT64_MIN / 2, INT64_MAX / 2);
  return std::nullopt;
}

}  // namespace

std::vector<Precondition> PreconditionsOf(const c10::FunctionSchema& schema) {
  std::vector<Precondition> all;
  for (size_t i = 0; i < schema.arguments().size(); ++i) {
    const auto range = RangeOf(schema, schema.arguments()[i]);
    if (!range) continue;
    all.emplace_back([i, range = *range, name = schema.arguments()[i].name()](const Stack& stack) {
      ForEachLeaf(stack.at(i), [&](const c10::IValue& x) {
        if (x.isInt() && (x.toInt() < range.first || x.toInt() > range.second))
          throw InputError(Format("its operand '{}' is out of range: {}", name, x.toInt()));
      });
    });
  }
  const std::string stem = schema.name().substr(schema.name().rfind(':') + 1);
  for (const Check check :
       {CheckOf(stem), CheckOf(Format("{}.{}", stem, schema.overload_name()))}) {
    if (check != nullptr)
      all.emplace_back([check, &schema](const Stack& stack) { check({schema, stack}); });
  }
  return all;
}

void Expect(bool holds, std::string_view what_is_wrong) {
  if (!holds) throw InputError(std::string(what_is_wrong));
}

}  // namespace difftest::reference
