#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "ir/program.h"

namespace difftest::harness {

// What a tensor is used as. Of several uses, the latest in this list counts.
enum class Role : uint8_t {
  kPlain,
  kBias,
  kScale,
  kPositive,
  kFilter,
  kTable,
  kZeroPoint,
  kStep,   // A quantizer's scale.
  kCodes,  // Quantized values, indices into a palette, or pixels.
  kMask,   // Of attention: 1 minus it is scaled to a huge negative number.
};

struct Use {
  Role role = Role::kPlain;
  std::optional<int64_t> index_limit = {};  // Its elements pick rows of a table this long.
  // Of the codes that it is, or that it is the step or the zero point of.
  std::optional<Range> codes = {};
};

// Finds out what weights and arguments are for, by following them through views, casts and copies
// to the ops that consume them.
class Roles {
 public:
  explicit Roles(const Program& program);

  Use OfWeight(size_t weight) const { return uses_[Find(weight)]; }
  Use OfValue(const Function& function, ValueId value) const {
    return uses_[Find(Id(function, value))];
  }

  // The weight whose size sets that of the op's result. For a convolution or a linear layer it is
  // the filter, or its scale or palette. For a product of two activations it is the filter behind
  // the first: the queries'.
  struct Lever {
    size_t weight;
    bool is_own_filter;
    size_t operand;  // Of the op, that stands where a filter would.
  };
  std::optional<Lever> LeverOf(const Op& op) const;

 private:
  size_t Id(const Function& function, ValueId value) const {
    return first_ids_.at(&function) + value;
  }
  size_t Find(size_t id) const;
  void Join(size_t a, size_t b);
  void JoinAcross(const Program& program, const Function& function, const Op& op);
  void NoteUses(const Program& program, const Function& function, const Op& op);
  void NoteMasks(const Program& program, const Function& function, const Op& op);
  void NoteCodes(const Program& program, const Function& function, const Op& op);

  // Sets of tensors that hold the same elements. Weights have the lowest ids, and a set goes by
  // its lowest, so a set that holds a weight is named by it.
  std::vector<size_t> parents_;
  size_t weight_count_;
  std::map<const Function*, size_t> first_ids_;
  std::vector<Use> uses_;
  std::map<size_t, size_t> filter_behind_;
  std::map<const Op*, Lever> levers_;
  std::map<size_t, int64_t> integers_;  // Constants, by id.
  std::set<size_t> huge_negatives_;
  std::map<size_t, size_t> complemented_;  // The x of each 1 − x.
};

}  // namespace difftest::harness
