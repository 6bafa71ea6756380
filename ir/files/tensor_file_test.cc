#include "ir/files/tensor_file.h"

#include <rapidcheck.h>

#include "ir/files/file.h"
#include "ir/files/npz.h"
#include "ir/format.h"
#include "ir/testing.h"

namespace difftest {
namespace {

using test::FailsWith;

// numpy and the safetensors package wrote these, from np.arange(6).reshape(2, 3).
std::filesystem::path SampleFile(const std::string& name) {
  return test::SourcePath("ir/files/testdata/" + name);
}
Tensor Counting(DType dtype) { return Tensor::Of(dtype, {2, 3}, {0, 1, 2, 3, 4, 5}); }

TEST(TensorFile, ReadsSafetensors) {
  const TensorFile file = ReadTensorFile(SampleFile("arrays.safetensors"));
  EXPECT_EQ(file.tensors.at("plain"), Counting(DType::kF32));
  EXPECT_EQ(file.tensors.at("half"), Counting(DType::kF16));
  EXPECT_EQ(file.metadata.at("seed"), "7");
}

TEST(TensorFile, ReadsNpzInAnyOrder) {
  for (const std::string name : {"stored.npz", "deflated.npz"}) {
    const NamedTensors tensors = ReadTensorFile(SampleFile(name)).tensors;
    EXPECT_EQ(tensors.at("plain"), Counting(DType::kF32));
    EXPECT_EQ(tensors.at("fortran"), Counting(DType::kF32));
    EXPECT_EQ(tensors.at("big"), Counting(DType::kI32));
    EXPECT_EQ(tensors.at("flag"), Tensor::Full(DType::kBool, {}, 1));
  }
}

// As numpy.save would write it.
std::string NpyOf(const Tensor& x, const std::string& code, bool is_big_endian, bool is_fortran) {
  std::string sizes;
  for (const int64_t size : x.shape()) sizes += Format("{},", size);
  const std::string header =
      Format("{{'descr': '{}{}', 'fortran_order': {}, 'shape': ({}), }}\n",
             is_big_endian ? '>' : '<', code, is_fortran ? "True" : "False", sizes);
  std::string npy =
      Format("\x93NUMPY\x01{}{}{}{}", '\0', static_cast<char>(header.size()), '\0', header);
  for (int64_t stored = 0; stored < x.size(); ++stored) {
    int64_t place = 0;
    for (int64_t rest = stored; const int64_t size : x.shape()) {
      place = place * size + rest % size;
      rest /= size;
    }
    const size_t width = SizeOf(x.dtype());
    std::string element(x.data<char>() + (is_fortran ? place : stored) * width, width);
    if (is_big_endian) std::ranges::reverse(element);
    npy += element;
  }
  return npy;
}

TEST(TensorFile, ReadsAnNpyOfAnyShapeInAnyOrder) {
  const std::vector<std::pair<DType, std::string>> codes = {
      {DType::kU8, "u1"}, {DType::kF16, "f2"}, {DType::kI32, "i4"}, {DType::kF64, "f8"}};
  EXPECT_TRUE(rc::check([&] {
    const auto [dtype, code] = *rc::gen::elementOf(codes);
    const Tensor x(dtype, *rc::gen::container<Shape>(*rc::gen::inRange(0, 5),
                                                     rc::gen::inRange<int64_t>(0, 5)));
    for (int64_t i = 0; i < x.size(); ++i) x.Set(i, static_cast<double>(i));
    RC_ASSERT(ParseNpy(NpyOf(x, code, *rc::gen::arbitrary<bool>(), *rc::gen::arbitrary<bool>())) ==
              x);
  }));
}

TEST(TensorFile, RefusesEveryTruncationAndSurvivesEveryChangedByte) {
  const test::Scratch scratch;
  const std::string path = scratch / "broken";
  for (const std::string name : {"arrays.safetensors", "stored.npz", "deflated.npz"}) {
    const std::string whole(FileContents(SampleFile(name)).text());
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

// iree-turbine wrote it.
TEST(TensorFile, ReadsAParameterArchiveAndTypesItsBareBytes) {
  const TensorFile file = ReadTensorFile(SampleFile("arrays.irpa"));
  EXPECT_EQ(file.tensors.at("plain"), Counting(DType::kF32));
  EXPECT_EQ(file.tensors.at("half"), Counting(DType::kF16));
  EXPECT_EQ(TypedAs(file, "untyped", DType::kI32, {2, 3}), Counting(DType::kI32));
  EXPECT_EQ(TypedAs(file, "splat", DType::kF32, {6}), Tensor::Full(DType::kF32, {6}, 1.5));
  EXPECT_EQ(Describe(TypedAs(file, "untyped", DType::kI32, {7})), "24 u8");
}

TEST(TensorFile, ADamagedParameterArchiveIsReadOrRefusedByName) {
  const test::Scratch scratch;
  const std::string path = scratch / "broken";
  const std::string whole(FileContents(SampleFile("arrays.irpa")).text());
  for (size_t at = 0; at < whole.find_last_not_of('\0'); ++at) {
    WriteFile(path, whole.substr(0, at));
    EXPECT_THAT([&] { ReadTensorFile(path); }, FailsWith(path + ": ")) << "cut at " << at;
    WriteFile(path, std::string(whole).replace(at, 1, "9"));
    try {
      ReadTensorFile(path);
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::StartsWith(path));
    }
  }
}

TEST(TensorFile, JoinsShardsByTheirFolderOrTheirIndex) {
  const test::Scratch scratch;
  const NamedTensors both = {{"a", Counting(DType::kF32)}, {"b", Counting(DType::kI8)}};
  WriteSafetensors(scratch / "1.safetensors", {{*both.begin()}});
  WriteSafetensors(scratch / "2.safetensors", {{*both.rbegin()}});
  EXPECT_EQ(ReadTensorFile(scratch / "").tensors, both);

  WriteSafetensors(scratch / "stray.safetensors", {{*both.begin()}});
  EXPECT_THAT([&] { ReadTensorFile(scratch / ""); }, FailsWith("has a tensor 'a' too"));
  const auto with_index = [&](const std::string& shard_of_b) {
    WriteFile(scratch / "model.safetensors.index.json",
              Format(R"({{"weight_map": {{"a": "1.safetensors", "b": "{}"}}}})", shard_of_b));
    return ReadTensorFile(scratch / "").tensors;
  };
  EXPECT_EQ(with_index("2.safetensors"), both);
  EXPECT_THAT([&] { with_index("1.safetensors"); }, FailsWith("'b' is not in 1.safetensors"));
  EXPECT_THAT([&] { with_index("3.safetensors"); }, FailsWith("3.safetensors: cannot read"));
  EXPECT_THAT([&] { with_index("../2.safetensors"); }, FailsWith("is not a file beside it"));
  EXPECT_THAT([&] { with_index("2.safetensors\",\n  ,\""); },
              FailsWith("index.json:2:3: this is not valid JSON: syntax error"));
  EXPECT_THAT([&] { with_index(R"(", "c": 1e999, "d": ")"); },
              FailsWith("index.json: this is not valid JSON: number overflow"));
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
