#include "harness/cli/cli.h"

#include <nlohmann/json.hpp>
#include <sstream>

#include "harness/tests/testing.h"
#include "ir/files/file.h"
#include "ir/files/tensor_file.h"

namespace difftest::harness {
namespace {

using nlohmann::json;
using test::Floats;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using Words = std::vector<std::string>;

class Cli : public testing::Test {
 protected:
  Cli() {
    WriteSafetensors(weights_, {{{"fc.weight", Floats({2, 2}, {1, 2, 3, 4})}}});
    WriteSafetensors(inputs_, {{{"arg0", Floats({1, 2}, {1, 1})}}});
  }

  int Command(const Words& words) {
    std::ostringstream out;
    std::ostringstream err;
    const ExitStatus status = RunCommandLine(words, {&out, &err});
    out_ = out.str();
    err_ = err.str();
    return static_cast<int>(status);
  }

  int Judge(Words options) {
    options.insert(options.begin(), {"run", model_, "--db", scratch_ / "db"});
    return Command(options);
  }

  // A function of `%x` whose body starts on line 2, in a file with no extension.
  void UseModel(const std::string& body) {
    model_ = scratch_ / "model";
    WriteFile(model_, "func.func @f(%x: !torch.vtensor<[2],f32>) {\n" + body + "\nreturn\n}");
  }

  void ExpectRefusal(const Words& options, const std::string& cause) {
    EXPECT_EQ(Judge(options), 2) << cause;
    EXPECT_THAT(err_, HasSubstr(cause));
    EXPECT_THAT(out_, IsEmpty());
  }

  test::Scratch scratch_;
  std::string model_ = test::SourcePath("ir/mlir/testdata/turbine.mlir");
  std::string weights_ = scratch_ / "weights";
  std::string inputs_ = scratch_ / "inputs";
  std::string dump_ = scratch_ / "dump";
  std::string out_;
  std::string err_;
};

TEST_F(Cli, SaysWhoseEngineAgreesAndWhatWasMadeUp) {
  EXPECT_EQ(Judge({"--report", scratch_ / "out/report.html"}), 0);
  EXPECT_THAT(out_, StartsWith("agree: difftest's own engine against LibTorch"));
  EXPECT_THAT(out_, HasSubstr("1 weight (4 values) made up from seed 0"));
  EXPECT_THAT(err_, IsEmpty());
  EXPECT_THAT(FileContents(scratch_ / "out/report.html").text(), HasSubstr("aten.linear"));
}

TEST_F(Cli, PrintsTheJsonThatScriptsRelyOn) {
  ASSERT_EQ(Judge({"--json", "--shape", "arg0=5x2", "--disable-pass", "all"}), 0);
  const json run = json::parse(out_);
  EXPECT_EQ(run["verdict"], "agree");
  EXPECT_EQ(run["subject"], "engine");
  EXPECT_EQ(run["counts"]["agree"], 1);
  EXPECT_EQ(run["assumed"].size(), 2);
  const json& op = run["ops"].at(0);
  EXPECT_EQ(json::array({op["function"], op["value"], op["op"], op["line"], op["verdict"],
                         op["evidence"], op["cause"], op["type"]}),
            json::array({"main", "3", "aten.linear", 12, "agree", "observed", nullptr, "5x2 f32"}));
  EXPECT_LE(op["ratio"].get<double>(), 1);
}

TEST_F(Cli, RunsOnTheUsersDataAndSavesTheValues) {
  ASSERT_EQ(Judge({"--weights", weights_, "--inputs", inputs_, "--save", dump_, "--json"}), 0);
  EXPECT_THAT(json::parse(out_)["assumed"], IsEmpty());
  EXPECT_EQ(ReadTensorFile(dump_).tensors.at("3"), Floats({1, 2}, {4, 5}));
}

TEST_F(Cli, ADumpBringsItsSeedAndShapes) {
  ASSERT_EQ(Judge({"--seed", "5", "--shape", "3x2", "--save", dump_}), 0);
  EXPECT_EQ(Judge({"--subject", "dump:" + dump_}), 0);
  EXPECT_THAT(out_, StartsWith("agree: dump:"));
  EXPECT_EQ(Judge({"--subject", "dump:" + dump_, "--seed", "6"}), 1);
}

TEST_F(Cli, AForgottenWeightsFileBlamesNoOp) {
  ASSERT_EQ(Judge({"--weights", weights_, "--save", dump_}), 0);
  ExpectRefusal({"--subject", "dump:" + dump_},
                "there is none for fc.weight. Give it with --weights");
  EXPECT_EQ(Judge({"--subject", "dump:" + dump_, "--weights", weights_}), 0);
}

TEST_F(Cli, PutsTheDivergingOpOnTop) {
  WriteSafetensors(dump_, {{{"3", Floats({1, 2}, {4, 5.5})}}});
  EXPECT_EQ(Judge({"--subject", "dump:" + dump_, "--weights", weights_, "--inputs", inputs_}), 1);
  EXPECT_THAT(out_, HasSubstr("\n\nFirst divergence: %3 = aten.linear at " + model_ + ":12\n"));
  EXPECT_THAT(out_, HasSubstr("worst at [0, 1]: 5.5, expected 5 ±"));
  EXPECT_THAT(out_, HasSubstr("drift"));
}

TEST_F(Cli, TheSummaryFitsAScreenWhenEverythingDiverges) {
  model_ = test::SourcePath("corpus/models/mobilenet_v3.mlir");
  ASSERT_EQ(Judge({"--save", dump_, "--shape", "1x3x64x64"}), 0);
  EXPECT_EQ(Judge({"--subject", "dump:" + dump_, "--seed", "1"}), 1);
  EXPECT_LE(std::ranges::count(out_, '\n'), 24);
}

TEST_F(Cli, ADumpThatMatchesNothingIsInconclusive) {
  WriteSafetensors(dump_, {{{"logits", Floats({1, 2}, {4, 5})}}});
  EXPECT_EQ(Judge({"--subject", "dump:" + dump_, "--seed", "0"}), 3);
  EXPECT_THAT(err_, HasSubstr("no value called logits"));
}

TEST_F(Cli, ListsEveryUnknownOpAtOnce) {
  UseModel(R"(%0 = torch.aten.digamma %x : !torch.vtensor<[2],f32> -> !torch.vtensor
              %1 = torch.operator "custom.relu"(%0) : (!torch.vtensor) -> !torch.vtensor
              %2 = tosa.abs %1 : (tensor<2xf32>) -> tensor<2xf32>)");
  EXPECT_EQ(Judge({}), 3);
  EXPECT_THAT(out_, HasSubstr("aten.digamma (line 2): the subject lacks this op"));
  EXPECT_THAT(out_, HasSubstr("custom.relu (line 3)"));
  EXPECT_THAT(out_, HasSubstr("tosa.abs (line 4): this is lowered code"));
}

TEST_F(Cli, AnInvalidModelIsTheUsersErrorAndNoCrash) {
  UseModel(
      "%0 = torch.aten.mm %x, %x : !torch.vtensor<[2],f32>, !torch.vtensor<[2],f32> -> "
      "!torch.vtensor");
  ExpectRefusal({}, model_ + ":2:6: aten.mm: self must be a matrix");
  UseModel(
      "%0 = torch.aten.permute %x, %x : !torch.vtensor<[2],f32>, !torch.vtensor<[2],f32> -> "
      "!torch.vtensor");
  ExpectRefusal({}, model_ + ":2:6: aten.permute: its operand 'dims' must be");
  model_ = scratch_ / "missing.mlir";
  ExpectRefusal({}, "missing.mlir: cannot read");
}

TEST_F(Cli, NamesWhatIsWrongWithAnOption) {
  ExpectRefusal({"--shape", "arg0=3x3"}, "which --shape 3x3 does not fit");
  ExpectRefusal({"--shape", "x=3x2"}, "name one of the model's arguments: arg0");
  ExpectRefusal({"--shape", "arg0=99999999999x2"}, "too large");
  ExpectRefusal({"--seed", "-1"}, "--seed needs a number");
  ExpectRefusal({"--disable-pass", "typo"}, "no pass is called 'typo'");
  ExpectRefusal({"--function", "typo"}, "no entry function is called 'typo'; there is: main");
  ExpectRefusal({"--subject", "typo"}, "there is no subject 'typo'");
  ExpectRefusal({"--typo"}, "--typo");
  ExpectRefusal({"--weights", inputs_}, "it has none of the model's weights");
  ExpectRefusal({"--inputs", inputs_, "--save", inputs_}, "will not overwrite it");
  ExpectRefusal({"--input", "@" + inputs_, "--save", inputs_}, "will not overwrite it");
  ExpectRefusal({"--profile", inputs_, "--save", inputs_}, "will not overwrite it");
  WriteFile(scratch_ / "arg0.npy", "");
  ExpectRefusal({"--inputs", scratch_ / "", "--save", scratch_ / "arg0.npy"},
                "will not overwrite it");
  ExpectRefusal({"--report", "weights.irpa"}, "will not overwrite it");
  ExpectRefusal({"--report", "both", "--save", "./both"}, "cannot share a file");
  WriteSafetensors(inputs_, {{{"arg0", Tensor::Full(DType::kF64, {1, 2}, 0.1)}}});
  ExpectRefusal({"--inputs", inputs_}, "'arg0' is 1x2 f64, but the model needs");
}

TEST_F(Cli, InspectShowsWhatAModelNeeds) {
  EXPECT_EQ(Command({"inspect", model_}), 0);
  EXPECT_THAT(out_, HasSubstr("in  arg0: ?x2 f32"));
  EXPECT_THAT(out_, HasSubstr("1 to give with --weights, or be made up (4 values): fc.weight"));
  EXPECT_EQ(Command({"inspect", model_, "--json"}), 0);
  EXPECT_EQ(json::parse(out_)["ops"][0]["op"], "aten.linear");
}

TEST_F(Cli, EveryCoreOpHasEngineBoundAndGeneratorOrIsBackwardOrRandom) {
  ASSERT_EQ(Command({"ops", "--core", "--json"}), 0);
  const json ops = json::parse(out_)["ops"];
  EXPECT_EQ(ops.size(), 193);
  for (const json& op : ops) {
    const std::string name = op["op"];
    const bool is_left_out = name.ends_with("_backward") || name.starts_with("aten.rand");
    EXPECT_EQ(op["engine"] && op["bound"] && op["fuzzed"], !is_left_out) << name;
    EXPECT_EQ(op["left_out"].is_string(), is_left_out) << name;
  }
}

TEST_F(Cli, TellsHowToConvertWhatPyTorchSaved) {
  WriteFile(scratch_ / "saved.pt", "\x80\x02\x8A\x0A pickled");
  ExpectRefusal({"--weights", scratch_ / "saved.pt"}, "safetensors.torch.save_file");
  model_ = scratch_ / "saved.pt";
  ExpectRefusal({}, ".pt2");
}

TEST_F(Cli, BenchTimesEachSideAndProfilesOurs) {
  ASSERT_EQ(Command({"bench", model_, "--json", "--threads", "1", "--repeat", "3", "--peer",
                     "libtorch", "--peer", "onnxruntime"}),
            0);
  const json bench = json::parse(out_);
  ASSERT_GE(bench["rows"].size(), 2);  // A build may lack ONNX Runtime.
  constexpr std::array kSides = {"engine", "libtorch", "onnxruntime"};
  for (size_t i = 0; const json& row : bench["rows"]) {
    EXPECT_EQ(json::array({row["engine"], row["function"], row["threads"], row["runs"]}),
              json::array({kSides.at(i++), "main", 1, 3}));
    EXPECT_LE(row["min_ms"], row["median_ms"]);
    EXPECT_LE(row["spread_ms"], row["max_ms"]);
  }
  const json& profile = bench["profiles"].at(0);
  EXPECT_GT(profile["peak_gflops"], 0);
  EXPECT_GT(profile["peak_gb_per_s"], 0);
  EXPECT_EQ(profile["ops"].at(0)["kernel"], "f32 tile");
  EXPECT_EQ(Command({"bench", model_, "--context", "4"}), 2);
  EXPECT_EQ(Command({"bench", model_, "--peer", "libtorch:fast"}), 2);
  EXPECT_EQ(Command({"bench", model_, "--peer", "tensorflow"}), 2);
  EXPECT_THAT(err_, HasSubstr("choose from libtorch, onnxruntime, openvino, llama.cpp"));
}

TEST_F(Cli, HelpIsAResultAndAMissingCommandAnError) {
  EXPECT_EQ(Command({"run", "--help"}), 0);
  EXPECT_THAT(out_, HasSubstr("fold-batch-norm"));
  EXPECT_EQ(Command({}), 2);
  EXPECT_THAT(err_, HasSubstr("Usage:"));
}

TEST_F(Cli, JudgesAClipOfACoreMlFolderAtAnotherPrecision) {
  model_ = test::SourcePath("corpus/models/tracker.mlmodelc");
  ASSERT_EQ(Judge({"--frames", "3", "--dtype", "bf16", "--json"}), 0) << err_;
  const json run = json::parse(out_);
  EXPECT_EQ(run["dtype"], "bf16");
  EXPECT_EQ(run["outputs"][5], (json{{"function", "main"},
                                     {"value", "next_hidden@2"},
                                     {"dtype", "bf16"},
                                     {"shape", {1, 16, 6, 10}}}));
  EXPECT_GT(run["frames"][2]["drift"]["subject"], 1e-3);
  EXPECT_GT(run["precision"][0]["sqnr_db"], 40);
  ExpectRefusal({"--dtype", "f8"}, "--dtype needs f16 or bf16");
  ExpectRefusal({"--frames", "2", "--carry", "mask=hidden"}, "the output is 1x1x12x20 f16");
}

TEST_F(Cli, ADumpOfMadeUpWeightsIsNotJudgedOnRealOnes) {
  ASSERT_EQ(Judge({"--save", scratch_ / "dump"}), 0);
  ExpectRefusal({"--subject", "dump:" + scratch_ / "dump", "--weights", weights_},
                "computed from made-up weights");
}

TEST_F(Cli, ABlobThatIsCutShortIsNamedWithItsConstant) {
  model_ = test::SourcePath("corpus/models/tracker.mlmodelc");
  WriteFile(scratch_ / "weight.bin",
            FileContents(model_ + "/weights/weight.bin").text().substr(0, 70));
  ExpectRefusal({"--weights", scratch_ / "weight.bin"}, "' at offset 64 of ");
}

}  // namespace
}  // namespace difftest::harness
