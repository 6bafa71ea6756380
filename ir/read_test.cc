#include "ir/read.h"

#include <regex>

#include "ir/files/file.h"
#include "ir/format.h"
#include "ir/mlir/printer.h"
#include "ir/testing.h"

namespace difftest {
namespace {

using test::FailsWith;
using testing::Contains;
using testing::ElementsAre;
using testing::Not;

std::string Sample(const std::string& name) {
  return std::string(FileContents(test::SourcePath("ir/mlir/testdata/" + name + ".mlir")).text());
}

std::vector<std::string> OperatorsOf(const Program& program) {
  std::vector<std::string> names;
  ForEachReachableOp(program, program.Entry(), [&](const Function&, const Op& op) {
    if (op.kind == OpKind::kOperator) names.push_back(op.name);
  });
  return names;
}

// A function of `%x` whose body starts on line 2.
auto Reading(const std::string& body) {
  return [=] {
    ParseProgram("func.func @f(%x: !torch.vtensor<[2],f32>) {\n" + body + "\nreturn\n}", "m.mlir");
  };
}

TEST(Read, ChoosesOverloadsThatNpcompLeavesOut) {
  const Program program = ParseProgram(Sample("npcomp"));
  EXPECT_THAT(OperatorsOf(program), ElementsAre("aten.add.Tensor", "aten.flatten.using_ints"));
  EXPECT_EQ(program.Entry().location.line, 4);
  EXPECT_EQ(program.weights.at(0).name(), "cst");
  EXPECT_FALSE(program.weights.at(0).data.defined());
}

TEST(Read, NamesWeightsBySlotPathAndKeepsThemTied) {
  const Program program = ParseProgram(Sample("object_graph"));
  std::vector<std::vector<std::string>> names;
  for (const Weight& weight : program.weights) names.push_back(weight.names);
  EXPECT_THAT(names,
              ElementsAre(ElementsAre("first.scale"), ElementsAre("first.bias", "second.bias"),
                          ElementsAre("second.scale")));
}

TEST(Read, TakesTheEntryAndItsShapesFromTheObjectGraph) {
  const Program program = ParseProgram(Sample("object_graph"));
  const Function& entry = program.Entry("forward");
  ASSERT_EQ(entry.body.arguments.size(), 1);
  EXPECT_EQ(entry.values[entry.body.arguments[0]].type.shape, Shape{2});
  EXPECT_THAT(OperatorsOf(program), Not(Contains("aten.no_such_op")));
}

TEST(Read, FindsExternalParametersAndResources) {
  const Program program = ParseProgram(Sample("turbine"));
  EXPECT_EQ(program.weights.at(0).name(), "fc.weight");
  EXPECT_EQ(program.weights.at(1).data, test::Floats({2}, {1, -2}));
}

TEST(Read, ResolvesTypeAliasesAndGenericArgumentAttributes) {
  const Program program = ParseProgram(R"(
    !image = !torch.vtensor<[2,3],f32>
    "func.func"() <{sym_name = "declared"}> ({}) : () -> ()
    "func.func"() <{arg_attrs = [{torch.type_bound = !image}], sym_name = "f"}> ({
    ^bb0(%x: !torch.tensor):
      %none = torch.constant.none
      "func.return"(%x) : (!torch.tensor) -> ()
    }) : () -> ())");
  EXPECT_EQ(program.Entry().values.at(0).type.shape, (Shape{2, 3}));
}

TEST(Read, NoticesACutBetweenFunctions) {
  for (const std::string rest : {"fu", "func.func", "func.func @g", "{-"}) {
    EXPECT_THAT([&] { ParseProgram("func @f() { return }\n" + rest); }, FailsWith("the file ends"))
        << rest;
  }
}

TEST(Read, KeepsOpsOfOtherDialectsByName) {
  const Program program = ParseProgram(R"(
    func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
      %0 = linalg.generic {maps = [affine_map<(d) -> (d)>]}
          ins(%x : tensor<2xf32>) {
        ^bb0(%in: f32):
          linalg.yield %in : f32
      } -> tensor<2xf32>
      %1 = tosa.abs %0 : (tensor<2xf32>) -> tensor<2xf32>
      return %1 : tensor<2xf32>
    })");
  EXPECT_THAT(OperatorsOf(program), ElementsAre("linalg.generic", "tosa.abs"));
}

constexpr const char* kTitle = R"(# crop = 5" (It's a title
func @f is the entry
module @m is below
```mlir
)";
constexpr const char* kLog = R"(```
torch.export took 3 s
%CPU 93
  %0 = torch.aten.relu %x : !torch.tensor -> !torch.tensor
)";

class EveryEra : public testing::TestWithParam<std::string> {};

TEST_P(EveryEra, WhatSurroundsTheProgramChangesNothing) {
  const std::string text = Sample(GetParam());
  const std::string clean = mlir::Print(ParseProgram(text));
  const test::Scratch scratch;
  WriteFile(scratch / "m.mlir", "\xEF\xBB\xBF" + text);
  EXPECT_EQ(mlir::Print(ReadProgram(scratch / "m.mlir")), clean);
  EXPECT_EQ(mlir::Print(ParseProgram(std::regex_replace(text, std::regex("\n"), "\r\n"))), clean);
  EXPECT_EQ(mlir::Print(ParseProgram(kTitle + text + kLog)), clean);
}

TEST_P(EveryEra, EveryCutInsideTheProgramIsAnErrorWithAPlace) {
  const std::string text = Sample(GetParam());
  const size_t end = text.find("\n}", text.find("func"));
  for (size_t length = 0; length <= end; ++length) {
    EXPECT_THAT(
        [&] { ParseProgram(text.substr(0, length), "m.mlir"); },
        testing::ThrowsMessage<InputError>(testing::ContainsRegex("^m.mlir:[0-9]+:[0-9]+: .")))
        << "cut at " << length;
  }
}

TEST_P(EveryEra, NoMissingLineOrCharacterCrashesTheReader) {
  const std::string text = Sample(GetParam());
  int refused = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool starts_line = at == 0 || text[at - 1] == '\n';
    try {
      ParseProgram(std::string(text).erase(at, starts_line ? text.find('\n', at) - at : 1));
    } catch (const InputError&) {
      ++refused;
    } catch (const UnsupportedError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, std::ssize(text) / 3);
}

INSTANTIATE_TEST_SUITE_P(Read, EveryEra,
                         testing::Values("npcomp", "control_flow", "object_graph", "global_slots",
                                         "turbine", "generic"));

TEST(Read, SaysWhereAndWhyAProgramIsInvalid) {
  EXPECT_THAT(Reading("%0 = torch.aten.neg %y : !torch.tensor -> !torch.tensor"),
              FailsWith("m.mlir:2:21: %y is not defined"));
  EXPECT_THAT(Reading("%0 = torch.aten.neg %x : !torch.vtensor<[3],f32> -> !torch.tensor"),
              FailsWith("m.mlir:2:21: %x is used as !torch.vtensor<[3],f32>, but its type is "
                        "!torch.vtensor<[2],f32>"));
  EXPECT_THAT(Reading("%0 = torch.aten.neg %x : !torch.int, !torch.int -> !torch.tensor"),
              FailsWith("m.mlir:2:6: torch.aten.neg has 1 operands but 2 types"));
  EXPECT_THAT(Reading("%x = torch.constant.int 1"), FailsWith("m.mlir:2:1: %x is defined twice"));
  EXPECT_THAT(Reading("%0 = torch.aten.zeros : -> !torch.vtensor<[2],f33>"),
              FailsWith("m.mlir:2:47: 'f33' is not an element type"));
  EXPECT_THAT(Reading("call @g() : () -> ()"), FailsWith("m.mlir:2:1: @g is not defined"));
  EXPECT_THAT(Reading("call @f(%x) : (!torch.vtensor<[2],f32>) -> ()"),
              FailsWith("f calls itself"));
}

TEST(Read, RefusesAnAbsurdShapeBeforeAllocatingIt) {
  EXPECT_THAT(Reading("%0 = arith.constant dense<1.0> : tensor<99999999999x9xf32>"),
              FailsWith("m.mlir:2:34: a tensor of shape 99999999999x9 is too large"));
  EXPECT_THAT(Reading("%0 = arith.constant dense<1.0> : tensor<4294967296x4294967296x0xf32>"),
              FailsWith("too large"));
  std::string many;
  for (int i = 0; i < 4096; ++i)
    many += Format("%{} = arith.constant dense_resource<__elided__> : tensor<1000000000xf32>\n", i);
  EXPECT_THAT(Reading(many), FailsWith("over half of the memory"));
}

TEST(Read, RefusesNestingThatWouldOverflowTheStack) {
  std::string modules;
  for (int i = 0; i < 100000; ++i) modules += "module {";
  EXPECT_THAT([&] { ParseProgram(modules); }, FailsWith("nested too deep"));
}

TEST(Read, NamesWhatIsNotAModel) {
  EXPECT_THAT([] { ParseProgram("ML\xEFR\x0B"); }, FailsWith("bytecode"));
  EXPECT_THAT([] { ParseProgram("only prose"); }, FailsWith("no MLIR function"));
  EXPECT_THAT([] { ReadProgram("no/such.mlir"); },
              FailsWith("no/such.mlir: cannot read: No such file"));
}

TEST(Read, HashesTheText) {
  // From sha256sum.
  EXPECT_EQ(ParseProgram("func @f() { return }").sha256,
            "7fc345d25f0d87700a859b4433323d7f43f969dbec58631ebac3752ca2ca6996");
}

}  // namespace
}  // namespace difftest
