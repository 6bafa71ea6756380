#include "fuzz/edges.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "fuzz/data.h"
#include "fuzz/op_table.h"
#include "ir/format.h"

namespace difftest::fuzz {
namespace {

using Test = std::function<bool(const Case&)>;
using NumberTest = bool (*)(double);

template <typename Predicate>
Test AnyLeaf(Predicate predicate) {
  return [=](const Case& c) {
    return std::ranges::any_of(c.variables,
                               [&](const Variable& x) { return x.is_leaf() && predicate(x); });
  };
}

template <typename Predicate>
Test AnyStep(Predicate predicate) {
  return [=](const Case& c) {
    return std::ranges::any_of(c.steps, [&](const Step& step) { return predicate(c, step); });
  };
}

Test AnySize(bool (*test)(int64_t)) {
  return AnyLeaf([test](const Variable& x) { return std::ranges::any_of(x.shape, test); });
}

bool AnyNumber(const Case& c, const Operand& value, NumberTest test) {
  return std::visit(
      [&]<typename T>(const T& x) {
        if constexpr (std::is_arithmetic_v<T>) return test(static_cast<double>(x));
        if constexpr (std::is_same_v<T, Ints>)
          return std::ranges::any_of(x,
                                     [&](int64_t item) { return test(static_cast<double>(item)); });
        if constexpr (std::is_same_v<T, Ref>)
          return c[x].contents.size() > 0 && test(c[x].contents.At(0));
        return false;
      },
      value);
}

// An argument whose name starts so, and that holds such a number.
Test AnyArgument(const std::vector<std::string_view>& names, NumberTest test) {
  return AnyStep([=](const Case& c, const Step& step) {
    return std::ranges::any_of(step.arguments, [&](const Argument& argument) {
      return std::ranges::any_of(
                 names, [&](std::string_view name) { return argument.name.starts_with(name); }) &&
             AnyNumber(c, argument.value, test);
    });
  });
}

bool ReducesLong(const Case& c, const Step& step) {
  const Role role = RoleOf(step.op);
  return (role == Role::kReduction || role == Role::kProduct) &&
         std::ranges::any_of(c[step.Reads()[0]].shape, [](int64_t size) { return size >= 4096; });
}

template <int64_t Limit, size_t Axes>
bool HasLongAxes(const Variable& x) {
  return std::cmp_greater_equal(std::ranges::count_if(x.shape, [](int64_t n) { return n > Limit; }),
                                Axes);
}

bool IsLongAndWide(const Variable& x) { return HasLongAxes<4095, 1>(x) && HasLongAxes<255, 2>(x); }

bool HasTailsAfterTiles(const Variable& x) {
  return std::ranges::count_if(x.shape, [](int64_t n) { return n > 256 && n % 64 != 0; }) > 1;
}

bool Names(const Step& step, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return step.op.find(part) != std::string::npos; });
}

bool Convolves(const Step& step) {
  return RoleOf(step.op) == Role::kProduct && Names(step, {"conv", "Conv"});
}

bool Attends(const Step& step) { return Names(step, {"attention", "Attention"}); }

// Two matrices that are long on both axes leave none of rows, depth and columns short.
bool MultipliesLongMatrices(const Case& c, const Step& step) {
  return RoleOf(step.op) == Role::kProduct && !Convolves(step) && !Attends(step) &&
         std::ranges::count_if(step.Reads(), [&](Ref ref) { return HasLongAxes<256, 2>(c[ref]); }) >
             1;
}

bool HasHundredsOfChannels(const Case& c, const Step& step) {
  const Shape& shape = c[step.Reads()[0]].shape;
  return shape.size() > 2 && shape[1] >= 256 && ElementCount(shape) >= 4 * shape[1];
}

bool ConvolvesHundreds(const Case& c, const Step& step) {
  return Convolves(step) && HasHundredsOfChannels(c, step);
}

bool NormalizesHundreds(const Case& c, const Step& step) {
  return Names(step, {"batch_norm", "group_norm", "instance_norm", "BatchNorm", "GroupNorm",
                      "InstanceNorm"}) &&
         HasHundredsOfChannels(c, step);
}

bool AttendsFar(const Case& c, const Step& step) {
  if (!Attends(step)) return false;
  const Shape& keys = c[step.Reads().at(1)].shape;
  return keys.size() > 1 && keys.end()[-2] > 4096;
}

bool PadsUnevenly(const Case& /*c*/, const Step& step) {
  const Ints* pad = step.Find<Ints>("pad");
  for (size_t i = 0; pad != nullptr && i + 1 < pad->size(); i += 2) {
    if ((*pad)[i] != (*pad)[i + 1]) return true;
  }
  return false;
}

bool Broadcasts(const Case& c, const Step& step) {
  const Ref* other = step.Find<Ref>(c.is_mil() ? "y" : "other");
  return other != nullptr && RoleOf(step.op) != Role::kProduct &&
         c[*other].shape != c[step.Reads()[0]].shape;
}

bool ReadsView(const Case& c, const Step& step) {
  return RoleOf(step.op) != Role::kView && std::ranges::any_of(step.Reads(), [&](Ref ref) {
           const Step* producer = c.Producer(ref);
           return producer != nullptr && RoleOf(producer->op) == Role::kView;
         });
}

bool SharesValue(const Case& c) {
  std::vector<int> reads(c.variables.size());
  for (const Step& step : c.steps) ForEachRead(step, [&](Ref ref) { ++reads[ref.index]; });
  return std::ranges::any_of(reads, [](int count) { return count > 1; });
}

std::vector<std::pair<std::string, Test>> MakeEdges() {
  const NumberTest above_one = [](double x) { return x > 1; };
  std::vector<std::pair<std::string, Test>> edges = {
      {"size: 0", AnySize([](int64_t n) { return n == 0; })},
      {"size: 1", AnySize([](int64_t n) { return n == 1; })},
      {"size: vector - 1", AnySize([](int64_t n) { return n % 8 == 7; })},
      {"size: whole vectors", AnySize([](int64_t n) { return n > 0 && n % 8 == 0; })},
      {"size: vector + 1", AnySize([](int64_t n) { return n > 1 && n % 8 == 1; })},
      {"size: tile + 1", AnySize([](int64_t n) { return n > 1 && (n % 6 == 1 || n % 64 == 1); })},
      {"size: long reduction", AnyStep(ReducesLong)},
      {"size: split among threads",
       AnyLeaf([](const Variable& x) { return x.contents.size() >= 32768; })},
      {"layer: two axes past 256", AnyLeaf(HasLongAxes<256, 2>)},
      {"layer: two axes past 512", AnyLeaf(HasLongAxes<512, 2>)},
      {"layer: two axes of 1,024 or more", AnyLeaf(HasLongAxes<1023, 2>)},
      {"layer: 4,096 by 256 or more", AnyLeaf(IsLongAndWide)},
      {"layer: tails after tiles on two axes", AnyLeaf(HasTailsAfterTiles)},
      {"layer: product with three axes past 256", AnyStep(MultipliesLongMatrices)},
      {"layer: convolution of 256 channels", AnyStep(ConvolvesHundreds)},
      {"layer: norm of 256 channels", AnyStep(NormalizesHundreds)},
      {"layer: attention past 4,096 keys", AnyStep(AttendsFar)},
      {"window: stride", AnyArgument({"stride"}, above_one)},
      {"window: dilation", AnyArgument({"dilation"}, above_one)},
      {"window: groups", AnyArgument({"groups"}, above_one)},
      {"window: asymmetric padding", AnyStep(PadsUnevenly)},
      {"window: ceil mode", AnyArgument({"ceil_mode"}, [](double x) { return x != 0; })},
      {"layout: broadcasting", AnyStep(Broadcasts)},
      {"layout: negative axis",
       AnyArgument({"dim", "axis", "axes", "perm"}, [](double x) { return x < 0; })},
      {"layout: strided view", AnyStep(ReadsView)},
      {"layout: shared value", SharesValue},
      {"layout: in-place write", &Case::writes_in_place},
      {"quantization: tiny scale",
       AnyArgument({"scale"}, [](double x) { return x > 0 && x < 1e-9; })},
      {"quantization: huge scale", AnyArgument({"scale"}, [](double x) { return x > 1e9; })},
      {"quantization: zero point at a limit",
       AnyArgument({"zero_point"}, [](double x) { return x == -128 || x == 127 || x == 255; })},
  };
  for (size_t i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    edges.emplace_back(Format("dtype: {}", Name(dtype)),
                       AnyLeaf([dtype](const Variable& x) { return x.dtype == dtype; }));
  }
  for (uint8_t i = 0; i < static_cast<uint8_t>(Pattern::kChosen); ++i) {
    const auto pattern = static_cast<Pattern>(i);
    edges.emplace_back(Format("data: {}", Name(pattern)),
                       AnyLeaf([pattern](const Variable& x) { return x.pattern == pattern; }));
  }
  edges.insert(edges.end(),
               {
                   {"threads: 1", [](const Case& c) { return c.settings.threads == 1; }},
                   {"threads: 2", [](const Case& c) { return c.settings.threads == 2; }},
                   {"threads: 3 or more", [](const Case& c) { return c.settings.threads > 2; }},
               });
  return edges;
}

const std::vector<std::pair<std::string, Test>>& Edges() {
  static const auto kEdges = MakeEdges();
  return kEdges;
}

}  // namespace

const std::vector<std::string>& EdgeNames() {
  static const auto kNames = [] {
    std::vector<std::string> names;
    for (const auto& [name, test] : Edges()) names.push_back(name);
    return names;
  }();
  return kNames;
}

std::vector<size_t> EdgesOf(const Case& c) {
  std::vector<size_t> reached;
  for (size_t i = 0; i < Edges().size(); ++i) {
    if (Edges()[i].second(c)) reached.push_back(i);
  }
  return reached;
}

}  // namespace difftest::fuzz
