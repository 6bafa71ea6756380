module {
  func.func @main(%x0: !torch.vtensor<[],f64>) -> (!torch.vtensor<[],f64>) attributes {torch.onnx_meta.ir_version = 10 : si64, torch.onnx_meta.opset_version = 23 : si64} {
    %none = torch.constant.none
    %y0 = torch.operator "onnx.HardSwish"(%x0) : (!torch.vtensor<[],f64>) -> (!torch.vtensor<[],f64>)
    return %y0 : !torch.vtensor<[],f64>
  }
}
