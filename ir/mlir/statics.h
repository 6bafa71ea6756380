#pragma once

#include "ir/mlir/body_builder.h"

// Imports what has its value in the file: constants, literals, globals and objects' slots. One that
// never changes is written out where it is read. The others become the Program's slots.
namespace difftest::mlir {

void ImportConstant(BodyBuilder& body, const syntax::Op& op);

// A read or an assignment of a global or of an object's slot.
void ImportAccess(BodyBuilder& body, const syntax::Op& op);

// Gives the slots their values from the file, so that every run of `entry` starts alike.
void InitializeSlots(BodyBuilder& body, const syntax::Op& entry);

}  // namespace difftest::mlir
