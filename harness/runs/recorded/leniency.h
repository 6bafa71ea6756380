#pragma once

#include "harness/engines/recorded.h"
#include "harness/runs/run.h"

// Where a bound cannot serve, what the reference gave in PyTorch is the measure.
namespace difftest::harness {

// Some of PyTorch's own kernels round on the way in f16 and bf16, which the bounds do not allow.
// What the reference does cannot be a fault of the subject. So a value passes where PyTorch's
// diverges too, and the subject's is about as near to fp64. Its resolution is then by PyTorch's
// error.
void AllowWhatPyTorchDoes(const reference::Job& job, const RecordedSubject& subject,
                          RunResult& result);

// Some outputs are zero whatever the data, as the gradient of a bias before a norm is. No share of
// them can be told. Beside others that agree, one passes if it is within its bound and about as
// small as PyTorch's.
void AllowNoiseAroundZero(const reference::Job& job, const RecordedSubject& subject,
                          RunResult& result);

}  // namespace difftest::harness
