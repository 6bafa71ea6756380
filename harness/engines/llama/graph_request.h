#pragma once

#include <map>

#include "harness/engines/llama/adapter.h"
#include "ir/case/case.h"

namespace difftest::harness {

// Has the adapter run an evaluated case of ggml's ops as one graph, and gives those results by
// variable. With `repacks`, weights go where llama.cpp would put them. Throws UnsupportedStep, and
// as LlamaAdapter::Ask() does.
std::map<size_t, Tensor> RunGraph(LlamaAdapter& adapter, const Case& c, const Refs& results,
                                  int threads, bool repacks);

}  // namespace difftest::harness
