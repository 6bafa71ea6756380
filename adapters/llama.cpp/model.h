#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <span>

#include "ggml-cpp.h"
#include "llama-cpp.h"
#include "segment.h"

namespace difftest::llama {

// A model that llama.cpp runs batch by batch, stopping where it is told to.
class Model {
 public:
  Model(const Json& request, ggml_backend_dev_t device, std::filesystem::path folder)
      : folder_(std::move(folder)) {
    const bool is_cpu = ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_CPU;
    std::array<ggml_backend_dev_t, 2> devices = {is_cpu ? nullptr : device, nullptr};
    llama_model_params parameters = llama_model_default_params();
    parameters.devices = devices.data();
    parameters.use_extra_bufts = request.at("repacks");
    const std::string path = request.at("load");
    model_.reset(llama_model_load_from_file(path.c_str(), parameters));
    if (!model_) Fail("llama.cpp cannot load it");
    IndexWeights(path);
  }

  Json Describe() const {
    return {{"files", files_},
            {"has_importances", !Metadata("quantize.imatrix.entries_count").empty()},
            {"has_tokenizer", llama_vocab_type(vocabulary()) != LLAMA_VOCAB_TYPE_NONE},
            {"has_encoder", llama_model_has_encoder(model_.get())}};
  }

  std::vector<llama_token> Tokenize(const std::string& text) const {
    const auto into = [&](std::vector<llama_token>& tokens) {
      return llama_tokenize(vocabulary(), text.data(), static_cast<int32_t>(text.size()),
                            tokens.data(), static_cast<int32_t>(tokens.size()), true, true);
    };
    std::vector<llama_token> tokens;
    tokens.resize(-into(tokens));
    into(tokens);
    return tokens;
  }

  std::string TextOfToken(llama_token token) const {
    std::string text(-llama_token_to_piece(vocabulary(), token, nullptr, 0, 0, true), '\0');
    llama_token_to_piece(vocabulary(), token, text.data(), static_cast<int32_t>(text.size()), 0,
                         true);
    return text;
  }

  // With an empty cache.
  void Start(const Json& request) {
    llama_context_params parameters = llama_context_default_params();
    parameters.n_ctx = request.at("start");
    parameters.n_batch = parameters.n_ubatch = request.at("batch");
    parameters.n_threads = parameters.n_threads_batch = request.at("threads");
    if (const Json& flash = request.at("flash"); !flash.is_null())
      parameters.flash_attn_type =
          flash ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
    parameters.cb_eval = [](ggml_tensor* node, bool asks, void* self) {
      return asks ? static_cast<Model*>(self)->StopsAfter(node) : static_cast<Model*>(self)->Stop();
    };
    parameters.cb_eval_user_data = this;
    if (!request.value("is_watched", true)) parameters.cb_eval = nullptr;
    context_.reset();
    context_.reset(llama_init_from_model(model_.get(), parameters));
    if (!context_) Fail("llama.cpp cannot make a context for it");
  }

  // Sends each segment but the last, and leaves the logits in `logits.bin`.
  Json Decode(const Json& request) {
    request_ = request;
    nodes_ = 0;
    std::vector<llama_token> tokens = request.at("decode");
    std::vector<int8_t> wanted(tokens.size(), request.at("all_logits") ? 1 : 0);
    wanted.back() = 1;
    Run(tokens, wanted.data());
    const float* logits = llama_get_logits_ith(context_.get(), -1);
    if (logits == nullptr) Fail("it gives no logits");
    const bool has_segment = segment_.has_value();
    if (segment_) segment_->Finish();
    segment_.reset();
    std::ofstream file;
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.open(folder_ / "logits.bin", std::ios::binary);
    file.write(reinterpret_cast<const char*>(logits),
               llama_vocab_n_tokens(vocabulary()) * std::streamsize{sizeof(float)});
    file.close();
    return {{"segment", has_segment}, {"done", true}};
  }

  // Steps on any token, some in a row from a cache of so many tokens.
  Json Time(const Json& request) {
    using Clock = std::chrono::steady_clock;
    llama_memory_t cache = llama_get_memory(context_.get());
    std::vector<llama_token> tokens(request.at("context").get<size_t>());
    if (llama_memory_seq_pos_max(cache, 0) < 0) Run(tokens);
    std::vector<double> times;
    for (int run = 0; run < request.at("runs"); ++run) {
      if (run % request.at("in_a_row").get<int>() == 0)
        llama_memory_seq_rm(cache, 0, request.at("context"), -1);
      const Clock::time_point start = Clock::now();
      Run(std::span(tokens).first(1));
      llama_synchronize(context_.get());
      times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
    }
    return {{"ms", times}};
  }

 private:
  // `wanted` says for each token whether it gets logits. Without it only the last does.
  void Run(std::span<llama_token> tokens, int8_t* wanted = nullptr) {
// Older releases have only these two.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    llama_batch batch = llama_batch_get_one(tokens.data(), static_cast<int32_t>(tokens.size()));
    batch.logits = wanted;
    if (llama_decode(context_.get(), batch) != 0) Fail("llama_decode fails");
#pragma GCC diagnostic pop
  }

  const llama_vocab* vocabulary() const { return llama_model_get_vocab(model_.get()); }

  std::string Metadata(const char* key) const {
    std::array<char, 256> text = {};
    llama_model_meta_val_str(model_.get(), key, text.data(), text.size());
    return text.data();
  }

  // difftest reads them from the files, since a backend may have packed its own copy anew.
  void IndexWeights(const std::string& first) {
    const std::string count = Metadata("split.count");
    const int parts = std::max(count.empty() ? 1 : std::stoi(count), 1);
    std::vector<char> prefix(first.size() + 1);
    llama_split_prefix(prefix.data(), prefix.size(), first.c_str(), 0, parts);
    for (int part = 0; part < parts; ++part) {
      std::vector<char> name(first.size() + 1);
      llama_split_path(name.data(), name.size(), prefix.data(), part, parts);
      files_.push_back(parts > 1 ? name.data() : first);
      const gguf_context_ptr file(gguf_init_from_file(files_.back().c_str(), {true, nullptr}));
      if (!file) Fail("llama.cpp cannot read " + files_.back());
      for (int64_t i = 0; i < gguf_get_n_tensors(file.get()); ++i) {
        weights_[gguf_get_tensor_name(file.get(), i)] = {
            gguf_get_data_offset(file.get()) + gguf_get_tensor_offset(file.get(), i),
            gguf_get_tensor_size(file.get(), i), part};
      }
    }
  }

  Json FindWeight(const ggml_tensor* x) const {
    const auto found = weights_.find(x->name);
    const bool is_it = found != weights_.end() && x->op == GGML_OP_NONE;
    return is_it && found->second[1] == ggml_nbytes(x) ? found->second : Json();
  }

  static bool Computes(const ggml_tensor* node) {
    constexpr std::array kViews = {GGML_OP_NONE, GGML_OP_RESHAPE, GGML_OP_VIEW, GGML_OP_PERMUTE,
                                   GGML_OP_TRANSPOSE};
    return std::ranges::count(kViews, node->op) == 0 && !ggml_is_empty(node) &&
           (node->flags & GGML_TENSOR_FLAG_COMPUTE) != 0;
  }

  // The request has a letter for each node, or one for all: `-` to pass it by, `s` to show it
  // at the next stop, and `S` to stop and show it.
  bool StopsAfter(const ggml_tensor* node) {
    if (!Computes(node)) return false;
    const auto& plan = request_.at("plan").get_ref<const std::string&>();
    const char letter = plan[std::min(nodes_++, plan.size() - 1)];
    if (!segment_) {
      segment_.emplace(
          folder_, [this](const ggml_tensor* x) { return FindWeight(x); }, request_.at("bytes"));
    }
    segment_->Add(node);
    if (letter != '-') shown_.push_back(node);
    return letter == 'S';
  }

  bool Stop() {
    if (!segment_) return true;
    for (const ggml_tensor* node : shown_) segment_->Show(node);
    segment_->Finish();
    segment_.reset();
    shown_.clear();
    Send({{"segment", true}, {"done", false}});
    Receive();
    return true;
  }

  std::filesystem::path folder_;
  llama_model_ptr model_;
  llama_context_ptr context_;
  std::vector<std::string> files_;
  std::map<std::string, Json> weights_;  // By name: its offset, its size and its file.

  Json request_;
  size_t nodes_ = 0;
  std::optional<Segment> segment_;
  std::vector<const ggml_tensor*> shown_;
};

}  // namespace difftest::llama
