#include "harness/results/gate/config.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "fuzz/op_table.h"
#include "harness/base/text.h"
#include "harness/base/toml.h"
#include "harness/engines/live.h"
#include "harness/inputs/case_folder.h"
#include "harness/runs/torch_model.h"
#include "ir/error.h"
#include "ir/files/file.h"
#include "ir/op_name.h"

namespace difftest::harness {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStarter =
    R"(# What `difftest gate` checks on every commit. Paths are relative to this file,
# but a command after exec: is started in the working folder.
format = 1
subject = {}

# Case folders, or folders of them. `difftest add` puts new cases in the first.
cases = ["cases"]
{}
# The seed is fixed, so that a commit fails only for a bug that it brought.
[fuzz]
cases = 5000
seed = 1
allow_unsupported = {}

# A plain rule in place of an op's derived bound:
# [[tolerance]]
# op = "aten.tanh"
# rtol = 1e-3
# atol = 1e-5
# reason = "We use a rational approximation."

# A divergence that is put up with. The gate fails once it is gone, until this is removed.
# [[known]]
# model = "model.mlir"
# op = "aten.avg_pool2d"
# size = 0.3   # of its error, relative to the right values; the gate's message gives it
# reason = "Padding is never counted."
)";

class Reader {
 public:
  explicit Reader(const fs::path& path)
      : folder_(path.parent_path()), file_(ReadGateSettings(path)) {}

  GateConfig Read() {
    config_.subject = file_.Text("subject").value_or("engine");
    if (IsDump(config_.subject))
      file_.Fail("subject", "cannot be a dump, which belongs to its [[model]]");
    try {
      CheckLiveName(config_.subject);
    } catch (const InputError& error) {
      file_.Fail("subject", Format("is wrong: {}", error.what()));
    }
    config_.profile = GateProfileOf(file_, {});
    for (const std::string& entry : file_.Texts("cases")) AddCases(Existing(file_, "cases", entry));
    for (const TomlTable& table : file_.Tables("model")) AddModel(table);
    if (file_.Has("fuzz")) SetFuzz(file_.Table("fuzz"));
    for (const TomlTable& table : file_.Tables("known")) AddKnown(table);
    return config_;
  }

 private:
  std::string Resolved(const std::string& text) const {
    const fs::path path = (folder_ / text).lexically_normal();
    return AsOperand(path.has_filename() ? path : path.parent_path());
  }

  std::string Existing(const TomlTable& table, std::string_view key,
                       const std::string& text) const {
    std::string path = Resolved(text);
    if (!Exists(path)) table.Fail(key, Format("names {}, which does not exist", path));
    return path;
  }

  // A folder that has lost its case.toml must not drop out of the gate unnoticed.
  void AddCases(const fs::path& folder) {
    if (IsCaseFolder(folder)) return config_.cases.push_back(folder);
    if (!fs::is_directory(folder))
      file_.Fail("cases", Format("names {}, which is no folder", folder.string()));
    config_.folders.push_back(folder);
    std::set<fs::path> inside;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (!entry.is_directory() || entry.path().filename().string().starts_with('.')) continue;
      if (!IsCaseFolder(entry))
        file_.Fail("cases", Format("holds {}, which has no case.toml", entry.path().string()));
      inside.insert(entry);
    }
    config_.cases.insert(config_.cases.end(), inside.begin(), inside.end());
  }

  void AddModel(const TomlTable& table) {
    table.AllowOnly({"path",     "name",        "subject",       "inputs", "weights",
                     "shapes",   "function",    "dtype",         "frames", "carries",
                     "seed",     "names",       "channels_last", "expect", "weight_names",
                     "min_sqnr", "float_model", "against",       "module", "partial",
                     "prompt",   "decode"});
    const auto file = [&](const char* key) {
      const std::optional<std::string> text = table.Text(key);
      return text ? Existing(table, key, *text) : "";
    };
    const auto text = [&](const char* key) {
      return table.Has(key) ? table.RequiredText(key) : "";
    };
    const auto name_or_file = [&](const char* key) {
      const std::string name = text(key);
      if (!IsPretrainedName(name)) return file(key);
      const std::string folder = Resolved(name.substr(name.find(':') + 1));
      return Exists(folder) ? "hf:" + folder : name;
    };
    GateConfig::Model model;
    RunRecipe& recipe = model.recipe;
    table.RequiredText("path");
    recipe.model = name_or_file("path");
    recipe.against = name_or_file("against");
    std::string& subject = recipe.subject.given_name = text("subject");
    if (IsDump(subject)) subject = "dump:" + Resolved(subject.substr(subject.find(':') + 1));
    recipe.data = {.module = text("module"),
                   .function = text("function"),
                   .inputs = file("inputs"),
                   .weights = file("weights"),
                   .weight_names = file("weight_names"),
                   .spelled_inputs = {},
                   .shapes = table.Texts("shapes"),
                   .is_partial = table.Flag("partial").value_or(false),
                   .seed = table.Whole("seed", 0, kLargestSeed),
                   .limits = {}};
    table.Choice("dtype", {"f16", "bf16"});
    recipe.dtype = text("dtype");
    recipe.frames = table.Whole("frames", 1, kMostFrames);
    recipe.prompt = text("prompt");
    recipe.decoding_steps = table.Whole("decode", 0, kMostFrames);
    recipe.carries = table.Texts("carries");
    recipe.names = file("names");
    recipe.is_channels_last = table.Flag("channels_last").value_or(false);
    recipe.expect = file("expect");
    recipe.float_model = file("float_model");
    recipe.min_sqnr_db = table.Number("min_sqnr", -100, 400);

    model.name = fs::path(recipe.model).filename();
    if (table.Has("dtype")) model.name += " in " + table.RequiredText("dtype");
    if (table.Has("name")) model.name = table.RequiredText("name");
    if (std::ranges::count(config_.models, model.name, &GateConfig::Model::name) > 0)
      table.Fail("name", Format("is needed, since another model is called '{}' too", model.name));
    config_.models.push_back(std::move(model));
  }

  void SetFuzz(const TomlTable& table) {
    if (table.Has("seconds"))
      table.Fail("seconds", "would let the machine's speed choose the cases; give 'cases'");
    table.AllowOnly({"cases", "seed", "ops", "allow_unsupported"});
    config_.may_decline_cases = table.Flag("allow_unsupported").value_or(false);
    FuzzRecipe& recipe = config_.fuzz.emplace();
    recipe.cases = table.Whole("cases", 1, 1'000'000'000);
    if (!recipe.cases) table.Fail("cases", "is missing");
    recipe.data.seed = table.Whole("seed", 0, kLargestSeed).value_or(0);
    recipe.ops = table.Texts("ops");
    for (const std::string& op : recipe.ops) {
      if (std::ranges::none_of(fuzz::AllOps(),
                               [&](const fuzz::OpRow& row) { return SelectsOp(op, row.name); }))
        table.Fail("ops", Format("has '{}', and no op of that name has a generator", op));
    }
  }

  void AddKnown(const TomlTable& table) {
    table.AllowOnly({"op", "model", "value", "dtype", "kind", "size", "reason"});
    table.Choice("kind", {"values", "shape", "dtype", "crash", "unsupported"});
    table.Choice("dtype", DTypeNames());
    Known known = {table.RequiredText("reason"),     table.Place(),
                   table.RequiredText("op"),         table.Text("model").value_or(""),
                   table.Text("value").value_or(""), table.Text("dtype").value_or(""),
                   table.Text("kind").value_or("")};
    known.size = table.Number("size", 0, INFINITY);
    known.is_size_recorded = known.size.has_value();
    if (known.value.starts_with('%')) known.value.erase(0, 1);
    std::vector<std::string> names = {"fuzz"};
    for (const GateConfig::Model& model : config_.models) names.push_back(model.name);
    if (table.Has("model") && std::ranges::count(names, known.model) == 0)
      table.Fail("model", Format("must be one of {}, not '{}'", Join(names), known.model));
    config_.known.push_back(std::move(known));
  }

  fs::path folder_;
  TomlTable file_;
  GateConfig config_;
};

}  // namespace

GateConfig ReadGateConfig(const fs::path& path) { return Reader(path).Read(); }

void WriteStarterConfig(const fs::path& path, const std::string& subject,
                        const std::vector<std::string>& models) {
  CheckLiveName(subject);
  if (Exists(path)) throw InputError(path.string(), "it is there already, and is left as it is");
  const fs::path folder = fs::absolute(path).lexically_normal().parent_path();
  std::string entries;
  std::set<fs::path> names;
  for (const std::string& model : models) {
    if (!Exists(model)) throw InputError(model, "there is no such model");
    entries +=
        Format("\n[[model]]\npath = {}\n",
               Quoted(fs::absolute(model).lexically_normal().lexically_proximate(folder).string()));
    if (!names.insert(fs::path(model).filename()).second)
      entries += Format("name = {}\n", Quoted(model));
  }
  if (models.empty())
    entries = "\n# [[model]]\n# path = \"model.mlir\"\n# shapes = [\"1x3x224x224\"]\n";
  if (!Exists(folder / "cases"))
    WriteFile(folder / "cases/.gitkeep", "");  // git keeps no empty folder.
  WriteFile(path, Format(kStarter, Quoted(subject), entries, !IsOurs(subject)));
}

}  // namespace difftest::harness
