#include "ir/testing.h"

namespace difftest {
namespace {

using test::FailsWith;
using testing::AllOf;

std::string FunctionOf(int value, const std::string& name = "f") {
  return Format("func.func @{}() {{\n  %0 = torch.constant.int {}\n  return\n}}\n", name, value);
}

std::string ModuleOf(int value) {
  return Format("module @m{} {{\n{}}}\n", value, FunctionOf(value));
}

int64_t ValueIn(const std::string& text, std::string_view module) {
  return std::get<int64_t>(ParseProgram(text, "m.mlir", module).Entry().body.ops.at(0).constant);
}

TEST(Sections, SeveralModulesAreListedAndOneIsChosen) {
  const std::string text = ModuleOf(7) + "some prose\n" + ModuleOf(8) + ModuleOf(9);
  EXPECT_THAT([&] { ValueIn(text, ""); },
              AllOf(FailsWith("m.mlir: it holds 3 modules"), FailsWith("2  line 8: module @m8")));
  EXPECT_EQ(ValueIn(text, "1"), 7);
  EXPECT_EQ(ValueIn(text, "@m8"), 8);
  EXPECT_EQ(ValueIn(text, "last"), 9);
  EXPECT_THAT([&] { ValueIn(text, "4"); }, FailsWith("--module 4 fits none"));
  EXPECT_THAT([&] { ValueIn(text, "@m"); }, FailsWith("fits several"));
  EXPECT_EQ(ParseProgram(text, "m.mlir", "2").Entry().location.line, 9);
}

TEST(Sections, ALogHasOneForEachDumpAndOnlyTheChosenOneIsParsed) {
  const std::string text =
      "compiling\n// -----// IR Dump After Inliner (inline) //----- //\n" + ModuleOf(1) +
      "// *** IR Dump After CSE ***\n" + FunctionOf(2) +
      "// -----// IR Dump After Lower (lower) ('func.func' operation: @f) //----- //\n"
      "module { not ( even ] this\n";
  EXPECT_THAT([&] { ValueIn(text, ""); },
              AllOf(FailsWith("1  line 2: IR Dump After Inliner (inline)\n"),
                    FailsWith("2  line 9: IR Dump After CSE\n")));
  EXPECT_EQ(ValueIn(text, "inline"), 1);
  EXPECT_EQ(ValueIn(text, "CSE"), 2);
  EXPECT_THAT([&] { ValueIn(text, "last"); }, FailsWith("m.mlir:15:"));
}

TEST(Sections, OneModelIsNeverAskedAbout) {
  EXPECT_EQ(ValueIn("// -----// IR Dump After CSE (cse) //----- //\n" + ModuleOf(1), ""), 1);
  EXPECT_EQ(ValueIn("module {\n" + ModuleOf(1) + "}\n", ""), 1);
  EXPECT_EQ(ValueIn(ModuleOf(1), "1"), 1);
  EXPECT_EQ(ParseProgram(FunctionOf(1) + FunctionOf(2, "g")).Entries().size(), 2);
}

TEST(Sections, AFunctionThatComesAgainStartsAnother) {
  EXPECT_EQ(ValueIn(FunctionOf(1) + "// -----\n" + FunctionOf(2), "2"), 2);
  EXPECT_THAT([&] { ValueIn("module {\n" + FunctionOf(1) + FunctionOf(2) + "}", ""); },
              FailsWith("@f is already defined on line 2"));
}

TEST(Sections, EachModuleKeepsItsOwnResources) {
  const auto module = [](const std::string& bits) {
    return "module {\nfunc.func @f() -> tensor<1xi32> {\n"
           "%0 = arith.constant dense_resource<w> : tensor<1xi32>\nreturn %0 : "
           "tensor<1xi32>\n}\n}\n"
           "{-# dialect_resources: { builtin: { w: \"0x04000000" +
           bits + "\" } } #-}\n";
  };
  const std::string text = module("05000000") + module("06000000");
  EXPECT_EQ(ParseProgram(text, "m.mlir", "1").weights.at(0).data.At(0), 5);
  EXPECT_EQ(ParseProgram(text, "m.mlir", "2").weights.at(0).data.At(0), 6);
}

TEST(Sections, SoItIsWithMil) {
  const auto program = [](const std::string& name) {
    return test::MilText("fp32 " + name, "", name);
  };
  const std::string text = program("a") + program("b");
  EXPECT_THAT([&] { ParseProgram(text); }, FailsWith("it holds 2 modules"));
  EXPECT_EQ(ParseProgram(text, "m.mil", "2").Entry().values.at(0).name, "b");
}

}  // namespace
}  // namespace difftest
