#pragma once

#include <optional>

#include "ir/mlir/syntax.h"
#include "ir/program.h"
#include "ir/scanner.h"

namespace difftest::mlir {

// Reads `true`, `-3`, `1.0e-05`, `"text"`, or a double's bits in hex. With `as_float`, a number
// is a double however it is spelled.
Constant ParseConstant(Scanner& scanner, bool as_float);

// Reads tensor literals, and keeps their total size within the machine's memory.
class LiteralReader {
 public:
  LiteralReader(const Source& source, const syntax::Attributes& resources)
      : source_(&source), resources_(&resources) {}

  // The literal at `offset`, with its type after it. It has a name only if it refers to an
  // external parameter. Empty if its element type has no DType.
  std::optional<Weight> Read(size_t offset);

  // A weight of the tensor type at `offset`, with no data.
  std::optional<Weight> Declare(size_t offset);

 private:
  Tensor ReadResource(Scanner& scanner, const Weight& weight) const;

  const Source* source_;
  const syntax::Attributes* resources_;
  size_t total_bytes_ = 0;
};

}  // namespace difftest::mlir
