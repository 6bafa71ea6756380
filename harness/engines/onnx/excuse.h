#pragma once

#include "harness/engines/onnx/onnx_subject.h"

namespace difftest::harness {

// An op may become several of ONNX's. An engine that stores each of those in half precision can be
// right on all of them, and still be further off than the op may be. That is our translation's
// doing, so such values are marked as stand-ins: they neither diverge nor agree.
void ExcuseTranslation(OnnxSubject& engine, const reference::Job& job, const FlatProgram& flat,
                       const Refs& exposed, Observations& observations);

}  // namespace difftest::harness
