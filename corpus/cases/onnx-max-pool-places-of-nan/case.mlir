module {
  func.func @main(%x0: !torch.vtensor<[1,1,1,1],f32>) -> (!torch.vtensor<[1,1,1,1],f32>, !torch.vtensor<[1,1,1,1],si64>) attributes {torch.onnx_meta.ir_version = 10 : si64, torch.onnx_meta.opset_version = 23 : si64} {
    %none = torch.constant.none
    %y0, %y1 = torch.operator "onnx.MaxPool"(%x0) {torch.onnx.ceil_mode = 0 : si64, torch.onnx.dilations = [1 : si64, 1 : si64], torch.onnx.kernel_shape = [2 : si64, 1 : si64], torch.onnx.pads = [1 : si64, 0 : si64, 0 : si64, 0 : si64], torch.onnx.storage_order = 0 : si64, torch.onnx.strides = [1 : si64, 1 : si64]} : (!torch.vtensor<[1,1,1,1],f32>) -> (!torch.vtensor<[1,1,1,1],f32>, !torch.vtensor<[1,1,1,1],si64>)
    return %y0, %y1 : !torch.vtensor<[1,1,1,1],f32>, !torch.vtensor<[1,1,1,1],si64>
  }
}
