#include "ir/mlir/hints.h"

#include <algorithm>

#include "ir/format.h"

namespace difftest::mlir {
namespace {

class OriginReader {
 public:
  explicit OriginReader(const syntax::Attributes& aliases) : aliases_(&aliases) {}

  std::string Read(Scanner in) {
    try {
      Location(in);
    } catch (const InputError&) {
      return "";
    }
    return name_.empty() || place_.empty() ? name_ + place_ : Format("{} at {}", name_, place_);
  }

 private:
  void Location(Scanner& in) {
    if (++steps_ > kMostSteps) in.Fail("this location is too long");
    if (in.TryWord("loc") || in.TryWord("callsite")) {
      in.Expect("(");
      do Location(in);
      while (in.TryWord("at"));
      in.Expect(")");
    } else if (in.TryWord("fused")) {
      if (in.At("<")) in.SkipBrackets();
      in.Expect("[");
      in.List("]", [&] { Location(in); });
    } else if (in.At("#")) {
      const auto alias = aliases_->find(in.Name('#'));
      if (alias == aliases_->end() || is_settled_) return;
      Scanner definition(in.source(), alias->second);
      Location(definition);
    } else if (!in.TryWord("unknown")) {
      NameOrPlace(in);
    }
  }

  void NameOrPlace(Scanner& in) {
    const std::string text = in.String();
    if (!in.Try(":")) {
      if (name_.empty()) name_ = text;
      if (!in.Try("(")) return;
      Location(in);
      return in.Expect(")");
    }
    const int64_t line = in.Integer();
    while (in.Try(":") || in.TryWord("to")) {
      if (!in.At(":")) in.Integer();
    }
    const bool is_own = text.find("/torch/") == std::string::npos;
    if (is_settled_ || (!is_own && !place_.empty()) || text == "-") return;
    place_ = Format("{}:{}", std::string_view(text).substr(text.rfind('/') + 1), line);
    is_settled_ = is_own;
  }

  static constexpr int kMostSteps = 400;

  const syntax::Attributes* aliases_;
  std::string name_;
  std::string place_;
  bool is_settled_ = false;
  int steps_ = 0;
};

int64_t Limited(int64_t n) { return std::clamp(n, -kMaxSize, kMaxSize); }

}  // namespace

std::string OriginOf(const syntax::Op& op, const Source& source,
                     const syntax::Attributes& aliases) {
  return op.location ? OriginReader(aliases).Read(Scanner(source, *op.location)) : "";
}

SymbolicSize ReadSymbol(const syntax::Op& op, const Source& source) {
  const auto limit = [&](const std::string& name, int64_t usual) {
    const auto found = op.attributes.find(name);
    return found == op.attributes.end() ? usual : Limited(Scanner(source, found->second).Integer());
  };
  const int64_t least = std::max<int64_t>(limit("min_val", 0), 0);
  return {.symbol = op.results.at(0).name,
          .least = least,
          .most = std::max(limit("max_val", kMaxSize), least)};
}

// `[%a, %b], affine_map<()[s0, s1] -> (1, s0 * 32, s1 + 1)>`
std::vector<SymbolicSize> ReadSizes(const syntax::Op& op, const Source& source,
                                    const std::map<std::string, SymbolicSize>& symbols) {
  if (!op.attributes.contains("symbols") || !op.attributes.contains("map")) return {};
  std::vector<std::string> values;
  Scanner list(source, op.attributes.at("symbols"));
  list.Expect("[");
  list.List("]", [&] { values.emplace_back(list.Name('%')); });

  Scanner in(source, op.attributes.at("map"));
  while (!in.Try("->")) in.Try("<") ? void() : in.SkipItem();
  in.Expect("(");
  std::vector<SymbolicSize> sizes;
  size_t axis = 0;
  in.List(")", [&] {
    std::optional<SymbolicSize> size;
    for (size_t i = 0; i < values.size() && !size; ++i) {
      if (symbols.contains(values[i]) && in.TryWord(Format("s{}", i))) size = symbols.at(values[i]);
    }
    const auto number_after = [&](std::string_view sign, int64_t absent) {
      Scanner ahead = in;
      if (!ahead.Try(sign) || ahead.Peek() < '0' || ahead.Peek() > '9') return absent;
      in = ahead;
      return Limited(in.Integer());
    };
    if (size) {
      size->axis = axis;
      size->factor = number_after("*", 1);
      size->offset = number_after("+", 0);
      size->offset -= number_after("-", 0);
      if (size->factor > 0 && (in.At(",") || in.At(")"))) sizes.push_back(*size);
    }
    while (!in.At(",") && !in.At(")")) in.SkipItem();
    ++axis;
  });
  return sizes;
}

}  // namespace difftest::mlir
