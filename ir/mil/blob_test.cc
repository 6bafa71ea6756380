#include <cstring>

#include "ir/files/file.h"
#include "ir/testing.h"

namespace difftest::mil {
namespace {

using test::FailsWith;
using testing::ElementsAre;

// One record, at offset 64, of five int4 values.
class Blob : public testing::Test {
 protected:
  Blob() {
    Put<uint32_t>(0, 1);
    Put<uint32_t>(4, 2);
    Put<uint32_t>(64, 0xDEADBEEF);
    Put<uint32_t>(68, 8);
    Put<uint64_t>(72, 3);
    Put<uint64_t>(80, 128);
    bytes_ += "\x81\x7F\x03";
  }

  template <typename T>
  void Put(size_t at, T value) {
    std::memcpy(&bytes_[at], &value, sizeof(T));
  }

  Weight Read(const std::string& value = test::InBlob("tensor<int4, [5]>", 64)) const {
    const std::string type = value.substr(0, value.find('('));
    WriteFile(scratch_ / "m/model.mil",
              test::MilText("", Format("{} codes = const()[val = {}];", type, value), "codes"));
    WriteFile(scratch_ / "m/weights/weight.bin", bytes_);
    return ReadProgram(scratch_ / "m").weights.at(0);
  }

  void ExpectRefusal(const std::string& cause) const {
    EXPECT_THAT([&] { Read(); },
                testing::AllOf(FailsWith("model.mil:4:"),
                               FailsWith("constant 'codes' at offset 64"), FailsWith(cause)));
  }

  std::string bytes_ = std::string(128, '\0');
  test::Scratch scratch_;
};

TEST_F(Blob, UnpacksNarrowIntegersLowBitsFirst) {
  EXPECT_THAT(test::ValuesOf(Read().data), ElementsAre(1, -8, -1, 7, 3));
}

TEST_F(Blob, IsNotReadThroughALinkOutOfTheFolder) {
  namespace fs = std::filesystem;
  Read();
  fs::rename(scratch_ / "m/weights", scratch_ / "store");
  fs::create_symlink(scratch_ / "store", scratch_ / "m/weights");
  EXPECT_THAT([&] { ReadProgram(scratch_ / "m"); }, FailsWith("not inside the model's folder"));
  // A download cache has every file as a link into one folder.
  fs::rename(scratch_ / "m/model.mil", scratch_ / "store/1f3a");
  fs::create_symlink(scratch_ / "store/1f3a", scratch_ / "m/model.mil");
  EXPECT_TRUE(ReadProgram(scratch_ / "m").weights[0].data.defined());
}

TEST_F(Blob, MayBeGivenAsAFileOrAFolder) {
  const Tensor expected = Read().data;
  std::filesystem::rename(scratch_ / "m/weights", scratch_ / "weights");
  EXPECT_FALSE(ReadProgram(scratch_ / "m").weights[0].data.defined());
  for (const std::string given : {"", "weights", "weights/weight.bin"})
    EXPECT_EQ(ReadProgram(scratch_ / "m", scratch_ / given).weights[0].data, expected);
  EXPECT_THAT([&] { ReadProgram(scratch_ / "m", scratch_ / "m"); }, FailsWith("cannot read"));
}

TEST_F(Blob, AGitLfsPointerCountsAsMissing) {
  bytes_ = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 131\n";
  EXPECT_FALSE(Read().data.defined());
}

TEST_F(Blob, ThatIsShortIsRefused) {
  while (!bytes_.empty()) {
    bytes_.pop_back();
    ExpectRefusal("cut short");
  }
}

TEST_F(Blob, ThatIsCorruptIsRefused) {
  Put<uint64_t>(80, ~uint64_t{0});
  ExpectRefusal("cut short");
  Put<uint64_t>(80, 0);
  ExpectRefusal("it puts the data at byte 0");
  Put<uint32_t>(68, 99);
  ExpectRefusal("unknown type code 99");
  Put<uint32_t>(64, 0);
  ExpectRefusal("no record starts there");
  Put<uint32_t>(4, 7);
  ExpectRefusal("version 7");
}

TEST_F(Blob, OfAnotherModelIsRefused) {
  Put<uint32_t>(68, 11);
  ExpectRefusal("holds 3 bytes of uint4");
  Put<uint32_t>(68, 8);
  Put<uint64_t>(72, 2);
  ExpectRefusal("the model needs 3 bytes");
}

TEST_F(Blob, CannotLieOutsideTheModelsFolder) {
  for (const std::string path : {"@model_path/../m/weights/weight.bin", "/weight.bin"}) {
    EXPECT_THAT(
        [&] {
          Read(Format(R"(tensor<int4, [5]>(BLOBFILE(path = string("{}"), offset = uint64(64))))",
                      path));
        },
        FailsWith("inside the model's folder"));
  }
}

}  // namespace
}  // namespace difftest::mil
