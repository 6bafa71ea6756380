#include "ir/mlir/printer.h"

#include <rapidcheck.h>

#include <bit>

#include "ir/format.h"
#include "ir/testing.h"

namespace difftest {
namespace {

std::vector<std::string> Outline(const Program& program) {
  std::vector<std::string> lines;
  for (const Function& function : program.functions) {
    ForEachOp(function, [&](const Function&, const Op& op) {
      lines.push_back(Format("{} {} {} {}", static_cast<int>(op.kind),
                             op.kind == OpKind::kOperator ? op.name : "", op.operands.size(),
                             op.results.size()));
    });
  }
  return lines;
}

void ExpectFixedPoints(const std::filesystem::path& folder) {
  int models = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    // ONNX's attributes are read as operands, which the torch dialect has no way to write.
    if (file.path().extension() != ".mlir" || file.path().stem().string().ends_with("_onnx"))
      continue;
    SCOPED_TRACE(file.path());
    const Program original = ReadProgram(file.path());
    const std::string printed = mlir::Print(original);
    const Program again = ParseProgram(printed);
    EXPECT_TRUE(mlir::Print(again) == printed);
    EXPECT_TRUE(Outline(again) == Outline(original));
    ASSERT_EQ(again.weights.size(), original.weights.size());
    for (size_t i = 0; i < again.weights.size(); ++i)
      EXPECT_EQ(again.weights[i].data, original.weights[i].data);
    ++models;
  }
  EXPECT_GE(models, 3);
}

TEST(Printer, IsAFixedPointOnOurModels) {
  ExpectFixedPoints(test::SourcePath("ir/mlir/testdata"));
  ExpectFixedPoints(test::SourcePath("corpus/models"));
}

TEST(Printer, IsAFixedPointOnOtherPeoplesModels) {
  SKIP_UNLESS_PRESENT(test::SharedPath("public/mlir"));
  ExpectFixedPoints(test::SharedPath("models"));
  ExpectFixedPoints(test::SharedPath("public/mlir"));
}

Constant Reprinted(const Constant& constant) {
  Program program = ParseProgram("func @f() { %0 = torch.constant.none return }");
  program.functions[0].body.ops[0].constant = constant;
  return ParseProgram(mlir::Print(program)).Entry().body.ops.at(0).constant;
}

TEST(Printer, KeepsEveryBitOfAConstant) {
  EXPECT_TRUE(rc::check([](const std::string& text, int64_t integer, uint64_t bits) {
    RC_ASSERT(std::get<std::string>(Reprinted(text)) == text);
    RC_ASSERT(std::get<int64_t>(Reprinted(integer)) == integer);
    RC_ASSERT(std::bit_cast<uint64_t>(std::get<double>(Reprinted(std::bit_cast<double>(bits)))) ==
              bits);
  }));
}

}  // namespace
}  // namespace difftest
