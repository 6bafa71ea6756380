// ONNX Runtime's ops on codes. Each means a float op between dequantizing and quantizing.

#include "reference/composites/onnx/node.h"
#include "reference/composites/quantization.h"
#include "reference/interpreter/tensors.h"

namespace difftest::reference::onnx {
namespace {

at::Tensor Single(const Node& n, const at::Tensor& x) { return x.defined() ? n.Reshape(x, {}) : x; }

at::Tensor Values(const Node& n, const at::Tensor& codes, const at::Tensor& scale,
                  const at::Tensor& zero_point) {
  return Dequantize(n, codes, {Single(n, scale), Single(n, zero_point)}, at::kFloat);
}

at::Tensor Values(const Node& n, const std::string& name) {
  return Values(n, n[name], n[name + "_scale"], n.Optional(name + "_zero_point"));
}

at::Tensor Codes(const Node& n, const at::Tensor& y, const std::string& name,
                 at::ScalarType dtype) {
  return Quantize(n, y,
                  {Single(n, n[name + "_scale"]), Single(n, n.Optional(name + "_zero_point"))},
                  RangeOf(DTypeOf(y.new_empty({}, dtype)).value_or(DType::kU8)), dtype);
}

template <typename Function>
auto OnValues(Function function) {
  return [=](const Node& n) { return Codes(n, function(n, Values(n, "X")), "Y", n.dtype()); };
}

auto OnTwo(const char* op) {
  return [=](const Node& n) {
    return Codes(n, n(op, {Values(n, "A"), Values(n, "B")}), "C", n.dtype());
  };
}

auto Pooled(const char* type) {
  return OnValues([=](const Node& n, const at::Tensor& x) {
    Expect(x.dim() >= 3, "it needs a batch of images");
    const int64_t channels = n.Is("channels_last") ? -1 : 1;
    const Stack y = n.Delegate(
        type, {{"X", x.movedim(channels, 1)}},
        {"auto_pad", "ceil_mode", "count_include_pad", "kernel_shape", "pads", "strides"});
    return y[0].toTensor().movedim(1, channels);
  });
}

// Before opset 13 it took all axes from that one on.
at::Tensor SoftmaxOfOpset(const Node& n, const at::Tensor& x) {
  const int64_t axis = n.Axis(x.dim(), -1);
  if (n.Whole("opset", 13) >= 13) return n("softmax.int", {x, axis});
  return n.Reshape(n("softmax.int", {n("flatten.using_ints", {x, axis}), axis}), x.sizes().vec());
}

at::Tensor ConcatCodes(const Node& n) {
  const std::vector<at::Tensor> triples = n.List("inputs");
  Expect(triples.size() % 3 == 0, "each input needs a scale and a zero point");
  std::vector<at::Tensor> parts;
  for (size_t i = 0; i < triples.size(); i += 3)
    parts.push_back(Values(n, triples[i], triples[i + 1], triples[i + 2]));
  return Codes(n, n("cat", {parts, n.Whole("axis", 0)}), "Y", triples[0].scalar_type());
}

at::Tensor WhereCodes(const Node& n) {
  return Codes(n, n("where.self", {n.In(0), Values(n, "A"), Values(n, "B")}), "C",
               n["A"].scalar_type());
}

at::Tensor IntegerSums(const Node& n, const QuantizedMatrix& a, const QuantizedMatrix& b) {
  for (const QuantizedMatrix& x : {a, b}) {
    Expect(x.codes.element_size() == 1 && at::isIntegralType(x.codes.scalar_type(), false) &&
               x.scale.is_floating_point(),
           "it needs codes of 8 bits, and floats for scales");
  }
  const Node::NamedInputs inputs = {{"A", a.codes},
                                    {"B", b.codes},
                                    {"a_zero_point", a.zero_point},
                                    {"b_zero_point", b.zero_point}};
  return n.Delegate("MatMulInteger", inputs)[0].toTensor();
}

at::Tensor Rescaled(const Node& n, const at::Tensor& sums, const QuantizedMatrix& a,
                    const QuantizedMatrix& b) {
  return n("mul.Tensor",
           {n.Cast(sums, at::kFloat), n("mul.Tensor", {n.Widen(a.scale), n.Widen(b.scale)})});
}

QuantizedMatrix WeightsOf(const Node& n) {
  return {n["B"], n["b_scale"], n.Optional("b_zero_point")};
}

at::Tensor QuantizedGemm(const Node& n) {
  QuantizedMatrix a = {n.In(0), n["a_scale"], n["a_zero_point"]};
  QuantizedMatrix b = WeightsOf(n);
  Expect(a.codes.dim() == 2 && b.codes.dim() == 2, "it needs two matrices");
  if (n.Is("transA")) a.codes = a.codes.t();
  if (n.Is("transB")) b.codes = b.codes.t();
  at::Tensor sums = IntegerSums(n, a, b);
  if (n.Has("C")) sums = n("add.Tensor", {sums, n["C"].expand(sums.sizes())});
  const at::Tensor y = n("mul.Scalar", {Rescaled(n, sums, a, b), n.Real("alpha", 1)});
  return n.Has("Y_scale") ? Codes(n, y, "Y", n["Y_zero_point"].scalar_type()) : y;
}

at::Tensor DynamicMatMul(const Node& n) {
  const Stack a = n.Delegate("DynamicQuantizeLinear", {{"x", n.In(0)}}, {}, 3);
  return ProductInFloat(n, {a[0].toTensor(), a[1].toTensor(), a[2].toTensor()}, WeightsOf(n),
                        n.Optional("bias"));
}

auto AsOnnxHasIt(const char* type, const std::string& side) {
  return [=](const Node& n) {
    const std::string zero_point = side + "_zero_point";
    return n.Delegate(
        type, {{"x", n.In(0)}, {side + "_scale", n.In(1)}, {zero_point, n.Optional(zero_point)}},
        {"axis"});
  };
}

}  // namespace

at::Tensor ProductInFloat(const Node& n, const QuantizedMatrix& a, const QuantizedMatrix& b,
                          const at::Tensor& bias) {
  at::Tensor y = Rescaled(n, IntegerSums(n, a, b), a, b);
  // An engine that splits it into steps dequantizes first, and may store those values.
  const bool is_per_tensor =
      a.scale.numel() == 1 && (!a.zero_point.defined() || a.zero_point.numel() == 1);
  if (n.context().stores_steps && is_per_tensor) {
    const at::Tensor weights = Dequantize(n, b.codes, {b.scale, b.zero_point}, at::kFloat);
    y = n.Reshape(n("matmul", {Values(n, a.codes, a.scale, a.zero_point), weights}),
                  y.sizes().vec());
  }
  return n.Cast(bias.defined() ? n("add.Tensor", {y, n.Widen(bias)}) : y, b.scale.scalar_type());
}

Table IntegerLayers() {
  return {
      {"DequantizeLinear", AsOnnxHasIt("DequantizeLinear", "x")},
      {"DynamicQuantizeMatMul", DynamicMatMul},
      {"MatMulIntegerToFloat",
       [](const Node& n) {
         return ProductInFloat(n, {n.In(0), n["a_scale"], n.Optional("a_zero_point")}, WeightsOf(n),
                               n.Optional("bias"));
       }},
      {"QGemm", QuantizedGemm},
      {"QLinearAdd", OnTwo("add.Tensor")},
      {"QLinearAveragePool", Pooled("AveragePool")},
      {"QLinearConcat", ConcatCodes},
      {"QLinearGlobalAveragePool", Pooled("GlobalAveragePool")},
      {"QLinearLeakyRelu", OnValues([](const Node& n, const at::Tensor& x) {
         return n("leaky_relu", {x, n.Real("alpha", 0.01F)});
       })},
      {"QLinearMul", OnTwo("mul.Tensor")},
      {"QLinearSigmoid",
       OnValues([](const Node& n, const at::Tensor& x) { return n("sigmoid", {x}); })},
      {"QLinearSoftmax", OnValues(SoftmaxOfOpset)},
      {"QLinearWhere", WhereCodes},
      {"QuantizeLinear", AsOnnxHasIt("QuantizeLinear", "y")},
  };
}

}  // namespace difftest::reference::onnx
