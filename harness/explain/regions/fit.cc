#include "harness/explain/regions/fit.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "harness/explain/regions/fitter.h"

namespace difftest::harness {
namespace {

using Kind = Unknown::Kind;
using Members = std::vector<const Mistake*>;

constexpr size_t kMostInSubsets = 4;  // Of a larger group, only all and each one are tried.

// The mistakes that say the same of places of one kin.
std::vector<Members> Grouped(const std::vector<Mistake>& mistakes) {
  std::vector<Members> groups;
  std::map<std::string, size_t> places;
  for (const Mistake& mistake : mistakes) {
    const std::string key = mistake.wording(mistake.number.guesses[0]) + mistake.place.kin;
    const size_t place = places.emplace(key, groups.size()).first->second;
    if (place == groups.size()) groups.emplace_back();
    groups[place].push_back(&mistake);
  }
  return groups;
}

// Each member, and with `has_pairs` each pair.
std::vector<Members> PartsOf(const Members& group, bool has_pairs) {
  std::vector<Members> parts;
  for (size_t i = 0; group.size() > 1 && i < group.size(); ++i) {
    parts.push_back({group[i]});
    for (size_t k = 0; has_pairs && group.size() > 2 && k < i; ++k)
      parts.push_back({group[k], group[i]});
  }
  return parts;
}

// It has no number, or one of those that were guessed.
bool IsLikely(const Fit& fit) {
  return std::ranges::any_of(fit.mistake().number.guesses, [&](double guess) {
    return std::abs(guess - fit.shown) <= 1e-3 * std::abs(guess);
  });
}

class Search {
 public:
  explicit Search(Probe& probe) : probe_(&probe) {}

  // Returns the promise of them all.
  double Screen(const Members& members) {
    Fitter& fitter = screened_.emplace_back(members, *probe_);
    fitter.Screen();
    return fitter.fit().promise;
  }

  // Only the most promising numbers are fitted.
  void Refine() {
    constexpr int kMostRefined = 5;
    constexpr double kLeastPromise = 0.015;
    std::ranges::stable_sort(screened_, std::greater(),
                             [](const Fitter& x) { return x.fit().promise; });
    for (int refined = 0; Fitter& fitter : screened_) {
      const bool is_open = fitter.fit().mistake().number.kind != Kind::kNone;
      // Once the errors are explained, only a rival that comes as near matters.
      const double least = is_settled_ ? 0.9 : kLeastPromise;
      if (is_open && fitter.fit().promise >= least && refined++ < kMostRefined) fitter.Refine();
      fits_.push_back(fitter.Finished());
      is_settled_ |= LeavesOnlyRounding(fits_.back());
    }
    constexpr size_t kMostJoined = 4;
    for (size_t i = 0; i < std::min(kMostJoined, screened_.size()) && !is_settled_; ++i)
      JoinOthersTo(screened_[i].Finished());
    screened_.clear();
  }

  bool is_settled() const { return is_settled_; }

  std::vector<Fit> Ranked() {
    std::ranges::stable_sort(fits_, {}, [&](const Fit& fit) { return ScoreOf(fit, *probe_); });
    // In a single row, any number of a norm can stand for a plain factor. Only a likely one is
    // believed.
    const auto is_as_plain = [&](const Fit& fit) {
      return !fit.mistake().place.step &&
             fit.left <= std::max(1.1 * fits_[0].left, probe_->floor());
    };
    const auto plain = std::ranges::find_if(fits_, is_as_plain);
    if (plain != fits_.end() && !IsLikely(fits_[0])) std::rotate(fits_.begin(), plain, plain + 1);
    return std::move(fits_);
  }

 private:
  // The same mistake may be made at places that are no kin.
  void JoinOthersTo(Fit fit) {
    constexpr double kLeastPromise = 0.05;
    const size_t alone = fit.members.size();
    for (const Fitter& other : screened_) {
      const Members& more = other.fit().members;
      if (other.fit().promise < kLeastPromise) break;
      if (more[0]->wording(fit.shown) != fit.wording() ||
          std::ranges::find_first_of(more, fit.members) != more.end())
        continue;
      Members both = fit.members;
      both.insert(both.end(), more.begin(), more.end());
      Fitter joined(both, *probe_);
      joined.Screen();
      if (fit.mistake().number.kind != Kind::kNone && joined.fit().promise > fit.promise)
        joined.Refine();
      if (joined.fit().left < fit.left / 2) fit = joined.Finished();
    }
    if (fit.members.size() == alone) return;
    constexpr double kBitsOfJoining = 4;
    fits_.emplace_back(fit).bits += kBitsOfJoining;
    is_settled_ |= LeavesOnlyRounding(fit);
  }

  bool LeavesOnlyRounding(const Fit& fit) const {
    return fit.left <= probe_->floor() ||
           (fit.left <= 0.01 * probe_->energy() &&
            fit.left <= 0.1 * static_cast<double>(probe_->errors().size()));
  }

  Probe* probe_;
  std::vector<Fitter> screened_;
  std::vector<Fit> fits_;
  bool is_settled_ = false;
};

}  // namespace

Changes Fit::ChangesAt(double other) const {
  Changes all;
  for (const Mistake* member : members)
    std::ranges::move(member->changes(other), std::back_inserter(all));
  return all;
}

double IndependentElements(const Probe& probe) {
  return std::min(kMostIndependentElements, static_cast<double>(probe.errors().size()));
}

double ScoreOf(const Fit& fit, const Probe& probe) {
  return fit.bits + IndependentElements(probe) / 2 *
                        std::log2(std::max(fit.left, probe.floor()) / probe.energy());
}

std::vector<Fit> FitMistakes(const std::vector<Mistake>& mistakes, Probe& probe) {
  constexpr double kPromiseForPairs = 0.1;
  const std::vector<Members> groups = Grouped(mistakes);
  Search search(probe);
  std::multimap<double, const Members*, std::greater<>> large;  // By promise.
  const auto screen_large = [&](double least_promise) {
    while (!large.empty() && large.begin()->first >= least_promise && !search.is_settled()) {
      for (const Members& part : PartsOf(*large.extract(large.begin()).mapped(), false))
        search.Screen(part);
      search.Refine();
    }
  };
  for (const Rarity rarity :
       {Rarity::kCommon, Rarity::kPlain, Rarity::kRare, Rarity::kFarFetched}) {
    // What is plain is always tried, since it says more than that the result is scaled.
    if (search.is_settled() && rarity > Rarity::kPlain) break;
    for (const Members& group : groups) {
      if (group[0]->rarity != rarity || probe.is_spent()) continue;
      const double promise = search.Screen(group);
      if (group.size() > kMostInSubsets) large.emplace(promise, &group);
      if (group.size() > kMostInSubsets) continue;
      for (const Members& part : PartsOf(group, promise >= kPromiseForPairs)) search.Screen(part);
    }
    search.Refine();
    screen_large(kPromiseForPairs);
  }
  screen_large(0);
  return search.Ranked();
}

std::vector<Fit> FitAgain(const std::vector<Mistake>& mistakes, const std::string& wording,
                          double number, double shown, Probe& probe) {
  std::vector<Fit> fits;
  for (const Members& group : Grouped(mistakes)) {
    if (group[0]->wording(shown) != wording) continue;
    std::vector<Members> parts = PartsOf(group, group.size() <= kMostInSubsets);
    parts.insert(parts.begin(), group);
    for (const Members& part : parts) {
      Fitter fitter(part, probe);
      fitter.Try(number);
      fits.emplace_back(fitter.fit()).shown = shown;
    }
  }
  std::ranges::stable_sort(fits, {}, [&](const Fit& fit) { return ScoreOf(fit, probe); });
  return fits;
}

}  // namespace difftest::harness
