#include "subject/ops/convolution.h"

#include "subject/blocks/products.h"
#include "subject/lowering/registry.h"

namespace difftest::subject {

// (input, filter, bias, stride, padding, dilation, [transposed, output_padding,] groups)
Convolution ConvolutionOf(const Call& call) {
  const bool is_general = call.op().name != "aten.conv2d";
  if (is_general && call.Flag(6)) throw UnsupportedError("the engine lacks transposed convolution");
  if (call.Read(0).rank() != 4 || call.Read(1).rank() != 4)
    throw UnsupportedError("the engine convolves batches of 2-D images only");
  const auto [rows, columns] = call.Pair(4, {0, 0});
  return {.stride = call.Pair(3, {1, 1}),
          .dilation = call.Pair(5, {1, 1}),
          .padding = {{{rows, rows}, {columns, columns}}},
          .groups = call.Int(is_general ? 8 : 6, 1)};
}

OpTable ConvolutionOps() {
  const Lowering convolve = [](const Call& call) {
    return call.Image(Convolve(call.graph(), call.Read(0), call.Read(1), ConvolutionOf(call),
                               call.ReadIfGiven(2)));
  };
  return {{"_convolution", convolve}, {"conv2d", convolve}, {"convolution", convolve}};
}

}  // namespace difftest::subject
