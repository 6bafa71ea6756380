#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/mlir/syntax.h"
#include "ir/program.h"
#include "ir/scanner.h"

// What a file says beside the computation. A hint that cannot be read is passed over.
namespace difftest::mlir {

// From an op's location: its name, and the innermost line of Python outside PyTorch itself.
std::string OriginOf(const syntax::Op& op, const Source& source, const syntax::Attributes& aliases);

// Of a `torch.symbolic_int`.
SymbolicSize ReadSymbol(const syntax::Op& op, const Source& source);

// Of a `torch.bind_symbolic_shape`: the sizes that are a multiple of one symbol, plus a number.
// `symbols` go by the names of their values.
std::vector<SymbolicSize> ReadSizes(const syntax::Op& op, const Source& source,
                                    const std::map<std::string, SymbolicSize>& symbols);

}  // namespace difftest::mlir
