#include "harness/explain/regions/mistakes.h"

#include <algorithm>

#include "ir/format.h"

namespace difftest::harness {

Unknown CountAmong(int64_t size) {
  const auto all = static_cast<double>(size);
  Unknown count = {Unknown::Kind::kWhole, 0, {std::ceil(all / 64), std::ceil(all / 3)}, 1, all - 1};
  for (int64_t tile = 1; tile < size; tile *= 2) {
    for (const int64_t guess : {tile, size % tile, size - tile})
      count.guesses.push_back(static_cast<double>(guess));
  }
  return count;
}

Unknown WholeNear(double right, double least) {
  Unknown number = {Unknown::Kind::kWhole,
                    right,
                    {right + 1, right - 1, 0, std::floor(right / 2), 2 * right, -right},
                    least};
  for (const double step : {2, 4, 8, 16, 32, 64, 128})
    number.guesses.insert(number.guesses.end(), {right + step, right - step});
  return number;
}

double PaddedTo(int64_t tile, int64_t size) {
  return static_cast<double>(size + (tile - size % tile) % tile);
}

Unknown TileWithin(int64_t size) {
  Unknown tile = {Unknown::Kind::kListed, 0, {}};
  for (const double guess : {32, 128, 64, 16, 256, 512, 1024, 8}) {
    if (guess < static_cast<double>(size)) tile.guesses.push_back(guess);
  }
  return tile;
}

MistakeList::MistakeList(const Region& region) : region_(&region) {
  for (size_t i = 0; i < region.size(); ++i) {
    std::string& kin = kins_.emplace_back(region.step(i).op);
    for (const Ref x : region.step(i).Reads()) {
      // Casts do not count, since the first layer often has one more than the others.
      const std::optional<size_t> maker = region.producers[region.Behind(x).index];
      kin += " <" + (maker ? region.step(*maker).op : "");
    }
    for (const size_t user : region.UsersOf(region.step(i).results[0]))
      kin += " >" + region.step(user).op;
  }
  // Of two mistakes that are as rare and fit alike, the earlier is named.
  for (const auto add : {AddFloat8Mistakes, AddScaleMistakes, AddMaskMistakes, AddSoftmaxMistakes,
                         AddGroupingMistakes, AddLayerMistakes, AddOpMistakes, AddNumberMistakes,
                         AddSumMistakes, AddValueMistakes, AddWiringMistakes, AddLayoutMistakes})
    add(*this);
}

Place MistakeList::At(size_t step) const { return {region_->NameOf(step), step, kins_[step]}; }

Place MistakeList::At(Ref value) const {
  const std::optional<size_t> producer = region_->producers[value.index];
  if (producer) return {region_->NameOf(value), producer, kins_[*producer]};
  const std::vector<size_t> users = region_->UsersOf(value);
  return {region_->NameOf(value), users.empty() ? std::nullopt : std::optional(users[0]),
          ToString(region_->ShapeOf(value))};
}

void MistakeList::Add(const Place& place, const char* kind, Rarity rarity, const std::string& text,
                      Changes changes) {
  Add({place,
       kind,
       rarity,
       {},
       [text](double) { return text; },
       [changes = std::move(changes)](double) { return changes; }});
}

void MistakeList::Add(Mistake mistake) {
  std::vector<double>& guesses = mistake.number.guesses;
  const Unknown number = mistake.number;
  guesses.clear();
  for (const double guess : number.guesses) {
    const bool is_mistaken = number.kind == Unknown::Kind::kNone || guess != number.right;
    if (is_mistaken && number.least <= guess && guess <= number.most &&
        std::ranges::count(guesses, guess) == 0)
      guesses.push_back(guess);
  }
  if (!guesses.empty()) all_.push_back(std::move(mistake));
}

Changes MistakeList::Instead(size_t step, std::function<Ref(Editor&)> compute) const {
  return {{region_->step(step).results[0], [compute = std::move(compute)](Editor& e, Ref y) {
             return e.Cast(compute(e), e.DTypeOf(y));
           }}};
}

Changes MistakeList::Altered(size_t step, const std::function<void(Editor&, Step&)>& alter) const {
  Changes changes;
  for (const Ref result : region_->step(step).results) {
    changes.emplace_back(result, [=](Editor& e, Ref y) {
      return e.Again(step, y, [&](Step& copy) { alter(e, copy); });
    });
  }
  return changes;
}

Changes MistakeList::Reading(size_t step, size_t argument, const Change& change) const {
  return Altered(step, [=](Editor& e, Step& copy) {
    Operand& value = copy.arguments[argument].value;
    value = change(e, std::get<Ref>(value));
  });
}

Tensor FlagsAlong(const Shape& shape, size_t axis, const std::function<bool(int64_t)>& holds) {
  Shape line(shape.size() - axis, 1);
  line[0] = shape[axis];
  Tensor flags(DType::kBool, line);
  for (int64_t i = 0; i < flags.size(); ++i) flags.Set(i, holds(i) ? 1 : 0);
  return flags;
}

std::optional<size_t> AxisOf(const Region& region, size_t step) {
  const Step& call = region.step(step);
  const auto rank = call.Reads().empty() ? 0 : std::ssize(region.ShapeOf(call.Reads()[0]));
  const auto* one = call.Find<int64_t>("dim");
  const Ints* list = call.Find<Ints>("dim");
  if (list != nullptr && list->size() == 1) one = list->data();
  if (rank == 1) return 0;
  return one == nullptr || rank == 0 ? std::nullopt : std::optional<size_t>((*one + rank) % rank);
}

}  // namespace difftest::harness
