#include "fuzz/shrink.h"

#include <rapidcheck/seq/Create.h>
#include <rapidcheck/seq/Transform.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "fuzz/edit.h"
#include "fuzz/op_table.h"

namespace difftest::fuzz {
namespace {

// Each makes a case simpler in one way, and no less simple in an earlier one. So shrinking ends.
using Edit = std::function<void(Case&)>;
using Edits = std::vector<Edit>;

void Keep(const Case& c, const std::vector<size_t>& steps, Edits& edits) {
  // Only a tensor that has been computed can become an input.
  const Case part = Excerpt(c, steps);
  if (std::ranges::all_of(part.variables,
                          [](const Variable& x) { return !x.is_leaf() || x.contents.defined(); }))
    edits.emplace_back([steps](Case& x) { x = Excerpt(x, steps); });
}

void DropSteps(const Case& c, Edits& edits) {
  const size_t count = c.steps.size();
  for (size_t length = 1; length < count; length = length < 3 ? length + 1 : 2 * length) {
    for (size_t first = 0; first + length <= count; ++first)
      Keep(c, StepsBetween(first, first + length), edits);
  }
  for (size_t dropped = count; count > 1 && dropped-- > 0;) {
    std::vector<size_t> others = StepsBetween(0, count);
    std::erase(others, dropped);
    Keep(c, others, edits);
    const Refs reads = c.steps[dropped].Reads();
    if (reads.empty() || c.steps[dropped].results.size() != 1) continue;
    edits.emplace_back([others, from = c.steps[dropped].results[0], to = reads[0]](Case& x) {
      for (Step& step : x.steps) ForEachRead(step, [&](Ref& ref) { ref = ref == from ? to : ref; });
      x = Excerpt(x, others);
    });
  }
  for (size_t i = 0; i < c.variables.size(); ++i) {
    if (c.variables[i].is_returned)
      edits.emplace_back([i](Case& x) { x.variables[i].is_returned = false; });
  }
}

void ResetSettings(const SubjectSettings& settings, Edits& edits) {
  if (settings.threads > 1) edits.emplace_back([](Case& x) { x.settings.threads = 1; });
  if (settings.threads > 2) edits.emplace_back([](Case& x) { x.settings.threads = 2; });
  if (!settings.simd.empty()) edits.emplace_back([](Case& x) { x.settings.simd.clear(); });
  if (settings.opset > 0) edits.emplace_back([](Case& x) { x.settings.opset = 0; });
  for (const std::string& pass : settings.disabled_passes)
    edits.emplace_back([pass](Case& x) { x.settings.disabled_passes.erase(pass); });
}

// Which sizes belong together is the op's secret. So all of them are tried, and then each few.
std::vector<std::vector<SizeSlot>> Subsets(const std::vector<SizeSlot>& slots, size_t least) {
  constexpr size_t kMostSlots = 12;
  constexpr size_t kMostSubsets = 160;
  std::vector<std::vector<SizeSlot>> subsets;
  if (slots.size() >= least) subsets.push_back(slots);
  const size_t count = std::min(slots.size(), kMostSlots);
  for (size_t members = least; members < slots.size() && members <= 5; ++members) {
    for (unsigned mask = 1; mask < 1U << count && subsets.size() < kMostSubsets; ++mask) {
      if (std::cmp_not_equal(std::popcount(mask), members)) continue;
      subsets.emplace_back();
      for (size_t i = 0; i < count; ++i) {
        if ((mask >> i & 1U) != 0) subsets.back().push_back(slots[i]);
      }
    }
  }
  return subsets;
}

void AddResizes(const std::vector<SizeSlot>& slots, size_t least,
                const std::function<int64_t(int64_t)>& map, Edits& edits) {
  for (const std::vector<SizeSlot>& subset : Subsets(slots, least)) {
    for (const bool keeps_last : {false, true}) {
      edits.emplace_back([=](Case& x) {
        for (const SizeSlot& slot : subset) Resize(x, slot, map(slot.size), keeps_last);
        WrapIndices(x);
      });
    }
  }
}

// A try at a real layer's size costs as much as a hundred others, so it gets only bold ones.
bool IsCostly(const Case& c) {
  return std::ranges::any_of(c.variables, [](const Variable& x) {
    return ElementCount(x.shape) > 50'000 &&
           std::ranges::count_if(x.shape, [](int64_t size) { return size > 8; }) > 1;
  });
}

std::set<int64_t> SmallerSizes(int64_t size, bool is_costly) {
  std::set<int64_t> smaller = {1};
  // Kernels change their ways at a whole tile, or just past it.
  for (int64_t tile = 64; tile < size && (is_costly || size > 256); tile *= 2) {
    if (4 * tile >= size || !is_costly) smaller.insert({tile, tile + 1});
  }
  if (is_costly) {
    smaller.insert({size % 16 + 16, size - size / 4});
    return smaller;
  }
  for (int64_t cut = size / 2; cut > 0; cut /= 2) smaller.insert(size - cut);
  // What is left over by whole vectors often matters.
  for (const int64_t lanes : {8, 16}) smaller.insert({size % lanes, size % lanes + lanes});
  return smaller;
}

void ShrinkShapes(const Case& c, Edits& edits) {
  const std::vector<SizeSlot> slots = SizeSlots(c);
  const bool is_costly = IsCostly(c);
  std::map<int64_t, std::vector<SizeSlot>, std::greater<>> by_size;
  for (const SizeSlot& slot : slots) by_size[slot.size].push_back(slot);
  for (const auto& [size, equal] : by_size) {
    for (const int64_t to : SmallerSizes(size, is_costly && size > 16)) {
      if (to > 0 && to < size) AddResizes(equal, 1, [to](int64_t) { return to; }, edits);
    }
  }
  // Channels and their groups, or an axis and its parts, shrink only together.
  for (const int64_t factor : {2, 3, 5, 7, 11, 13}) {
    std::vector<SizeSlot> multiples = slots;
    std::erase_if(multiples, [&](const SizeSlot& slot) { return slot.size % factor != 0; });
    AddResizes(multiples, 2, [factor](int64_t size) { return size / factor; }, edits);
  }
  if (is_costly) return;
  // So do an input and its window, or the base of a slice and its end.
  for (const int64_t cut : {16, 4, 1}) {
    std::vector<SizeSlot> larger = slots;
    std::erase_if(larger, [&](const SizeSlot& slot) { return slot.size <= cut; });
    AddResizes(larger, 2, [cut](int64_t size) { return size - cut; }, edits);
  }
}

void DropAxes(const Case& c, Edits& edits) {
  for (size_t i = 0; i < c.variables.size(); ++i) {
    const Variable& leaf = c.variables[i];
    if (!leaf.is_leaf()) continue;
    const auto reshape = [&](const Shape& shape) {
      edits.emplace_back([i, shape](Case& x) {
        Variable& changed = x.variables[i];
        const Tensor flatter(changed.dtype, changed.shape = shape);
        std::ranges::copy(changed.contents.bytes(), flatter.bytes().begin());
        changed.contents = flatter;
      });
    };
    if (leaf.shape.size() > 1) reshape({leaf.contents.size()});
    // Where only the number of elements matters, one long axis can be cut to just that.
    if (leaf.contents.size() > 4096 && std::ranges::max(leaf.shape) < leaf.contents.size()) {
      Shape row(leaf.shape.size(), 1);
      row.back() = leaf.contents.size();
      reshape(row);
    }
    Shape shorter = leaf.shape;
    if (const auto one = std::ranges::find(shorter, 1); one != shorter.end()) {
      shorter.erase(one);
      reshape(shorter);
    }
  }
}

// Values between `value` and its default, the nearest to the default first.
std::vector<Operand> Simpler(const Parameter& parameter, const Operand& value) {
  std::vector<Operand> simpler;
  const bool is_number =
      !std::holds_alternative<Ref>(value) && !std::holds_alternative<std::monostate>(value);
  if (!parameter.neutral || !is_number) {
    if (parameter.is_optional && value != Operand()) simpler.emplace_back();
    return simpler;
  }
  const auto neutral = static_cast<int64_t>(*parameter.neutral);
  const auto toward = [&](int64_t x) { return std::set{neutral, std::midpoint(neutral, x)}; };
  if (std::holds_alternative<bool>(value)) simpler.emplace_back(neutral != 0);
  if (std::holds_alternative<double>(value)) simpler.emplace_back(*parameter.neutral);
  if (const auto* whole = std::get_if<int64_t>(&value))
    std::ranges::copy(toward(*whole), std::back_inserter(simpler));
  if (const auto* list = std::get_if<Ints>(&value)) {
    simpler.emplace_back(Ints(list->size(), neutral));
    for (size_t i = 0; i < list->size(); ++i) {
      for (const int64_t item : toward((*list)[i]))
        std::get<Ints>(simpler.emplace_back(*list))[i] = item;
    }
  }
  std::erase(simpler, value);
  return simpler;
}

void ShrinkAttributes(const Case& c, Edits& edits) {
  for (size_t step = 0; step < c.steps.size(); ++step) {
    const std::vector<Parameter>& parameters = ParametersOf(c.steps[step].op);
    for (size_t i = 0; i < std::min(parameters.size(), c.steps[step].arguments.size()); ++i) {
      for (const Operand& value : Simpler(parameters[i], c.steps[step].arguments[i].value)) {
        edits.emplace_back([=](Case& x) {
          x.steps[step].arguments[i].value = value;
          x = Excerpt(x, StepsBetween(0, x.steps.size()));
        });
        // A window may fit only with its padding, until it is smaller too.
        edits.emplace_back([simplify = edits.back()](Case& x) {
          simplify(x);
          for (const SizeSlot& slot : SizeSlots(x)) Resize(x, slot, 1);
          WrapIndices(x);
        });
      }
    }
  }
}

void ShrinkDTypes(const Case& c, Edits& edits) {
  std::set<DType> dtypes;
  for (const Variable& x : c.variables) dtypes.insert(x.dtype);
  for (const DType from : dtypes) {
    Case retyped = c;
    Retype(retyped, from, DType::kF32);
    if (!std::ranges::equal(c.variables, retyped.variables, {}, &Variable::dtype, &Variable::dtype))
      edits.emplace_back([from](Case& x) { Retype(x, from, DType::kF32); });
  }
}

// 0 is simpler than 1, which is simpler than a small whole number, and that than a short fraction.
int Intricacy(double x) {
  if (x == 0 || x == 1) return std::signbit(x) ? 2 : static_cast<int>(x);
  if (std::abs(x) < 1000 && x == std::round(x)) return 2;
  return std::abs(x) < 1000 && 8 * x == std::round(8 * x) ? 3 : 4;
}

void ShrinkValues(const Case& c, Ref leaf, Edits& edits) {
  const int64_t most_parts = IsCostly(c) ? 1 : 32;
  const Tensor& x = c[leaf].contents;
  const bool is_scale = IsReadAs(c, leaf, {"scale"});
  const std::array<double (*)(double), 4> simplifications = {
      [](double) { return 0.0; }, [](double) { return 1.0; },
      [](double v) { return std::round(v) + 0.0; }, [](double v) { return std::round(8 * v) / 8; }};
  for (int64_t parts = 1; parts < 2 * std::min(x.size(), most_parts); parts *= 2) {
    for (int64_t part = 0; part < parts; ++part) {
      for (const auto simplify : simplifications) {
        const auto changes = [=](double v) {
          return Intricacy(simplify(v)) < Intricacy(v) && (!is_scale || simplify(v) > 0);
        };
        const int64_t first = x.size() * part / parts;
        const int64_t last = x.size() * (part + 1) / parts;
        int64_t i = first;
        while (i < last && !changes(x.At(i))) ++i;
        if (i == last) continue;
        edits.emplace_back([=](Case& edited) {
          const Tensor y = edited[leaf].contents.Clone();
          for (int64_t k = first; k < last; ++k) {
            if (changes(y.At(k))) y.Set(k, simplify(y.At(k)));
          }
          edited[leaf].contents = y;
        });
      }
    }
  }
}

using Family = void (*)(const Case&, Edits&);

constexpr std::array<Family, 7> kFamilies = {
    DropSteps,
    [](const Case& c, Edits& edits) { ResetSettings(c.settings, edits); },
    ShrinkAttributes,
    ShrinkShapes,
    DropAxes,
    ShrinkDTypes,
    [](const Case& c, Edits& edits) {
      for (size_t i = 0; i < c.variables.size(); ++i) {
        if (c.variables[i].is_leaf()) ShrinkValues(c, {i}, edits);
      }
    }};

rc::Seq<Case> Candidates(const Case& c, Family family, size_t skipped = 0) {
  Edits edits;
  family(c, edits);
  edits.erase(edits.begin(),
              edits.begin() + static_cast<std::ptrdiff_t>(std::min(skipped, edits.size())));
  return rc::seq::map(rc::seq::fromContainer(std::move(edits)), [c](const Edit& edit) {
    Case edited = c;
    edit(edited);
    ForgetResults(edited);
    return edited;
  });
}

}  // namespace

rc::Seq<Case> Shrink(Case c, const Runner& run) {
  Evaluate(c, run);
  return rc::seq::mapcat(rc::seq::fromContainer(kFamilies),
                         [c](Family family) { return Candidates(c, family); });
}

// The same candidates as Shrink() has. But where RapidCheck's own search starts over after each
// success, this goes on from there, and so takes a fraction of the tries.
Case Minimize(Case c, const Runner& run, const std::function<bool(const Case&)>& fails,
              const std::function<bool()>& must_stop) {
  // What fails may be the runner itself, and it then has nothing to say.
  const bool can_run = Evaluate(c, run);
  const auto exhaust = [&](Family family) {
    bool has_shrunk = false;
    size_t refused = 0;
    rc::Seq<Case> candidates = Candidates(c, family);
    for (rc::Maybe<Case> next; !must_stop() && (next = candidates.next());) {
      if ((can_run && !Evaluate(*next, run)) || !fails(*next)) {
        ++refused;
        continue;
      }
      c = std::move(*next);
      has_shrunk = true;
      // Large sizes are costly to try, so the boldest cuts come first again.
      if (family == ShrinkShapes && c.elements() > 1000) refused = 0;
      candidates = Candidates(c, family, refused);
    }
    return has_shrunk;
  };
  // Plain values would hide where in a tensor the failure lies, so they come last.
  for (size_t family = 0, idle = 0; idle < kFamilies.size() - 1;
       family = (family + 1) % (kFamilies.size() - 1))
    idle = exhaust(kFamilies.at(family)) ? 0 : idle + 1;
  if (exhaust(kFamilies.back())) return Minimize(c, run, fails, must_stop);
  return c;
}

}  // namespace difftest::fuzz
