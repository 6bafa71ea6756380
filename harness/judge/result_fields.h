#pragma once

#include "harness/base/fields.h"
#include "harness/judge/result.h"
#include "reference/profile.h"

// As docs/reference/json.md describes them. Scripts depend on these fields: add, but never rename
// or remove.
namespace difftest::harness {

BOOST_DESCRIBE_STRUCT(Drift, (), (subject, reference))
BOOST_DESCRIBE_STRUCT(WorstElement, (), (index, subject, expected, bound))
void ListFields(Fields& fields, ErrorStatistics& errors);
BOOST_DESCRIBE_STRUCT(Note, (), (kind, text))
BOOST_DESCRIBE_STRUCT(Suspect, (), (value, op, line, origin))
BOOST_DESCRIBE_STRUCT(Trade, (), (profile, text))
BOOST_DESCRIBE_STRUCT(Neighbour, (), (role, value, op, line, type))
BOOST_DESCRIBE_STRUCT(Loss::Output, (), (value, sqnr_db, cosine))
void ListFields(Fields& fields, OpToKeep& op);
void ListFields(Fields& fields, OpResult& row);
void ListFields(Fields& fields, Picture& picture);
void ListFields(Fields& fields, ExpectedOutput& output);
BOOST_DESCRIBE_STRUCT(PrecisionLoss, (),
                      (value, op, line, sqnr_db, overflowed, clipped, cosine, underflowed))
BOOST_DESCRIBE_STRUCT(Conversion, (), (source, values, paired))
void ListFields(Fields& fields, Loss& loss);
void ListFields(Fields& fields, Frame& frame);
BOOST_DESCRIBE_STRUCT(Decoding::Token, (), (id, text))
BOOST_DESCRIBE_STRUCT(Decoding::Cell, (), (verdict, ratio))
BOOST_DESCRIBE_STRUCT(Decoding::Layer, (), (name, cells))
void ListFields(Fields& fields, Flip& flip);
BOOST_DESCRIBE_STRUCT(Decoding, (),
                      (tokens, prompt_tokens, tokens_per_cell, layers, flips, sqnr_db))
BOOST_DESCRIBE_STRUCT(Port, (), (function, value, dtype, shape))

// Null too where any error would have passed.
void ListResolution(Fields& fields, std::optional<double>& resolution);

}  // namespace difftest::harness

namespace difftest::reference {
BOOST_DESCRIBE_STRUCT(Tolerance, (), (op, rtol, atol, reason))
}
