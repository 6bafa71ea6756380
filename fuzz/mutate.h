#pragma once

#include <map>

#include "fuzz/draw.h"
#include "ir/case/case.h"
#include "ir/case/program.h"

namespace difftest::fuzz {

// Makes cases that are one step away from a model: an op with a few of its neighbours, at other
// sizes, in another dtype or with other quantization parameters, on new data.
//
// A model is a Case too. Its variables all have their types, and only the small ones contents.
class Mutator {
 public:
  // It keeps to the steps whose op is among `ops`. `models` has to outlive it.
  Mutator(const std::vector<Case>& models, const std::vector<std::string>& ops);

  bool empty() const { return sites_.empty(); }

  // Mutations are drawn until `run` accepts one, each more modest than the last.
  Case Next(Draw& draw, const Runner& run) const;

 private:
  struct Site {
    const Case* model;
    size_t step;
  };

  std::vector<size_t> Neighbourhood(Draw& draw, Site site, int64_t count) const;

  std::map<std::string, std::vector<Site>> sites_;  // By op, so that a rare one gets its turn.
};

}  // namespace difftest::fuzz
