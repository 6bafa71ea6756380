#include "harness/base/harness_failure.h"

#include <system_error>

#include "ir/format.h"

namespace difftest::harness {

void ThrowIfShortage(const std::exception& error) {
  const auto* refusal = dynamic_cast<const std::system_error*>(&error);
  if (refusal == nullptr) return;
  using enum std::errc;
  for (const std::errc shortage : {resource_unavailable_try_again, too_many_files_open,
                                   too_many_files_open_in_system, no_space_on_device}) {
    if (refusal->code() == shortage)
      throw HarnessFailure{
          Format("the machine is out of threads, files or room: {}", refusal->what())};
  }
}

}  // namespace difftest::harness
