#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "channel.h"
#include "ggml-backend.h"

namespace difftest::llama {

// Where a weight lies in the model's files. Null for any other tensor.
using WeightFinder = std::function<Json(const ggml_tensor*)>;

// Some nodes of a graph in a row, written as `segment.json` and `segment.bin`: what they read from
// outside before they ran, and some of what they left.
class Segment {
 public:
  Segment(const std::filesystem::path& folder, WeightFinder find_weight, bool keeps_bytes)
      : folder_(folder), find_weight_(std::move(find_weight)), keeps_bytes_(keeps_bytes) {
    // The last one may still be mapped.
    std::filesystem::remove(folder / "segment.bin");
    bytes_.exceptions(std::ios::failbit | std::ios::badbit);
    bytes_.open(folder / "segment.bin", std::ios::binary);
  }

  // Before it runs.
  void Add(const ggml_tensor* node) {
    if (node->view_src != nullptr) Read(node->view_src);
    Json sources = Json::array();
    for (const ggml_tensor* source : node->src) {
      const bool is_read = source != nullptr && source != node;
      if (is_read) Read(RootOf(source));
      sources.push_back(is_read ? Json(IndexOf(source)) : Json());
    }
    const size_t index = IndexOf(node);
    tensors_[index].update(
        {{"op", ggml_op_desc(node)}, {"parameters", node->op_params}, {"sources", sources}});
    nodes_.push_back(index);
    known_.insert(node);
  }

  // After the last has run.
  void Show(const ggml_tensor* node) { tensors_[IndexOf(node)]["after"] = Write(RootOf(node)); }

  void Finish() {
    bytes_.close();
    std::ofstream file;
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.open(folder_ / "segment.json");
    file << TextOf({{"tensors", tensors_}, {"nodes", nodes_}});
    file.close();
  }

 private:
  static const ggml_tensor* RootOf(const ggml_tensor* x) {
    return x->view_src != nullptr ? x->view_src : x;
  }

  size_t IndexOf(const ggml_tensor* x) {
    if (indices_.contains(x)) return indices_.at(x);
    const size_t root = x->view_src != nullptr ? IndexOf(x->view_src) : tensors_.size();
    const bool lasts = x->buffer != nullptr && ggml_backend_buffer_get_usage(x->buffer) !=
                                                   GGML_BACKEND_BUFFER_USAGE_COMPUTE;
    tensors_.push_back({{"name", x->name},
                        {"type", ggml_type_name(x->type)},
                        {"sizes", x->ne},
                        {"strides", x->nb},
                        {"root", root},
                        {"offset", x->view_offs},
                        {"address", reinterpret_cast<uintptr_t>(x)},
                        {"lasts", lasts}});
    return indices_[x] = tensors_.size() - 1;
  }

  void Read(const ggml_tensor* root) {
    if (!known_.insert(root).second) return;
    const size_t index = IndexOf(root);
    if (const Json place = find_weight_(root); !place.is_null()) {
      tensors_[index]["weight"] = place;
    } else if (keeps_bytes_ || (root->flags & GGML_TENSOR_FLAG_INPUT) != 0) {
      tensors_[index]["before"] = Write(root);
    }
  }

  Json Write(const ggml_tensor* root) {
    constexpr size_t kAlignment = 64;
    const size_t size = ggml_nbytes(root);
    std::vector<char> buffer((size + kAlignment - 1) / kAlignment * kAlignment);
    ggml_backend_tensor_get(root, buffer.data(), 0, size);
    const std::streamoff start = bytes_.tellp();
    bytes_.write(buffer.data(), std::ssize(buffer));
    return {start, size};
  }

  std::filesystem::path folder_;
  WeightFinder find_weight_;
  bool keeps_bytes_;
  std::ofstream bytes_;
  std::vector<Json> tensors_;
  std::vector<size_t> nodes_;
  std::map<const ggml_tensor*, size_t> indices_;
  std::set<const ggml_tensor*> known_;  // Computed here, or read already.
};

}  // namespace difftest::llama
