// The inputs and attributes of ONNX Runtime's own ops, of which libonnx knows nothing.

#include <onnx/defs/schema.h>

#include <map>
#include <sstream>

#include "ir/format.h"
#include "ir/onnx/protos.h"
#include "ir/onnx/types.h"

namespace difftest::onnx {
namespace {

// An input has the op's float dtype, unless it is marked: ~ for any float, # for any integer, and *
// for anything. It ends in ? if it is optional. An attribute ends in its type: i, f or s, and in
// capitals a list of them.
std::map<std::string, std::string> MicrosoftSignatures() {
  const std::string attention = " num_heads:i scale:f mask_filter_value:f unidirectional:i";
  const std::string window = " auto_pad:s kernel_shape:I pads:I strides:I";
  const std::string unary = "#X X_scale #X_zero_point? Y_scale #Y_zero_point?";
  const std::string binary =
      "#A A_scale #A_zero_point? #B B_scale #B_zero_point? C_scale #C_zero_point?";
  return {
      {"Attention",
       "input weights bias? #mask_index? past? attention_bias? do_rotary:i rotary_embedding_dim:i "
       "qkv_hidden_sizes:I past_present_share_buffer:i" +
           attention},
      {"BiasGelu", "X bias"},
      {"DequantizeLinear", "#x x_scale #x_zero_point? axis:i"},
      {"DynamicQuantizeMatMul", "A #B b_scale #b_zero_point? bias?"},
      {"EmbedLayerNormalization",
       "#input_ids #segment_ids? word_embedding position_embedding segment_embedding? gamma beta "
       "#mask? #position_ids? epsilon:f mask_index_type:i"},
      {"FastGelu", "X bias?"},
      {"FusedConv", "X W B? Z? activation:s activation_params:F group:i dilations:I" + window},
      {"FusedGemm",
       "A B C? alpha:f beta:f transA:i transB:i activation:s activation_alpha:f activation_beta:f"},
      {"FusedMatMul", "A B alpha:f transA:i transB:i transBatchA:i transBatchB:i"},
      {"GatherBlockQuantized",
       "*data #indices scales *zero_points? bits:i block_size:i gather_axis:i quantize_axis:i"},
      {"Gelu", "X"},
      {"GroupQueryAttention",
       "query key? value? *past_key? *past_value? #seqlens_k #total_sequence_length cos_cache? "
       "sin_cache? #position_ids? attention_bias? head_sink? num_heads:i kv_num_heads:i scale:f "
       "softcap:f causal:i local_window_size:i do_rotary:i rotary_interleaved:i smooth_softmax:i"},
      {"MatMulIntegerToFloat", "#A #B a_scale b_scale #a_zero_point? #b_zero_point? bias?"},
      {"MatMulNBits",
       "A #B scales *zero_points? #g_idx? bias? K:i N:i bits:i block_size:i accuracy_level:i"},
      {"MultiHeadAttention",
       "query key? value? bias? #key_padding_mask? attention_bias? past_key? past_value?" +
           attention},
      {"QAttention",
       "#input #weight bias input_scale weight_scale #mask_index? #input_zero_point? "
       "#weight_zero_point? past?" +
           attention},
      {"QGemm",
       "#A a_scale #a_zero_point #B b_scale #b_zero_point #C? Y_scale? #Y_zero_point? alpha:f "
       "transA:i transB:i"},
      {"QLinearAdd", binary},
      {"QLinearAveragePool", unary + window + " ceil_mode:i count_include_pad:i channels_last:i"},
      {"QLinearConcat", "Y_scale #Y_zero_point *inputs... axis:i"},
      {"QLinearGlobalAveragePool", unary + " channels_last:i"},
      {"QLinearLeakyRelu", unary + " alpha:f"},
      {"QLinearMul", binary},
      {"QLinearSigmoid", unary},
      {"QLinearSoftmax", unary + " axis:i opset:i"},
      {"QLinearWhere", "*condition " + binary},
      {"QuantizeLinear", "x y_scale #y_zero_point? axis:i"},
      {"QuickGelu", "X alpha:f"},
      {"RotaryEmbedding",
       "input #position_ids cos_cache sin_cache interleaved:i num_heads:i rotary_embedding_dim:i"},
      {"SkipLayerNormalization", "input skip gamma beta? bias? epsilon:f"},
      {"SkipSimplifiedLayerNormalization", "input skip gamma bias? epsilon:f"},
  };
}

void AddInput(const std::string& word, proto::OpSchema& schema) {
  const size_t start = word.find_first_not_of("~#*");
  const std::string type = start == 0 ? "T" : word.substr(0, start);
  auto option = word.ends_with('?') ? proto::OpSchema::Optional : proto::OpSchema::Single;
  if (word.ends_with('.')) option = proto::OpSchema::Variadic;
  schema.Input(static_cast<int>(schema.inputs().size()),
               word.substr(start, word.find_first_of("?.") - start), "", type, option, start == 0);
}

proto::OpSchema SchemaFrom(const std::string& domain, const std::string& type,
                           const std::string& signature) {
  using Attribute = proto::AttributeProto;
  static const std::map<char, Attribute::AttributeType> kTypes = {{'i', Attribute::INT},
                                                                  {'f', Attribute::FLOAT},
                                                                  {'s', Attribute::STRING},
                                                                  {'I', Attribute::INTS},
                                                                  {'F', Attribute::FLOATS}};
  proto::OpSchema schema;
  schema.SetName(type).SetDomain(domain);
  std::istringstream words(signature);
  for (std::string word; words >> word;) {
    if (const size_t colon = word.find(':'); colon != std::string::npos) {
      schema.Attr(word.substr(0, colon), "", kTypes.at(word.back()), false);
    } else {
      AddInput(word, schema);
    }
  }
  const std::vector<std::string>& floats = proto::OpSchema::all_float_types_ir4();
  std::vector<std::string> integers;
  for (const char* bits : {"4", "8", "16", "32", "64"})
    integers.insert(integers.end(),
                    {Format("tensor(int{})", bits), Format("tensor(uint{})", bits)});
  schema.TypeConstraint("T", floats, "").TypeConstraint("~", floats, "");
  schema.TypeConstraint("#", integers, "");
  schema.TypeConstraint("*", proto::OpSchema::all_tensor_types_ir11(), "").Finalize();
  return schema;
}

}  // namespace

const proto::OpSchema* MicrosoftSchemaOf(const std::string& type) {
  static const auto kSchemas = [] {
    const std::string domain(kMicrosoft);
    std::map<std::string, proto::OpSchema> schemas;
    for (const auto& [name, signature] : MicrosoftSignatures())
      schemas[std::string(domain).append(".").append(name)] = SchemaFrom(domain, name, signature);
    // It has put this one in ONNX's own domain.
    const std::string norm = "SimplifiedLayerNormalization";
    schemas[norm] = SchemaFrom("", norm, "~X ~scale axis:i epsilon:f stash_type:i");
    return schemas;
  }();
  const auto found = kSchemas.find(type);
  return found == kSchemas.end() ? nullptr : &found->second;
}

}  // namespace difftest::onnx
