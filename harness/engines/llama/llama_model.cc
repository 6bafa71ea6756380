#include "harness/engines/llama/llama_model.h"

#include <nlohmann/json.hpp>

#include "ir/error.h"
#include "ir/format.h"

namespace difftest::harness {
namespace {

// `place` has an offset and a size.
Tensor BytesAt(const FileContents& file, const nlohmann::json& place) {
  const std::string_view bytes = file.text().substr(place.at(0), place.at(1));
  return file.TensorAt(bytes, DType::kU8, {std::ssize(bytes)});
}

}  // namespace

LlamaModel::LlamaModel(const std::string& path, const LlamaOptions& options, int threads)
    : adapter_(options), options_(options), threads_(threads) {
  Json reply;
  try {
    reply = adapter_.Ask({{"load", path}, {"repacks", options.repacks}});
  } catch (const std::runtime_error& error) {
    throw InputError(path, error.what());
  }
  has_importances_ = reply.at("has_importances");
  if (reply.at("has_tokenizer") == false) throw InputError(path, "it has no tokenizer");
  if (reply.at("has_encoder") == true)
    throw InputError(path, "it has an encoder, and only a model that decodes alone can be run");
  for (const std::string& file : Texts(reply.at("files"))) files_.emplace_back(file);
}

std::vector<int64_t> LlamaModel::Tokenize(const std::string& text) {
  return adapter_.Ask({{"tokenize", text}}).at("tokens");
}

std::string LlamaModel::TextOf(int64_t token) {
  return Text(adapter_.Ask({{"token", token}}).at("text"));
}

void LlamaModel::Start(size_t tokens, size_t batch) {
  const std::optional<bool>& flash = options_.has_flash_attention;
  adapter_.Ask({{"start", tokens},
                {"batch", batch},
                {"threads", threads_},
                {"flash", flash ? Json(*flash) : Json()}});
}

Tensor LlamaModel::Decode(std::span<const int64_t> tokens, const Viewing& viewing,
                          const std::function<void(Segment)>& visit) {
  Json reply = adapter_.Ask({{"decode", tokens},
                             {"plan", viewing.plan},
                             {"bytes", viewing.has_bytes},
                             {"all_logits", viewing.has_all_logits}});
  for (;; reply = adapter_.Ask(Json::object())) {
    if (reply.at("segment") == true) visit(ReadSegment());
    if (reply.at("done") == true) break;
  }
  const FileContents logits(adapter_.folder() / "logits.bin");
  return TensorFromBytes(logits.text(), DType::kF32, {std::ssize(logits.text()) / 4});
}

Segment LlamaModel::ReadSegment() const {
  const auto given = nlohmann::json::parse(FileContents(adapter_.folder() / "segment.json").text());
  const FileContents bytes(adapter_.folder() / "segment.bin");
  Segment segment = {.tensors = {}, .nodes = given.at("nodes")};
  for (const nlohmann::json& fields : given.at("tensors")) {
    GgmlTensor& x = segment.tensors.emplace_back(
        fields.at("name"), fields.at("type"), fields.at("sizes"), fields.at("strides"),
        fields.at("root"), fields.at("offset"), fields.at("address"), fields.at("lasts"),
        fields.contains("weight"));
    if (x.is_weight) x.before = BytesAt(files_.at(fields["weight"].at(2)), fields["weight"]);
    if (fields.contains("before")) x.before = BytesAt(bytes, fields["before"]);
    if (fields.contains("after")) x.after = BytesAt(bytes, fields["after"]);
    if (!fields.contains("op")) continue;
    x.op = fields["op"];
    fields.at("parameters").get_to(x.parameters);
    for (const nlohmann::json& source : fields.at("sources"))
      x.sources.push_back(source.is_null() ? std::nullopt : std::optional<size_t>(source));
  }
  return segment;
}

}  // namespace difftest::harness
