#include "harness/base/option_list.h"

#include <algorithm>

#include "harness/base/text.h"
#include "ir/format.h"

namespace difftest::harness {

void OptionWriter::Add(const char* name, bool& flag) {
  if (flag) words_.push_back(Format("--{}", name));
}

void OptionWriter::Add(const char* name, std::string& text) {
  if (!text.empty()) words_.insert(words_.end(), {Format("--{}", name), text});
}

void OptionWriter::Add(const char* name, Words& repeated) {
  for (std::string& text : repeated) Add(name, text);
}

void OptionWriter::Add(const char* name, std::optional<int64_t>& number, int64_t /*least*/,
                       int64_t /*most*/) {
  if (number) words_.insert(words_.end(), {Format("--{}", name), Format("{}", *number)});
}

void OptionWriter::Add(const char* name, std::optional<double>& number, double /*least*/,
                       double /*most*/) {
  if (number) words_.insert(words_.end(), {Format("--{}", name), Format("{}", *number)});
}

Words SplitAll(const Words& repeated) {
  Words items;
  for (const std::string& text : repeated)
    std::ranges::move(Split(text, ','), std::back_inserter(items));
  return items;
}

}  // namespace difftest::harness
