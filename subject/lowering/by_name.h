#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/operand_tally.h"
#include "subject/lowering/call.h"

// For the dialects whose operands have names, each of which has its own `Arguments` to read them.
namespace difftest::subject {

// What the dialects' `Arguments` have in common. An op has to read each of its operands, or to say
// that it cannot change the result.
class NamedArguments {
 public:
  explicit NamedArguments(const Call& call) : call_(&call) {}

  Graph& graph() const { return call_->graph(); }
  bool Has(std::string_view name) const { return call_->op().FindOperand(name).has_value(); }

  std::string Text(std::string_view name, std::string_view fallback) const {
    return Has(name) ? Operand(name).As<std::string>() : std::string(fallback);
  }
  // One of those, of which the first is the default. Throws UnsupportedError for another.
  std::string Choice(std::string_view name, std::initializer_list<std::string_view> known) const;

  void Ignore(std::initializer_list<std::string_view> names) const {
    tally_.Note(call_->op(), names);
  }
  void RefuseUnread() const { tally_.RefuseRest(call_->op(), "the engine"); }

 protected:
  const Call& call() const { return *call_; }
  // Each of these counts the operand as read.
  size_t Noted(size_t place) const {
    tally_.Note(place);
    return place;
  }
  size_t PlaceOf(std::string_view name) const;
  const Traced& Operand(std::string_view name) const { return call()[PlaceOf(name)]; }

 private:
  const Call* call_;
  OperandTally tally_;
};

// Gives the op's result, or at least as many results as the op has.
template <typename Arguments>
struct NamedLowering : std::function<std::vector<View>(const Arguments&)> {
  template <typename Lower>
  NamedLowering(Lower lower)
      : NamedLowering::function([lower = std::move(lower)](const Arguments& in) {
          return std::vector<View>{lower(in)};
        }) {}
};

}  // namespace difftest::subject
