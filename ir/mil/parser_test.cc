#include <cmath>

#include "ir/files/file.h"
#include "ir/mil/printer.h"
#include "ir/testing.h"

namespace difftest::mil {
namespace {

using test::FailsWith;
using test::MilText;
using testing::ElementsAre;

constexpr std::string_view kEveryForm = R"(A title
program(1.0)
[buildInfo = dict<tensor<string, []>, tensor<string, []>>({{"coremlc-version", "3404.23.1"}})]
{
    func main<ios16>(tensor<fp16, [1, ?]> input, state<tensor<fp16, [2]>> state, pixel_buffer<FMT_32BGRA, shape=[4, 6]> bool)
        [FlexibleShapeInformation = tuple<tuple<string, dict<string, tensor<int32, [?]>>>, tuple<string, dict<string, list<tensor<int32, [2]>, ?>>>>((("DefaultShapes", {{"input", [1, 3]}}), ("RangeDims", {{"input", [[1, 1], [1, 9]]}})))] {
            tensor<fp16, [2, 2]> values = const()[name = tensor<string, []>("v"), val = tensor<fp16, [2, 2]>([[-0x1.5p-17, 0.1], [-inf, 2]])];
            tensor<fp16, [2]> dense = constexpr_affine_dequantize()[axis = int32(0), quantized_data = tensor<int8, [2]>([-128, 7]), scale = fp16(2), zero_point = int8(1)];
            tensor<fp16, [1, 2]> top, tensor<fp16, [1, 2]> bottom = split<ios17>(axis = int32(0), num_splits = int32(2), x = values);
            tensor<fp16, [3, 2]> joined = concat(axis = int32(0), values = (top, bottom, tensor<fp16, [1, 2]>([[1, 2]])));
            tensor<fp16, [2]> chosen = cond(pred = bool(true)) { tensor<fp16, [2]> a = relu(x = dense); } -> (a) { } -> (dense);
            write_state(input = state, data = chosen);
        } -> (joined, chosen);
})";

const Op& OpCalled(const Program& program, const std::string& name) {
  const std::vector<Op>& ops = program.Entry().body.ops;
  return ops.at(std::ranges::find(ops, name, &Op::name) - ops.begin());
}

TEST(Mil, ReadsEveryForm) {
  const Program program = ParseProgram(kEveryForm);
  const Function& main = program.Entry();
  EXPECT_EQ(main.values[main.body.arguments[0]].type.shape, (Shape{1, kDynamic}));
  EXPECT_EQ(main.suggested_shapes.at(main.body.arguments[0]).largest, (Shape{1, 9}));
  EXPECT_EQ(main.values[main.body.arguments[2]].type.shape, (Shape{4, 6, 4}));
  EXPECT_THAT(test::ValuesOf(program.weights[0].data),
              ElementsAre(-0x1.5p-17, 0x1.998p-4, -HUGE_VAL, 2));
  EXPECT_THAT(OpCalled(program, "mil.constexpr_affine_dequantize").operand_names,
              ElementsAre("axis", "quantized_data", "scale", "zero_point"));
  EXPECT_EQ(OpCalled(program, "mil.split").results.size(), 2);
  EXPECT_EQ(OpCalled(program, "mil.split").location.line, 9);
  EXPECT_EQ(OpCalled(program, "mil.cond").regions.size(), 2);
  EXPECT_EQ(OpCalled(program, "mil.write_state").operands.back(), main.body.arguments[1]);
}

void ExpectFixedPoint(const Program& program) {
  const std::string text = Print(program);
  const Program again = ParseProgram(text);
  EXPECT_EQ(Print(again), text);
  ASSERT_EQ(again.weights.size(), program.weights.size());
  for (size_t i = 0; i < again.weights.size(); ++i) {
    EXPECT_TRUE(program.weights[i].blob || again.weights[i].data == program.weights[i].data)
        << program.weights[i].name();
  }
}

TEST(Mil, PrintingIsAFixedPoint) {
  ExpectFixedPoint(ParseProgram(kEveryForm));
  ExpectFixedPoint(ReadProgram(test::SourcePath("corpus/pinned/ops.mlmodelc")));
}

TEST(Mil, OtherPeoplesFilesParseAndPrint) {
  SKIP_UNLESS_PRESENT(test::SharedPath("public/mil"));
  ExpectFixedPoint(ReadProgram(test::SharedPath("models/video_segmentation.mil")));
  for (const auto& entry : std::filesystem::directory_iterator(test::SharedPath("public/mil"))) {
    if (entry.is_directory()) ExpectFixedPoint(ReadProgram(entry.path()));
  }
}

TEST(Mil, ErrorsNameTheLineTheColumnAndTheCause) {
  for (const auto& [statement, message] : std::vector<std::pair<std::string, std::string>>{
           {"fp16 y = relu(x = z);", "<text>:4:19: 'z' is not defined"},
           {"fp16 x = relu(x = x);", "4:1: 'x' is defined twice"},
           {"fp16 y = add(x = x, x = x);", "'x' is given twice"},
           {"tensor<fp15, [1]> y = relu(x = x);", "4:8: 'fp15' is not a type"},
           {"int8 y = const()[val = int8(128)];", "4:29: '128' is no value of this type"},
           {"int4 y = const()[val = int4(8)];", "'8' is no value of this type"},
           {"fp16 y = const()[val = fp32(1)];", "'y' is declared as fp16, but its value is fp32"},
           {"tensor<fp16, [2]> y = const()[val = tensor<fp16, [2]>([1])];",
            "should have 2 entries"},
           {"tensor<fp16, [99999999999, 9]> y = relu(x = x);", "too large"},
           {"write_state(data = x, input = x);", "a state as its 'input'"},
           {"fp16 y = relu(x = x)", "5:1: expected ';'"}}) {
    const std::string text = MilText("fp16 x", statement, "x");
    EXPECT_THAT([&] { ParseProgram(text); }, FailsWith(message));
  }
}

TEST(Mil, EveryTruncationIsAnError) {
  for (size_t length = kEveryForm.find('{'); length < kEveryForm.size(); ++length) {
    EXPECT_THROW(ParseProgram(kEveryForm.substr(0, length)), InputError) << length;
  }
}

TEST(Mil, AnUncompiledPackageIsToldHowToBeCompiled) {
  const test::Scratch scratch;
  WriteFile(scratch / "net.mlpackage/Manifest.json", "{}");
  EXPECT_THAT([&] { ReadProgram(scratch / "net.mlpackage"); },
              FailsWith("xcrun coremlcompiler compile"));
}

}  // namespace
}  // namespace difftest::mil
