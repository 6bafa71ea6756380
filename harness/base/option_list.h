#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace difftest::harness {

using Words = std::vector<std::string>;

// A struct of options lists them once, by their names on the command line. One kind of list fills
// them from words, and another writes those words again. One that is not given is empty or false.
class OptionList {
 public:
  OptionList() = default;
  OptionList(const OptionList&) = delete;
  OptionList& operator=(const OptionList&) = delete;
  virtual ~OptionList() = default;

  virtual void Add(const char* name, bool& flag) = 0;
  virtual void Add(const char* name, std::string& text) = 0;
  virtual void Add(const char* name, Words& repeated) = 0;
  virtual void Add(const char* name, std::optional<int64_t>& number, int64_t least,
                   int64_t most) = 0;
  virtual void Add(const char* name, std::optional<double>& number, double least, double most) = 0;
};

class OptionWriter final : public OptionList {
 public:
  // The options follow `words`.
  explicit OptionWriter(Words words = {}) : words_(std::move(words)) {}

  const Words& words() const { return words_; }

  void Add(const char* name, bool& flag) override;
  void Add(const char* name, std::string& text) override;
  void Add(const char* name, Words& repeated) override;
  void Add(const char* name, std::optional<int64_t>& number, int64_t least, int64_t most) override;
  void Add(const char* name, std::optional<double>& number, double least, double most) override;

 private:
  Words words_;
};

// Each item of a repeated option may itself be a list with commas.
Words SplitAll(const Words& repeated);

}  // namespace difftest::harness
