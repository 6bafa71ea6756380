#include "harness/cli/options.h"

#include <algorithm>
#include <array>

#include "harness/base/text.h"
#include "harness/judge/profiles.h"
#include "ir/format.h"
#include "ir/limits.h"
#include "subject/engine.h"

namespace difftest::harness {
namespace {

using enum Option::Kind;

constexpr auto kOptions = std::to_array<Option>({
    {"subject", "S", "what to judge; default: our engine. See Subjects below"},
    {"names", "FILE", "map a dump's names to the model's keys", kFileToRead},
    {"channels-last", nullptr, "read a dump's tensors of rank 4 as NxHxWxC"},
    {"opset", "N", "the opset for an engine that reads ONNX"},
    {"inputs", "PATH", "safetensors, npz, npy or ONNX test data, or a folder of samples",
     kFileToRead},
    {"input", "X", "the next argument, as iree-run-module has it: @x.npy, 2x3xf32=0.5"},
    {"expect", "PATH", "known-good outputs, to check both sides against", kFileToRead},
    {"against", "SOURCE", "the model that this one was converted from, to check the conversion",
     kFileToRead},
    {"weights", "PATH", "safetensors, their shards' folder, .irpa, or a Core ML blob or its folder",
     kFileToRead},
    {"weight-names", "FILE", "map a checkpoint's names to the model's", kFileToRead},
    {"partial", nullptr, "a dump may end before the outputs, and a checkpoint may lack weights"},
    {"shape", "NAME=1x3x224x224", "fix an argument's dynamic dimensions; repeatable"},
    {"function", "NAME[,NAME...]", "default: every entry function"},
    {"module", "N|TEXT|last",
     "which of a file's modules or dumps: by number, or part of its title"},
    {"dtype", "f16|bf16", "run the model at that precision"},
    {"min-sqnr", "DB", "fail if less than that is left: of an output, or of a tensor to compare"},
    {"float-model", "FILE", "measure the loss of precision against that model", kFileToRead},
    {"prompt", "TEXT", "a language model's input: for hf:NAME, or a GGUF file"},
    {"decode", "N", "after the prompt, judge N steps of decoding on the tokens that it chooses"},
    {"frames", "N", "judge a clip: N calls, each on the state that the last one left"},
    {"carry", "OUTPUT=ARGUMENT", "say which output is state for which argument; repeatable"},
    {"profile", "NAME[,NAME...]|FILE", "what the subject trades for speed", kFileToRead},
    {"op", "NAME", "keep to these ops, such as conv2d, mil or aten.add; repeatable"},
    {"kind", "op|graph", "only single ops, or only graphs"},
    {"cases", "N", "try this many cases"},
    {"shard", "I/N", "run only the I-th of N parts of the cases; `merge` joins their stores"},
    {"restart", nullptr, "begin anew, though the store has this campaign unfinished"},
    {"check", nullptr,
     "exit with 1 if a merged campaign has failed, and with 3 if it is not whole or has gaps"},
    {"seed", "N", "for made-up data and cases; default 0"},
    {"threads", "N", "threads, or a campaign's workers; default: one for each core"},
    {"timeout", "SECONDS", "when a side has hung; default 5 for a case, 600 for a model"},
    {"memory", "MB", "when memory has blown up; default 2048 for a case"},
    {"max", "LIMIT=N", "change a limit on what a model may ask for; repeatable. See Limits below"},
    {"disable-pass", "NAME|all", "switch off a pass of our engine or onnxruntime; repeatable"},
    {"peer", "NAME[:OPTIONS]",
     "time libtorch, onnxruntime, openvino or llama.cpp; repeatable; default: all"},
    {"context", "N", "time a language model's step of decoding, on a cache of N tokens"},
    {"simd", "TARGET", "our engine's instruction set; default: the best"},
    {"save", "FILE", "write the observed values as safetensors, for --subject dump:FILE",
     kFileToWrite},
    {"config", "FILE", "the gate's settings, or just their profile and tolerances", kFileToRead},
    {"init", nullptr, "write a starter file, with the given models in it"},
    {"only", "TEXT", "run just the checks with that in their names"},
    {"name", "NAME", "the case folder's name; default: from its op and its cause"},
    {"known", "REASON", "add it as a known divergence, which the gate puts up with"},
    {"model", "TEXT", "only those with that in the model's path"},
    {"cause", "TEXT", "only findings with that in their cause"},
    {"verdict", "VERDICT", "only those with that verdict"},
    {"commit", "REVISION", "only those from that commit"},
    {"since", "DATE", "only those from then on, such as 2026-01-31"},
    {"limit", "N", "at most so many rows; default 30, 5 for bench, and all with --json"},
    {"keep", "N", "keep the newest N runs, N campaigns and N gates"},
    {"before", "DATE", "delete only what is older, such as 2026-01-31"},
    {"db", "FILE", "the store; default: .difftest/results.sqlite"},
    {"out", "FOLDER", "where to write the files"},
    {"report", "FILE", "write an HTML page", kFileToWrite},
    {"junit", "FILE", "write JUnit XML", kFileToWrite},
    {"markdown", "FILE", "write a Markdown summary", kFileToWrite},
    {"seconds", "N", "how long to go on: fuzz 10, reduce 60, each fault 60, each side of bench 1"},
    {"repeat", "N", "run N times: to time them, or to see whether results change"},
    {"core", nullptr, "only the ops of the core ATen set"},
    {"stop-at-first", nullptr, "end with the first case that fails"},
    {"list", nullptr, "only list the faults"},
    {"json", nullptr, "print JSON in place of text"},
});

}  // namespace

std::span<const Option> AllOptions() { return kOptions; }

const Option& OptionCalled(std::string_view name) {
  return *std::ranges::find(kOptions, name, &Option::name);
}

size_t StartOfPathToRead(std::string_view name, std::string_view value) {
  if (OptionCalled(name).kind == kFileToRead) return 0;
  if (name == "input" && value.find('@') != std::string::npos) return value.find('@') + 1;
  return name == "subject" && value.starts_with("dump:") ? value.find(':') + 1 : std::string::npos;
}

std::string DescribeChoices(const Words& options) {
  std::string text;
  if (std::ranges::count(options, "subject") > 0 && std::ranges::count(options, "timeout") > 0) {
    text +=
        "\nSubjects:\n"
        "  engine               difftest's own\n"
        "  onnxruntime[:LEVEL]  at the optimisation level none, basic, extended or all\n"
        "  onnxruntime:KEY=...  with provider=NAME, library=PATH or entries of its session\n"
        "  openvino[:DEVICE]    on that device, and with properties such as ,KEY=VALUE\n"
        "  torch[:DEVICE]       your PyTorch, eager\n"
        "  inductor[:DEVICE]    the same under torch.compile; with ,dynamic for symbolic shapes\n"
        "  iree[:FLAGS]         with those flags for its compiler\n"
        "  llama.cpp[:BACKEND]  for a GGUF file, node by node; with ,adapter=PATH for your build\n"
        "  exec:COMMAND         your engine as a child process; see docs/how-to/your-engine.md\n"
        "  dump:PATH            values that were computed elsewhere; see `export`\n"
        "  fault:NAME           our engine with a planted fault; see `faults --list`\n";
  }
  if (std::ranges::count(options, "disable-pass") > 0) {
    text += "\nOur engine's passes:\n";
    for (const subject::PassInfo& pass : subject::Passes())
      text += Format("  {:18}{}\n", pass.name, pass.summary);
    text += Format("\nSIMD targets here: {}\n", Join(subject::SimdTargets()));
  }
  if (std::ranges::count(options, "profile") > 0)
    text += Format("\nProfiles: {}\n", Join(ProfileNames()));
  if (std::ranges::count(options, "max") > 0) {
    text += "\nLimits:";
    for (size_t i = 0; i < kLimitNames.size(); ++i)
      text += Format(" {}={}", kLimitNames.at(i), Max(static_cast<Limit>(i)));
    text += "\n  file, pipe and memory are in MB\n";
  }
  return text;
}

}  // namespace difftest::harness
