// ONNX's products, attention and norms at the sizes of real layers.
module {
  func.func @main(%a: !torch.vtensor<[512,512],f32>, %b: !torch.vtensor<[512,512],f32>, %bias: !torch.vtensor<[512],f32>, %image: !torch.vtensor<[1,260,7,7],f32>, %filter: !torch.vtensor<[264,260,3,3],f32>, %query: !torch.vtensor<[1,2,3,64],f32>, %key: !torch.vtensor<[1,2,4101,64],f32>, %value: !torch.vtensor<[1,2,4101,64],f32>) -> (!torch.vtensor<[512,512],f32>, !torch.vtensor<[512,512],f32>, !torch.vtensor<[512,512],f32>, !torch.vtensor<[1,264,5,5],f32>, !torch.vtensor<[1,2,3,64],f32>) attributes {torch.onnx_meta.ir_version = 10 : si64, torch.onnx_meta.opset_version = 23 : si64} {
    %matmul = torch.operator "onnx.MatMul"(%a, %b) : (!torch.vtensor<[512,512],f32>, !torch.vtensor<[512,512],f32>) -> !torch.vtensor<[512,512],f32>
    %gemm = torch.operator "onnx.Gemm"(%a, %b, %bias) {torch.onnx.transB = 1 : si64} : (!torch.vtensor<[512,512],f32>, !torch.vtensor<[512,512],f32>, !torch.vtensor<[512],f32>) -> !torch.vtensor<[512,512],f32>
    %norm = torch.operator "onnx.LayerNormalization"(%a, %bias) : (!torch.vtensor<[512,512],f32>, !torch.vtensor<[512],f32>) -> !torch.vtensor<[512,512],f32>
    %conv = torch.operator "onnx.Conv"(%image, %filter) : (!torch.vtensor<[1,260,7,7],f32>, !torch.vtensor<[264,260,3,3],f32>) -> !torch.vtensor<[1,264,5,5],f32>
    %attention = torch.operator "onnx.Attention"(%query, %key, %value) : (!torch.vtensor<[1,2,3,64],f32>, !torch.vtensor<[1,2,4101,64],f32>, !torch.vtensor<[1,2,4101,64],f32>) -> !torch.vtensor<[1,2,3,64],f32>
    return %matmul, %gemm, %norm, %conv, %attention : !torch.vtensor<[512,512],f32>, !torch.vtensor<[512,512],f32>, !torch.vtensor<[512,512],f32>, !torch.vtensor<[1,264,5,5],f32>, !torch.vtensor<[1,2,3,64],f32>
  }
}
