#pragma once

#include <functional>
#include <string>
#include <vector>

#include "reference/reference.h"
#include "subject/engine.h"

// The engines that `bench` times.
namespace difftest::harness {

// Runs an engine so many times, and gives the milliseconds of each.
using Timer = std::function<std::vector<double>(int runs)>;

// A language model goes on for so many steps, and then starts again on its first cache.
inline constexpr int kStepsInARow = 16;

// It does not own the engine.
Timer TimerOfOurs(subject::Engine& engine, const reference::Job& job);

// These throw if the peer is absent, or cannot run the model. `options` are those of the subject of
// the same name.
Timer TimerOfLibTorch(const reference::Job& job);
Timer TimerOfOnnxRuntime(const reference::Job& job, const std::string& options, int threads);
Timer TimerOfOpenVino(const reference::Job& job, const std::string& options, int threads);
// Of one step, on a cache of `context` tokens.
Timer TimerOfLlama(const std::string& gguf, int64_t context, const std::string& options,
                   int threads);

}  // namespace difftest::harness
