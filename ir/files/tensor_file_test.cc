#include "ir/files/tensor_file.h"

#include <rapidcheck.h>

#include "ir/files/file.h"
#include "ir/format.h"
#include "ir/testing.h"

namespace difftest {
namespace {

using test::FailsWith;

// numpy and the safetensors package wrote these, from np.arange(6).reshape(2, 3).
std::filesystem::path Sample(const std::string& name) {
  return test::SourcePath("ir/files/testdata/" + name);
}
Tensor Counting(DType dtype) { return Tensor::Of(dtype, {2, 3}, {0, 1, 2, 3, 4, 5}); }

TEST(TensorFile, ReadsSafetensors) {
  const TensorFile file = ReadTensorFile(Sample("arrays.safetensors"));
  EXPECT_EQ(file.tensors.at("plain"), Counting(DType::kF32));
  EXPECT_EQ(file.tensors.at("half"), Counting(DType::kF16));
  EXPECT_EQ(file.metadata.at("seed"), "7");
}

TEST(TensorFile, ReadsNpzInAnyOrder) {
  for (const std::string name : {"stored.npz", "deflated.npz"}) {
    const NamedTensors tensors = ReadTensorFile(Sample(name)).tensors;
    EXPECT_EQ(tensors.at("plain"), Counting(DType::kF32));
    EXPECT_EQ(tensors.at("fortran"), Counting(DType::kF32));
    EXPECT_EQ(tensors.at("big"), Counting(DType::kI32));
    EXPECT_EQ(tensors.at("flag"), Tensor::Full(DType::kBool, {}, 1));
  }
}

TEST(TensorFile, RefusesEveryTruncationAndSurvivesEveryChangedByte) {
  const test::Scratch scratch;
  const std::string path = scratch / "broken";
  for (const std::string name : {"arrays.safetensors", "stored.npz", "deflated.npz"}) {
    const std::string whole(FileContents(Sample(name)).text());
    for (size_t at = 0; at < whole.size(); ++at) {
      WriteFile(path, whole.substr(0, at));
      EXPECT_THAT([&] { ReadTensorFile(path); }, FailsWith(path + ": "))
          << name << " cut at " << at;
      WriteFile(path, std::string(whole).replace(at, 1, "9"));
      try {
        ReadTensorFile(path);
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), testing::StartsWith(path));
      }
    }
  }
}

TEST(TensorFile, ReadsBackWhatItWrote) {
  const test::Scratch scratch;
  EXPECT_TRUE(rc::check([&] {
    TensorFile file = {.tensors = {}, .metadata = {{"note", "a \"quoted\" word"}}};
    for (int i = *rc::gen::inRange(0, 5); i > 0; --i) {
      const auto dtype = static_cast<DType>(*rc::gen::inRange(0, 10));
      const Shape shape =
          *rc::gen::container<Shape>(*rc::gen::inRange(0, 4), rc::gen::inRange<int64_t>(0, 4));
      const Tensor tensor(dtype, shape);
      for (int64_t j = 0; j < tensor.size(); ++j) tensor.Set(j, *rc::gen::inRange(0, 100));
      file.tensors[Format("f/{}#0@1", i)] = tensor;
    }
    WriteSafetensors(scratch / "new/file", file);
    const TensorFile again = ReadTensorFile(scratch / "new/file");
    RC_ASSERT(again.tensors == file.tensors);
    RC_ASSERT(again.metadata == file.metadata);
  }));
}

}  // namespace
}  // namespace difftest
