// What the terminal shows of a language model's tokens.

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "harness/base/text.h"
#include "harness/cli/summary.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

std::string QuotedText(const std::string& text) { return Compact(text); }

std::string TokenLine(std::string_view heading, std::span<const Decoding::Token> tokens) {
  constexpr size_t kMostTokens = 24;
  if (tokens.empty()) return "";
  std::string text;
  for (const Decoding::Token& token : tokens | std::views::take(kMostTokens)) text += token.text;
  return Format("  {:10}{}: {}{}\n", heading, Count(tokens.size(), "token"), QuotedText(text),
                tokens.size() > kMostTokens ? " and so on" : "");
}

}  // namespace

std::string LayerAndToken(const Decoding& decoding, const OpResult& row) {
  const auto token = static_cast<size_t>(row.token.value_or(0));
  return Format(
      "{}at token {}{}", row.layer ? Format("in layer {}, ", *row.layer) : "", token,
      token < decoding.tokens.size() ? " " + QuotedText(decoding.tokens[token].text) : "");
}

std::string SummarizeDecoding(const Decoding& decoding) {
  constexpr size_t kMostFlips = 3;
  const std::span tokens(decoding.tokens);
  const size_t given = std::min<size_t>(decoding.prompt_tokens, tokens.size());
  std::string text =
      "\n" + TokenLine("prompt", tokens.first(given)) + TokenLine("decoded", tokens.subspan(given));
  for (const Flip& flip : decoding.flips | std::views::take(kMostFlips)) {
    text += Format("  flip      token {} is {}, where {} prefers {} by {:.2g}; {}\n", flip.token,
                   QuotedText(flip.chosen), flip.rival, QuotedText(flip.other), flip.margin,
                   flip.cause.empty() ? "rounding is not known to explain that"
                                      : flip.cause + " explains that");
  }
  if (decoding.flips.size() > kMostFlips)
    text += Format("            and {} more\n", decoding.flips.size() - kMostFlips);
  if (decoding.sqnr_db) {
    text += Format(
        "  loss      the logits keep {} of the source's; that is quantizing, and no mistake\n",
        SqnrText(*decoding.sqnr_db));
  }
  text.pop_back();
  return text;
}

}  // namespace difftest::harness
