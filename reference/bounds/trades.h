#pragma once

#include "reference/bounds/call.h"

// What a numerics profile adds to the bounds. With the default one, none of these changes anything.
namespace difftest::reference {

// An engine that flushes denormals may read each as zero.
Call WithFlushedOperands(const Call& call);

// An engine may combine the constants of several steps beforehand, or take a reciprocal, and keep
// that in half precision.
Call WithRegroupedOperands(const Call& call);

bool IsNarrowedBy(Profile::Inputs inputs, const Call& product);

// An operand of a product, which may be rounded to f16, or rounded or truncated to TF32 or bf16.
Operand Narrowed(const Operand& x, Profile::Inputs inputs);

// What a value loses if it is kept in the profile's storage format. Undefined if that is nothing.
at::Tensor ErrorOfStorage(const Operand& x, const Profile& profile);

// Storing changes no whole number, but an engine may fold a later scale into them first. So the sum
// of their product stays open, with that `error` of its storage. Null for any other operand.
std::shared_ptr<Sum> StillOpen(const Operand& x, const at::Tensor& error);

// An engine that stores its steps may turn (a + b)·c into a·c + b·c.
void NoteAddends(const Call& call, Estimate& estimate);

// What such a product or addition loses if that op's scale is folded into its terms. Undefined if
// that is nothing.
at::Tensor ErrorOfFolding(const Operand& x, std::string_view op_name, const Profile& profile);

// Adds the allowance for an approximate activation, a GPU's intrinsic, or a step that is stored.
void AllowApproximation(const Call& call, Estimate& estimate);

// For a sum that goes on from a product: its factors and addends may be stored in half precision.
void AllowHalfFolding(const Call& call, Estimate& estimate);

// The unit roundoff of an op in half precision, if its steps may be stored in that. Otherwise 0.
double RoundoffOfOwnSteps(const Call& call);

// For an op whose partial sums are such steps.
void AllowStoredSums(const Call& call, Estimate& estimate);

// How often a sum that is split into parts may be rounded to the call's dtype on its way. It is 0
// if the profile allows none of that, or the call is not the one that gives the sum that dtype.
double RoundingsOfParts(const Call& call, const Sum& sum);
void AllowNarrowParts(const Call& call, Estimate& estimate);

// What is known of a value that the subject has handed over. As a rule it is exact.
Estimate AsAdopted(const at::Tensor& x, const Profile& profile);

}  // namespace difftest::reference
