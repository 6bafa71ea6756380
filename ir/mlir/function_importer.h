#pragma once

#include "ir/mlir/program_builder.h"
#include "ir/mlir/syntax.h"
#include "ir/program.h"

namespace difftest::mlir {

// Fills in `function`'s values and body, checking names and types on the way. Arguments that are
// `objects` are dropped: what is read from them is known without running anything.
void ImportFunction(ProgramBuilder& builder, const syntax::Op& source,
                    const ProgramBuilder::Objects& objects, Function& function);

}  // namespace difftest::mlir
