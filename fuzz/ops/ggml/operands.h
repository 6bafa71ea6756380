#pragma once

#include "fuzz/builder.h"

// What the generators of ggml's ops share.
namespace difftest::fuzz::ggml_ops {

inline constexpr std::array kSingles = {DType::kF32};
inline constexpr std::array kSinglesOrHalves = {DType::kF32, DType::kF32, DType::kF32, DType::kF16};

// A row for each overload of the op, with the signature that its form gives.
void AddRows(OpTable& table, std::string_view stem, const Generator& generate,
             Role role = Role::kOther, int weight = 2);

// With four axes.
Shape Lifted(Shape shape);

// A new tensor, or now and then a view of one with longer rows, or with two axes swapped.
Ref Fresh(Builder& b, DType dtype, const Shape& shape);

// The op's first operand: the value in focus if there is one, and else a new one.
Ref First(Builder& b, DTypes dtypes, const Shape& shape = {});

// Of `rows` by `columns` numbers: blocks if the op's overload names a type, and else floats.
Ref Matrices(Builder& b, Shape rows, int64_t columns);

// A length that the op's rows may have.
int64_t RowLength(Builder& b);

// Along its last axis no two are the same.
Ref DistinctIndices(Builder& b, DType dtype, const Shape& shape, int64_t end);

}  // namespace difftest::fuzz::ggml_ops
