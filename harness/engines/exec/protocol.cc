#include "harness/engines/exec/protocol.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "fuzz/op_table.h"
#include "harness/base/text.h"
#include "harness/base/toml.h"
#include "harness/base/version.h"
#include "harness/judge/profiles.h"
#include "ir/case/program.h"
#include "ir/files/file.h"
#include "ir/files/tensor_file.h"
#include "ir/onnx/exposing.h"
#include "ir/op_name.h"
#include "reference/reference.h"

namespace difftest::harness::protocol {
namespace {

using Source = Variable::Source;

constexpr const char* kTensorsFile = "tensors.safetensors";

std::vector<std::string> TextsAt(const Json& reply, const char* key) {
  const Json& list = reply[key];
  if (!list.is_array() || !std::ranges::all_of(list, &Json::is_string))
    throw InputError(Format("'{}' has to be a list of strings", key));
  return Texts(list);
}

std::set<std::string, std::less<>> OpsIn(const Json& reply) {
  std::vector<std::string> known;
  for (const fuzz::OpRow& row : fuzz::AllOps()) known.push_back(row.name);
  std::set<std::string, std::less<>> ops;
  for (const std::string& op : TextsAt(reply, "ops")) {
    if (!reference::Supports(op)) {
      const auto longer =
          std::ranges::find_if(known, [&](const std::string& name) { return SelectsOp(op, name); });
      throw InputError(Format(
          "'ops' has '{}', which is no op's full name{}", op,
          longer != known.end() ? Format("; did you mean '{}'?", *longer) : Suggestion(op, known)));
    }
    ops.insert(op);
  }
  return ops;
}

std::set<DType> DTypesIn(const Json& reply) {
  std::set<DType> dtypes;
  for (const std::string& name : TextsAt(reply, "dtypes")) {
    const std::optional<DType> dtype = FindDType(name);
    if (!dtype)
      throw InputError(Format("'dtypes' has '{}'; choose from {}", name, Join(DTypeNames())));
    dtypes.insert(*dtype);
  }
  return dtypes;
}

// An object has the keys of a profile's TOML file, and JSON spells their values as TOML does.
Profile ProfileIn(const Json& profile) {
  if (profile.is_string()) return Text(profile).empty() ? Profile() : ReadProfile(Text(profile));
  if (!profile.is_object())
    throw InputError("'profile' has to be names with commas between them, or an object");
  std::string text;
  for (const auto& [key, value] : profile.items())
    text += Format("{} = {}\n", Quoted(key), Compact(value));
  return ProfileOf(TomlTable::Parse(text, "profile"), {});
}

Json ToJson(const Argument& argument, const std::vector<std::string>& names) {
  return std::visit(
      [&]<typename T>(const T& value) -> Json {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return nullptr;
        } else if constexpr (std::is_same_v<T, Ref>) {
          return {{"tensor", names[value.index]}};
        } else if constexpr (std::is_same_v<T, Refs>) {
          Json list = Json::array();
          for (const Ref ref : value)
            list.push_back(ref == kGap ? Json() : Json{{"tensor", names[ref.index]}});
          return list;
        } else if constexpr (std::is_same_v<T, double>) {
          return std::isfinite(value) ? Json(value) : Json{{"float", Number(value)}};
        } else {
          return value;
        }
      },
      argument.value);
}

// PyTorch's numbers for dtypes mean nothing to other engines.
Json Spelled(const Argument& argument, const std::vector<std::string>& names) {
  const auto* code = std::get_if<int64_t>(&argument.value);
  for (size_t i = 0; code != nullptr && argument.name.ends_with("dtype") && i < kDTypeCount; ++i) {
    if (ScalarTypeCode(static_cast<DType>(i)) == *code) return Name(static_cast<DType>(i));
  }
  return ToJson(argument, names);
}

}  // namespace

std::string Greeting() { return Compact({{"difftest", Version()}, {"protocols", {kVersion}}}); }

Json MessageIn(std::string_view line, const char* key) {
  constexpr int kMostTries = 8;
  size_t start = line.find('{');
  for (int tries = 0; start != std::string_view::npos && tries < kMostTries; ++tries) {
    const Json message = Json::parse(line.substr(start), nullptr, false);
    if (message.is_object()) return message.contains(key) ? message : Json();
    start = line.find('{', start + 1);
  }
  return {};
}

Handshake ReadHandshake(const Json& reply) {
  if (reply["protocol"] != kVersion) {
    throw InputError(Format("it speaks protocol {}, and this difftest speaks {}",
                            Compact(reply["protocol"]), kVersion));
  }
  const std::vector<std::string> keys = {"protocol", "name",   "version",    "ops",
                                         "formats",  "dtypes", "single_ops", "timeout",
                                         "profile",  "writes", "batch",      "keeps_weights"};
  for (const auto& [key, value] : reply.items()) {
    if (std::ranges::count(keys, key) > 0) continue;
    const std::string suggestion = Suggestion(key, keys);
    throw InputError(Format("'{}' is no key of it{}", key,
                            suggestion.empty() ? "; there is: " + Join(keys) : suggestion));
  }
  const Json single_ops = reply.value("single_ops", Json(false));
  const Json timeout = reply.value("timeout", Json(0));
  if (!single_ops.is_boolean()) throw InputError("'single_ops' has to be true or false");
  const Json writes = reply.value("writes", Json(false));
  if (!writes.is_boolean() || (writes == true && single_ops == true))
    throw InputError("'writes' has to be true or false, and false with 'single_ops'");
  if (!timeout.is_number() || timeout < 0 || timeout > 86400)
    throw InputError("'timeout' has to be a number of seconds, up to 86400");
  const Json keeps_weights = reply.value("keeps_weights", Json(false));
  if (!keeps_weights.is_boolean()) throw InputError("'keeps_weights' has to be true or false");
  const Json batch = reply.value("batch", Json(1));
  if (!batch.is_number_integer() || batch < 1 || batch > 256 || (batch > 1 && single_ops == true))
    throw InputError("'batch' has to be a number of cases, up to 256, and 1 with 'single_ops'");
  std::vector<std::string> title = {Text(reply.value("name", Json())),
                                    Text(reply.value("version", Json()))};
  std::erase(title, "");
  Handshake handshake = {.version = Join(title, " "),
                         .takes_writes = writes == true,
                         .takes_single_ops = single_ops == true,
                         .keeps_weights = keeps_weights == true,
                         .batch_size = batch.get<int>(),
                         .timeout = NumberOf(timeout)};
  if (reply.contains("ops")) handshake.ops = OpsIn(reply);
  if (reply.contains("formats")) {
    const std::vector<std::string> formats = TextsAt(reply, "formats");
    handshake.takes_mlir = std::ranges::count(formats, "mlir") > 0;
    handshake.takes_mil = std::ranges::count(formats, "mil") > 0;
    handshake.takes_onnx = !handshake.takes_mlir && !handshake.takes_mil;
    if (handshake.takes_onnx && std::ranges::count(formats, "onnx") == 0)
      throw InputError("'formats' needs mlir, mil or onnx");
    if (handshake.takes_onnx && handshake.takes_single_ops)
      throw InputError("'single_ops' is not for the format onnx");
  }
  if (reply.contains("dtypes")) handshake.dtypes = DTypesIn(reply);
  if (reply.contains("profile")) handshake.profile = ProfileIn(reply["profile"]);
  return handshake;
}

Json ReplyIn(std::string_view line, int64_t id) {
  constexpr size_t kLongestQuote = 200;
  Json reply = MessageIn(line, "id");
  if (reply.is_null() && line.starts_with(R"({"id")") && !Json::accept(line))
    throw std::runtime_error(Format("its reply is not JSON: {}", line.substr(0, kLongestQuote)));
  // A child may print its request, or log in JSON.
  if (reply.is_null() || reply.contains("tensors")) return {};
  if (reply["id"] == id) return reply;
  if (reply.size() > 1) return {};
  throw std::runtime_error(
      Format("its reply has the id {}, and the request had {}", Compact(reply["id"]), id));
}

void PassLargeWeights(Case& c) {
  constexpr int64_t kMostInText = 1 << 20;
  constexpr int64_t kSmall = 1 << 12;
  if (c.elements() <= kMostInText) return;
  for (Variable& x : c.variables) {
    if (x.source == Source::kWeight && x.contents.size() > kSmall) x.source = Source::kInput;
  }
}

Json Request(const Case& c, const Refs& results, const std::filesystem::path& folder,
             const KeptFiles& kept) {
  const std::filesystem::path tensors = folder / kTensorsFile;
  const std::vector<std::string> names = NamesOf(c);
  const auto names_of = [&](const Refs& refs) {
    Json list = Json::array();
    for (const Ref ref : refs) list.push_back(names[ref.index]);
    return list;
  };
  TensorFile file;
  std::map<Source, Refs> by_source;
  nlohmann::json kept_paths = nlohmann::json::object();
  nlohmann::json types;  // An ordered object would take quadratic time to fill.
  for (size_t i = 0; i < names.size(); ++i) {
    const Variable& x = c.variables[i];
    by_source[x.source].push_back({i});
    types[names[i]] = {{"dtype", Name(x.dtype)}, {"shape", x.shape}};
    if (!x.is_leaf()) continue;
    const auto own = kept.find(x.contents.data<void>());
    if (own == kept.end()) {
      file.tensors[names[i]] = x.contents;
      continue;
    }
    const std::filesystem::path path = folder / Format("{}-{}", own->second, ToString(x.shape));
    if (!Exists(path)) WriteSafetensors(path, {{{"weight", x.contents}}});
    kept_paths[names[i]] = path.string();
  }
  WriteSafetensors(tensors, file);

  Json ops = Json::array();
  for (const Step& step : c.steps) {
    Json arguments = Json::object();
    for (const Argument& argument : step.arguments)
      arguments[argument.name] = Spelled(argument, names);
    ops.push_back({{"op", step.op}, {"arguments", arguments}, {"results", names_of(step.results)}});
  }
  return {{"id", 0},
          {"ops", ops},
          {"inputs", names_of(by_source[Source::kInput])},
          {"weights", names_of(by_source[Source::kWeight])},
          {"outputs", names_of(results)},
          {"types", types},
          {"tensors", tensors.string()},
          {"kept", kept_paths},
          {"threads", c.settings.threads},
          {"format", c.is_mil() ? "mil" : "mlir"},
          {"text", ToText(c, results)}};
}

Json Request(const OnnxModel& model, int threads, const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / "model.onnx";
  WriteFile(file, model.path.empty() ? model.bytes : onnx::WithDataInside(model.bytes, model.path));
  WriteSafetensors(folder / kTensorsFile, {model.inputs});
  Json inputs = Json::array();
  for (const auto& [name, x] : model.inputs) inputs.push_back(name);
  return {{"id", 0},
          {"format", "onnx"},
          {"model", file.string()},
          {"inputs", inputs},
          {"outputs", model.outputs},
          {"tensors", (folder / kTensorsFile).string()},
          {"threads", threads}};
}

}  // namespace difftest::harness::protocol
