module {
  func.func @"main"(%x0: !torch.vtensor<[1,24,16],f32>) -> (!torch.vtensor<[1,24,16],ui8>) {
    %w0 = torch.vtensor.literal(dense<"0xE616723D"> : tensor<f32>) : !torch.vtensor<[],f32>
    %c1 = torch.constant.none
    %c2 = torch.constant.int 2
    %c3 = torch.constant.int 0
    %c4 = torch.constant.int 255
    %c5 = torch.constant.int 0
    %y0 = torch.operator "torch.quantized_decomposed.quantize_per_channel"(%x0, %w0, %c1, %c2, %c3, %c4, %c5) : (!torch.vtensor<[1,24,16],f32>, !torch.vtensor<[],f32>, !torch.none, !torch.int, !torch.int, !torch.int, !torch.int) -> (!torch.vtensor<[1,24,16],ui8>)
    return %y0 : !torch.vtensor<[1,24,16],ui8>
  }
}
