#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/inputs/flatten.h"

namespace difftest::harness {

// A program of ONNX's ops, for an engine that reads ONNX. It is the user's own file, unless --dtype
// or given weights have changed it. It is so byte for byte, unless more than its outputs are asked
// for, or its external data lies behind links.
struct OwnModel {
  std::string bytes;
  std::string folder;  // Of its external data.
  NamedTensors inputs = {};
  std::map<std::string, size_t> outputs = {};  // By name: the variable that each is.
};

// `results` start with OutputsOf(flat). Those inside an If are left out. Throws UnsupportedError.
OwnModel OwnModelOf(const reference::Job& job, const FlatProgram& flat, const Refs& results);

}  // namespace difftest::harness
