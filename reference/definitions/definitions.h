#pragma once

#include "reference/composites/composer.h"

// An op that LibTorch computes in one kernel, stated as the steps that define it. The steps give
// the oracle and the bound, and LibTorch's kernel is then judged like any other.
namespace difftest::reference {

// It is given the op's boxed arguments, and gives its first few results, or none if it is not for
// such operands.
using Definition = Composite;

// Each of these is one file of this folder. Names are as in a RuleTable.
CompositeTable ActivationDefinitions();
CompositeTable GradientDefinitions();
CompositeTable LayerDefinitions();
CompositeTable NormalizationDefinitions();
CompositeTable SequenceDefinitions();

// By Operator::plain_name(). Null if there is none.
const Definition* FindDefinition(const std::string& op_name);

// No axes means all of them. These keep the axes.
struct Moments {
  at::Tensor mean;
  at::Tensor centered;
  at::Tensor variance;
};
Moments MomentsOf(const Composer& c, const at::Tensor& x, const Ints& axes, double correction = 0);
at::Tensor LogSumExp(const Composer& c, const at::Tensor& x, const Ints& axes);

// Zeros for a row that holds only −∞.
at::Tensor SoftmaxOfMasked(const Composer& c, const at::Tensor& x, int64_t axis);

}  // namespace difftest::reference
