#include "harness/runs/campaign/known.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "fuzz/op_table.h"

namespace difftest::harness {
namespace {

uint32_t AttributesOf(const Step& step) {
  const std::vector<fuzz::Parameter>& parameters = fuzz::ParametersOf(step.op);
  uint32_t bits = 0;
  for (const std::string& name : fuzz::UnusualArguments(step))
    bits |=
        1U << (std::ranges::find(parameters, name, &fuzz::Parameter::name) - parameters.begin());
  return bits;
}

auto SignatureOf(const KnownFindings::Entry& x) {
  return std::tuple(x.op, x.symptom, x.side, x.dtype, x.attributes, x.fused_with);
}

}  // namespace

Finding KnownFindings::Entry::AsFinding(const std::string& subject) const {
  Finding finding = {subject, side, fuzz::AllOps()[op].name, symptom, std::string(Name(dtype))};
  for (uint32_t bit = 1; const fuzz::Parameter& parameter : fuzz::ParametersOf(finding.op)) {
    if ((attributes & std::exchange(bit, 2 * bit)) != 0)
      finding.attributes.push_back(parameter.name);
  }
  // Two rewrites that end in the same op are two bugs.
  if (fused_with != nullptr) finding.attributes.push_back(fused_with->name + " fused in");
  return finding;
}

KnownFindings::Entry KnownFindings::EntryOf(const FailingCase& first, const FailingCase& last) {
  const Step& step = last.step();
  const auto same = std::ranges::find(first.c.steps, step.op, &Step::op);
  const Step& first_step = first.failure.step || same == first.c.steps.end() ? first.step() : *same;
  return {.op = static_cast<size_t>(fuzz::FindOp(step.op) - fuzz::AllOps().data()),
          .symptom = last.failure.symptom,
          .side = last.failure.side,
          .first_dtype = first.c.DTypeOf(first_step),
          .dtype = last.c.DTypeOf(step),
          .attributes = AttributesOf(step),
          .first_fused_with = fuzz::FindOp(first.failure.fused_with),
          .fused_with = fuzz::FindOp(last.failure.fused_with),
          .size = {std::ssize(last.c.steps), last.c.elements()}};
}

KnownFindings::Entry* KnownFindings::Find(const FailingCase& failing) {
  const auto& [c, failure] = failing;
  Entry* best = nullptr;
  for (Entry& entry : std::span(entries_).first(count_)) {
    const auto fits = [&](const Step& step) {
      return step.op == fuzz::AllOps()[entry.op].name && c.DTypeOf(step) == entry.first_dtype &&
             (entry.attributes & ~AttributesOf(step)) == 0;
    };
    const bool is_alike =
        entry.symptom == failure.symptom && entry.side == failure.side &&
        entry.first_fused_with == fuzz::FindOp(failure.fused_with) &&
        (failure.step ? fits(failing.step()) : std::ranges::any_of(c.steps, fits));
    if (is_alike &&
        (best == nullptr || std::popcount(entry.attributes) > std::popcount(best->attributes)))
      best = &entry;
  }
  return best;
}

bool KnownFindings::IsSmallest(const Entry& entry) const {
  return std::ranges::none_of(std::span(entries_).first(count_), [&](const Entry& other) {
    return SignatureOf(other) == SignatureOf(entry) && other.size <= entry.size;
  });
}

void KnownFindings::Add(const Entry& entry) {
  const auto key = [](const Entry& x) {
    return std::tuple(SignatureOf(x), x.first_dtype, x.first_fused_with);
  };
  const std::span<Entry> known = std::span(entries_).first(count_);
  if (const auto same = std::ranges::find(known, key(entry), key); same != known.end()) {
    same->size = std::min(same->size, entry.size);
  } else if (count_ < entries_.size()) {
    entries_.at(count_++) = entry;
  }
}

}  // namespace difftest::harness
