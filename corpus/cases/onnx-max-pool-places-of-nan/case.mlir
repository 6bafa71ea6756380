func.func @main(%x0: !torch.vtensor<[1,1,8],f32>) -> (!torch.vtensor<[1,1,4],f32>, !torch.vtensor<[1,1,4],si64>) attributes {torch.onnx_meta.opset_version = 23 : si64} {
  %y0, %y1 = torch.operator "onnx.MaxPool"(%x0) {torch.onnx.kernel_shape = [2 : si64], torch.onnx.strides = [2 : si64]} : (!torch.vtensor<[1,1,8],f32>) -> (!torch.vtensor<[1,1,4],f32>, !torch.vtensor<[1,1,4],si64>)
  return %y0, %y1 : !torch.vtensor<[1,1,4],f32>, !torch.vtensor<[1,1,4],si64>
}
