#include "ir/operand_tally.h"

#include "ir/format.h"

namespace difftest {

void OperandTally::Note(const Op& op, std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) Note(op.FindOperand(name).value_or(kMostOperands));
}

void OperandTally::RefuseRest(const Op& op, std::string_view side) const {
  for (size_t i = 0; i < op.operand_names.size(); ++i) {
    if (i >= kMostOperands || (read_ >> i & 1) == 0)
      throw UnsupportedError(Format("{} does not understand its '{}'", side, op.operand_names[i]));
  }
}

}  // namespace difftest
