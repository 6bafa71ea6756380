#pragma once

#include "harness/engines/dump.h"
#include "harness/judge/result_fields.h"

namespace difftest::harness {

// A tensor of each dump. Those that have other shapes get no measures.
struct TensorPair {
  std::string a, b;
  std::string type_a, type_b;
  int64_t elements = 0;
  bool parts = true;
  std::optional<double> sqnr_db = {}, cosine = {}, max_difference = {};
  std::optional<int64_t> differing = {};
  std::vector<std::string> patterns = {};
  std::optional<Picture> picture = {};
};

struct DumpComparison {
  std::string a, b;
  std::string paired_by;
  std::optional<double> min_sqnr_db;
  std::vector<std::string> only_in_a, only_in_b;
  std::vector<TensorPair> pairs = {};
  std::optional<size_t> first = {};  // Of the pairs that part.

  std::string_view verdict() const;
};

BOOST_DESCRIBE_STRUCT(TensorPair, (),
                      (a, b, type_a, type_b, parts, sqnr_db, cosine, max_difference, elements,
                       differing, patterns, picture))
void ListFields(Fields& fields, DumpComparison& comparison);

// Pairs the tensors of two dumps, by name or else by order and shape, and says where they part.
// Neither is taken to be right. Without `min_sqnr_db`, two part where an element differs in more
// than half of its dtype's digits.
DumpComparison CompareDumps(const DumpSubject& a, const DumpSubject& b,
                            std::optional<double> min_sqnr_db);

}  // namespace difftest::harness
