// What diagnosis is scored against. The labels are model-labelled, from each fault's definition. A
// fault that only crashes has none.

#include "harness/faults/causes.h"

#include <algorithm>
#include <map>

#include "harness/text.h"

namespace difftest::harness::faults {

bool IsRightCause(const Fault& fault, std::string_view kind) {
  static const std::map<std::string_view, std::string_view> kKinds = {
      {"avg-pool-end-padding", "attribute border row"},
      {"avg-pool-ceil-divisor", "variant border"},
      {"avg-pool-ceil-extra-window", "shape"},
      {"conv-grouped-dilation", "attribute"},
      {"conv-same-padding-side", "variant shift"},
      {"conv-width-pads-swapped", "attribute shift"},
      {"max-pool-zero-padding", "variant border row constant"},
      {"nearest-rounded-scale", "shift misplaced column"},
      {"bilinear-shrinking-corners", "attribute"},
      {"slice-negative-step", "shift misplaced"},
      {"slice-start-wraps-twice", "shape"},
      {"gather-negative-index", "misplaced"},
      {"pad-long-reflection", "variant border misplaced"},
      {"adaptive-pool-floor", "missing-terms"},
      {"sub-alpha", "attribute"},
      {"avg-pool-divisor", "attribute"},
      {"batch-norm-epsilon", "attribute"},
      {"layer-norm-epsilon", "attribute"},
      {"addmm-beta", "attribute"},
      {"concat-interleave", "attribute"},
      {"matmul-square-transpose", "attribute transposition"},
      {"softmax-twins-merged", "attribute"},
      {"max-pool-channels-last-integers", "saturation constant"},
      {"mm-size-one-stride", "constant"},
      {"mul-channels-last", "layout transposition"},
      {"sum-slice-offset", "layout"},
      {"cast-broadcast", "layout"},
      {"softmax-transposed", "attribute"},
      {"add-in-place-to-itself", "factor operand"},
      {"copy-overlapping-slices", "misplaced"},
      {"mm-into-its-operand", "constant"},
      {"skip-connection-overwritten", "operand"},
      {"clone-elided", "aliasing"},
      {"half-input-not-written", "skipped"},
      {"cast-chain-merged", "rewrite"},
      {"identity-permute-folded", "transposition"},
      {"reduction-keepdim-assumed", "layout"},
      {"batch-norm-fold-loses-bias", "attribute offset"},
      {"relu-before-residual", "rewrite"},
      {"permutes-cancelled", "rewrite skipped transposition misplaced"},
      {"times-zero-folded", "nan-lost large-inputs"},
      {"quantizer-pair-removed", "rewrite"},
      {"quantize-half-truncates", "rounding"},
      {"quantize-ties-away", "rounding"},
      {"quantize-zero-point-first", "rounding"},
      {"quantize-huge-wraps", "overflow large-inputs constant"},
      {"quantize-never-lowest", "saturation"},
      {"dequantize-absent-zero-point", "saturation constant"},
      {"dequantize-difference-wraps", "overflow"},
      {"per-channel-first-zero-point", "layout zero-point offset"},
      {"layer-norm-one-pass", "accumulator not-finite"},
      {"int8-pairs-saturate", "saturation"},
      {"linear-tf32", "narrow-operands"},
      {"conv-bf16-filter", "narrow-operands"},
      {"sum-f16-accumulator", "accumulator"},
      {"conv-f16-truncating-store", "truncation"},
      {"long-sum-drops-a-term", "missing-terms"},
      {"sum-i32-accumulator", "overflow"},
      {"silu-infinity", "not-finite large-inputs"},
      {"amax-late-nan", "nan-lost"},
      {"softmax-without-maximum", "not-finite large-inputs"},
      {"relu-drops-nan", "nan-lost"},
      {"maximum-drops-second-nan", "nan-lost"},
      {"tanh-overflows", "not-finite large-inputs"},
      {"mul-flushes-denormals", "denormals"},
      {"add-int8-saturates", "saturation"},
      {"uint8-sign-extended", "sign"},
      {"floor-div-rounds-in-half", "rounding narrow-result"},
      {"floor-div-truncates", "rounding"},
      {"integers-compared-as-floats", "narrow-operands large-inputs"},
      {"scalar-tensor-promotes", "dtype"},
      {"scale-remainder", "skipped last-lanes block"},
      {"exp-vectors-overflow-early", "not-finite large-inputs"},
      {"round-tail-ties-away", "rounding last-lanes"},
      {"mm-last-column", "missing-terms last-lanes column"},
      {"sum-last-lane", "missing-terms"},
      {"depthwise-tail-bias", "attribute offset last-lanes channel"},
      {"argmax-split-offset", "block batch-item constant"},
      {"bmm-leftover-items", "batch-item block constant"},
      {"broadcast-sum-race", "missing-terms"},
      {"relu-split-remainder", "block last-lanes constant"},
      {"softmax-more-threads-than-rows", "factor"},
  };
  return kKinds.contains(fault.name) &&
         std::ranges::count(Split(kKinds.at(fault.name), ' '), kind) > 0;
}

}  // namespace difftest::harness::faults
