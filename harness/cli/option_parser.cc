#include "harness/cli/option_parser.h"

#include <algorithm>
#include <boost/program_options.hpp>
#include <ranges>
#include <sstream>

#include "harness/base/text.h"
#include "harness/cli/options.h"
#include "ir/error.h"
#include "ir/format.h"
#include "ir/limits.h"
#include "ir/scanner.h"

namespace difftest::harness {
namespace {

namespace po = boost::program_options;

std::string Refusal(const std::string& word, const po::options_description& options) {
  const std::string given = word.substr(0, word.find('='));
  std::vector<std::string> names;
  for (const auto& option : options.options()) names.push_back(option->long_name());
  const std::string name = given.substr(std::min(given.find_first_not_of('-'), given.size()));
  if (given.starts_with("--") && std::ranges::count(AllOptions(), name, &Option::name) > 0)
    return Format("this command does not take {}; see --help", given);
  std::string suggestion = Suggestion(name, names);
  if (!suggestion.empty()) suggestion.insert(suggestion.find('\'') + 1, "--");
  return Format("there is no option {}{}", given, suggestion.empty() ? "; see --help" : suggestion);
}

void SetLimit(const std::string& item) {
  const std::vector<std::string> parts = Split(item, '=');
  const auto* name = std::ranges::find(kLimitNames, parts[0]);
  double value = 0;
  if (name == kLimitNames.end() || parts.size() != 2 || !ParseWhole(parts[1], value) ||
      !(value >= 1)) {
    throw InputError(
        Format("--max needs LIMIT=N, such as elements=2e9, not '{}'; the limits are {}", item,
               Join({kLimitNames.begin(), kLimitNames.end()})));
  }
  SetMax(static_cast<Limit>(name - kLimitNames.begin()),
         static_cast<int64_t>(std::min(value, 1e18)));
}

po::value_semantic* SemanticOf(bool* flag, const Option& /*option*/) {
  return po::bool_switch()->notifier([flag](bool is_set) { *flag |= is_set; });
}

template <typename T>
po::value_semantic* SemanticOf(T* value, const Option& option) {
  return po::value(value)->value_name(option.operand);
}

template <typename T>
po::value_semantic* SemanticOf(OptionList::Ranged<T> ranged, const Option& option) {
  return po::value<T>()->value_name(option.operand)->notifier([=](T value) {
    const bool is_in_range = value >= ranged.least && value <= ranged.most;
    if (!is_in_range)
      throw po::validation_error(po::validation_error::invalid_option_value, option.name);
    *ranged.number = value;
  });
}

po::options_description DescriptionOf(const OptionList& list) {
  po::options_description options("Options", 100);
  for (const std::string& name : OptionNames(list)) {
    const Option& option = OptionCalled(name);
    const auto semantic_of = [&](auto target) { return SemanticOf(target, option); };
    options.add_options()(option.name, std::visit(semantic_of, *list.Find(name)), option.help);
  }
  options.add_options()("help,h", "show this help");
  return options;
}

std::string RangeText(const OptionList::Target& target) {
  const auto describe = [](auto x) -> std::string {
    if constexpr (requires { x.least; }) return Format("from {} to {}", x.least, x.most);
    return "";
  };
  return std::visit(describe, target);
}

}  // namespace

bool GivenWords::Has(std::string_view option) const {
  return std::ranges::count(options | std::views::keys, option) > 0;
}

Words GivenWords::AsWords(const std::function<bool(const std::string&)>& is_chosen) const {
  Words words;
  for (const auto& [name, value] : options) {
    if (is_chosen && !is_chosen(name)) continue;
    words.push_back("--" + name);
    if (!value.empty()) words.push_back(value);
  }
  return words;
}

const std::string& GivenWords::operand(std::string_view what) const {
  if (operands.size() != 1)
    throw InputError(Format("give one {}, not {}; see --help", what, Abridge(operands)));
  return operands[0];
}

Words OptionNames(const OptionList& list) {
  Words names;
  for (const Option& option : AllOptions()) {
    if (list.Find(option.name) != nullptr) names.emplace_back(option.name);
  }
  return names;
}

std::string OptionHelpText(const OptionList& list) {
  std::ostringstream text;
  text << DescriptionOf(list);
  return text.str() + DescribeChoices(OptionNames(list));
}

GivenWords ParseOptions(const OptionList& list, std::span<const std::string> words) {
  // No abbreviations: one that works today would break when an option is added.
  const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
  const po::options_description options = DescriptionOf(list);
  GivenWords given;
  try {
    const po::parsed_options parsed =
        po::command_line_parser({words.begin(), words.end()}).options(options).style(style).run();
    given.operands = po::collect_unrecognized(parsed.options, po::include_positional);
    for (const po::option& option : parsed.options) {
      const Words& tokens = option.original_tokens;
      if (tokens.size() == 2 && tokens[1].starts_with("--") &&
          list.Find(tokens[1].substr(2)) != nullptr)
        throw InputError(Format("{} needs a value, and {} is an option", tokens[0], tokens[1]));
      if (option.position_key < 0)
        given.options.emplace_back(option.string_key, option.value.empty() ? "" : option.value[0]);
    }
    if (given.Has("help")) return given;
    for (const auto& [name, value] : given.options) {
      if (value.empty() && OptionCalled(name).operand != nullptr)
        throw InputError(Format("--{} is empty", name));
      if (name == "max") SetLimit(value);
    }
    po::variables_map values;
    po::store(parsed, values);
    po::notify(values);
  } catch (const po::unknown_option& error) {
    throw InputError(Refusal(error.get_option_name(), options));
  } catch (const po::validation_error& error) {
    for (const auto& [name, value] : given.options) {
      if (error.get_option_name() == name || error.get_option_name() == "--" + name)
        throw InputError(
            Format("--{} needs a number {}, not '{}'", name, RangeText(*list.Find(name)), value));
    }
    throw;
  } catch (const po::error& error) {
    throw InputError(Format("{}; see --help", error.what()));
  }
  std::ranges::replace(given.operands, "-", "/dev/stdin");
  return given;
}

}  // namespace difftest::harness
