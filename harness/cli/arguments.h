#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/data/prepare.h"
#include "subject/engine.h"

namespace difftest::harness {

// A command's operand and options, checked and converted.
struct Arguments {
  bool help = false;
  bool json = false;
  std::vector<std::string> models;
  std::filesystem::path blobs;  // What --weights names, if that is no file of named tensors.
  std::optional<DType> dtype;
  std::map<std::string, std::string> carries;
  std::string function;
  std::string subject;
  std::string database;
  std::string report;
  std::string save;
  DataOptions data;
  subject::Options engine;
  bool has_seed = false;
  bool has_threads = false;
  std::optional<int> repeat;
  double seconds = 1;
  bool has_seconds = false;
  std::vector<std::string> words;  // As they were given.
  std::string profile;
  std::optional<int64_t> cases;
  std::vector<std::string> ops;
  std::string kind;
  std::optional<double> timeout;
  std::optional<size_t> megabytes;
  bool lists = false;
  bool stops_at_first = false;

  // Throws InputError unless there is just one.
  const std::string& model() const;
};

// `accepted` names the options that the command takes. Throws InputError.
Arguments ParseArguments(std::span<const std::string> words,
                         const std::vector<std::string_view>& accepted);

std::string DescribeOptions(const std::vector<std::string_view>& accepted);

}  // namespace difftest::harness
