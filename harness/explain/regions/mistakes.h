#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/explain/regions/region.h"

// The ways in which a kernel may compute something else than a region's ops.
namespace difftest::harness {

// A number that a mistake leaves open, to be fitted to the subject's values.
struct Unknown {
  enum class Kind : uint8_t { kNone, kReal, kWhole, kListed };

  Kind kind = Kind::kNone;
  double right = 0;                   // With which there is no mistake.
  std::vector<double> guesses = {0};  // The first few tell whether it is worth fitting.
  double least = -HUGE_VAL;
  double most = HUGE_VAL;
};

// How many of `size` elements are lost.
Unknown CountAmong(int64_t size);
Unknown WholeNear(double right, double least = -HUGE_VAL);
// The least multiple of `tile` that holds `size`.
double PaddedTo(int64_t tile, int64_t size);
// The usual sizes of a tile that are less than `size`. It has no guesses if there are none.
Unknown TileWithin(int64_t size);

// Where a mistake is made. The same mistake is also tried at all places of one kin together.
struct Place {
  std::string name;
  std::optional<size_t> step;
  std::string kin;
};

// How surprising a mistake is, in bits. Of two that fit alike, the likelier is named.
enum class Rarity : uint8_t { kCommon = 2, kPlain = 6, kRare = 10, kFarFetched = 14 };

struct Mistake {
  Place place;
  std::string kind;
  Rarity rarity;
  Unknown number;
  std::function<std::string(double)> wording;  // "@" stands for the name of its place.
  std::function<Changes(double)> changes;
};

// All that the families below find for a region. They refer to it, and to this list.
class MistakeList {
 public:
  explicit MistakeList(const Region& region);
  MistakeList(const MistakeList&) = delete;
  MistakeList& operator=(const MistakeList&) = delete;
  ~MistakeList() = default;

  const Region& region() const { return *region_; }
  const std::vector<Mistake>& all() const { return all_; }

  // Steps are kin if the ops around them are the same, and other values if their shapes are.
  Place At(size_t step) const;
  Place At(Ref value) const;

  void Add(const Place& place, const char* kind, Rarity rarity, const std::string& text,
           Changes changes);
  void Add(Mistake mistake);

  // The step gives something else as its first result.
  Changes Instead(size_t step, std::function<Ref(Editor&)> compute) const;
  // The step runs with other arguments.
  Changes Altered(size_t step, const std::function<void(Editor&, Step&)>& alter) const;
  // The step reads something else as that argument.
  Changes Reading(size_t step, size_t argument, const Change& change) const;

 private:
  const Region* region_;
  std::vector<std::string> kins_;
  std::vector<Mistake> all_;
};

// A family to a file.
void AddNumberMistakes(MistakeList& list);
void AddValueMistakes(MistakeList& list);
void AddFloat8Mistakes(MistakeList& list);
void AddScaleMistakes(MistakeList& list);
void AddMaskMistakes(MistakeList& list);
void AddSoftmaxMistakes(MistakeList& list);
void AddOpMistakes(MistakeList& list);
void AddWiringMistakes(MistakeList& list);
void AddSumMistakes(MistakeList& list);
void AddLayerMistakes(MistakeList& list);
void AddGroupingMistakes(MistakeList& list);
void AddLayoutMistakes(MistakeList& list);

// These have a number for each row or channel of the result, read off the example.
std::vector<Mistake> MistakesOfEachSlice(const Region& region, const Example& example);

// True for the indices along one axis for which `holds`, in a shape that broadcasts.
Tensor FlagsAlong(const Shape& shape, size_t axis, const std::function<bool(int64_t)>& holds);

// From 0, of the step's first tensor. Empty unless its `dim` names just one.
std::optional<size_t> AxisOf(const Region& region, size_t step);

}  // namespace difftest::harness
