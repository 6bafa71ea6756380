#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include "channel.h"
#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml-cpp.h"

namespace difftest::llama {

// A graph that is given field by field, so that the adapter need know no op. It reads its leaves
// from `graph.bin`, and leaves its outputs in `results.bin`.
class Graph {
 public:
  Graph(const Json& request, ggml_backend_t backend, std::filesystem::path folder)
      : request_(&request),
        backend_(backend),
        device_(ggml_backend_get_device(backend)),
        folder_(std::move(folder)),
        context_(
            ggml_init({ggml_tensor_overhead() * request.at("graph").size() + ggml_graph_overhead(),
                       nullptr, true})) {}

  Json Run() {
    const Json& given = request_->at("graph");
    ggml_cgraph* graph = ggml_new_graph(context_.get());
    for (const Json& fields : given) {
      ggml_tensor* x = tensors_.emplace_back(Make(fields));
      if (x == nullptr || (x->op != GGML_OP_NONE && !ggml_backend_dev_supports_op(device_, x)))
        return {{"unsupported", tensors_.size() - 1}};
      if (x->op != GGML_OP_NONE) ggml_build_forward_expand(graph, x);
    }
    for (size_t i = 0; i < tensors_.size(); ++i) {
      if (given[i].contains("packed_for")) Pack(tensors_[i], tensors_.at(given[i]["packed_for"]));
    }
    for (const size_t i : request_->at("outputs")) ggml_set_output(tensors_.at(i));
    buffers_.emplace_back(ggml_backend_alloc_ctx_tensors(context_.get(), backend_));
    if (!buffers_.back()) Fail("it has no memory for the graph");
    // So that what an op leaves unwritten is NaN.
    ggml_backend_buffer_clear(buffers_.back().get(), 0xFF);
    ReadLeaves();
    if (const auto set = Find<ggml_backend_set_n_threads_t>("ggml_backend_set_n_threads"))
      set(backend_, request_->at("threads"));
    if (ggml_backend_graph_compute(backend_, graph) != GGML_STATUS_SUCCESS) Fail("the graph fails");
    WriteOutputs();
    return Json::object();
  }

 private:
  template <typename Function>
  Function Find(const char* name) const {
    return reinterpret_cast<Function>(
        ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device_), name));
  }

  // The numbers of these change from version to version. It gives `count` for an unknown name.
  template <typename Enum>
  static Enum Named(const std::string& name, const char* (*name_of)(Enum), Enum count) {
    int i = 0;
    while (i < count && name != name_of(static_cast<Enum>(i))) ++i;
    return static_cast<Enum>(i);
  }

  // Null if this ggml lacks its op or its type.
  ggml_tensor* Make(const Json& fields) {
    const auto type_name = [](ggml_type type) {
      return ggml_type_name(type) != nullptr ? ggml_type_name(type) : "";
    };
    const auto type = Named<ggml_type>(fields.at("type"), type_name, GGML_TYPE_COUNT);
    if (type == GGML_TYPE_COUNT) return nullptr;
    const std::vector<int64_t> sizes = fields.at("sizes");
    ggml_tensor* x = ggml_new_tensor(context_.get(), type, GGML_MAX_DIMS, sizes.data());
    if (fields.contains("root")) {
      x->view_src = tensors_.at(fields["root"]);
      x->view_offs = fields.at("offset");
      std::ranges::copy(fields.at("strides").get<std::vector<size_t>>(), x->nb);
    }
    if (!fields.contains("op")) return x;
    for (size_t i = 0; const Json& source : fields.at("sources"))
      x->src[i++] = source.is_null() ? nullptr : tensors_.at(source);
    std::ranges::copy(fields.at("parameters").get<std::vector<int32_t>>(), x->op_params);
    const std::string op = fields["op"];
    x->op = Named(op, ggml_op_name, GGML_OP_COUNT);
    const auto try_family = [&](ggml_op family, auto name_of, auto count) {
      if (Named(op, name_of, count) == count) return;
      x->op = family;
      x->op_params[0] = Named(op, name_of, count);
    };
    try_family(GGML_OP_UNARY, ggml_unary_op_name, GGML_UNARY_OP_COUNT);
    try_family(GGML_OP_GLU, ggml_glu_op_name, GGML_GLU_OP_COUNT);
    return x->op == GGML_OP_COUNT ? nullptr : x;
  }

  // As llama.cpp does, it puts a weight in the first of the backend's special buffers that its
  // product can read.
  void Pack(ggml_tensor* weight, const ggml_tensor* product) {
    const auto list = Find<ggml_backend_dev_get_extra_bufts_t>("ggml_backend_dev_get_extra_bufts");
    for (auto* type = list != nullptr ? list(device_) : nullptr;
         type != nullptr && *type != nullptr; ++type) {
      const ggml_backend_buffer_ptr empty(ggml_backend_buft_alloc_buffer(*type, 0));
      weight->buffer = empty.get();
      const bool fits = ggml_backend_dev_supports_op(device_, product);
      weight->buffer = nullptr;
      if (!fits) continue;
      const size_t size = ggml_backend_buft_get_alloc_size(*type, weight);
      ggml_backend_buffer* buffer =
          buffers_.emplace_back(ggml_backend_buft_alloc_buffer(*type, size)).get();
      ggml_backend_tensor_alloc(buffer, weight, ggml_backend_buffer_get_base(buffer));
      return;
    }
  }

  void ReadLeaves() const {
    std::ifstream file;
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.open(folder_ / "graph.bin", std::ios::binary);
    for (const size_t i : request_->at("leaves")) {
      std::vector<char> bytes(ggml_nbytes(tensors_.at(i)));
      file.read(bytes.data(), std::ssize(bytes));
      ggml_backend_tensor_set(tensors_[i], bytes.data(), 0, bytes.size());
    }
  }

  void WriteOutputs() const {
    std::ofstream file;
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.open(folder_ / "results.bin", std::ios::binary);
    for (const size_t i : request_->at("outputs")) {
      std::vector<char> bytes(ggml_nbytes(tensors_.at(i)));
      ggml_backend_tensor_get(tensors_[i], bytes.data(), 0, bytes.size());
      file.write(bytes.data(), std::ssize(bytes));
    }
    file.close();
  }

  const Json* request_;
  ggml_backend_t backend_;
  ggml_backend_dev_t device_;
  std::filesystem::path folder_;
  ggml_context_ptr context_;
  std::vector<ggml_backend_buffer_ptr> buffers_;
  std::vector<ggml_tensor*> tensors_;
};

}  // namespace difftest::llama
