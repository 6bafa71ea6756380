#include "subject/lowering/by_name.h"

#include <algorithm>

#include "ir/format.h"

namespace difftest::subject {

std::string NamedArguments::Choice(std::string_view name,
                                   std::initializer_list<std::string_view> known) const {
  std::string choice = Text(name, *known.begin());
  if (std::ranges::count(known, choice) == 0)
    throw UnsupportedError(Format("the engine does not understand its {} '{}'", name, choice));
  return choice;
}

size_t NamedArguments::PlaceOf(std::string_view name) const {
  const std::optional<size_t> place = call_->op().FindOperand(name);
  if (!place) throw InputError(Format("its argument '{}' is missing", name));
  return Noted(*place);
}

}  // namespace difftest::subject
