module {
  func.func @"main"(%x0: !torch.vtensor<[4,1,6,24],f32>) -> (!torch.vtensor<[4,1,6,24],f32>) {
    %c0 = torch.constant.none
    %c1 = torch.constant.none
    %w2 = torch.vtensor.literal(dense<"0x9812C642"> : tensor<1xf32>) : !torch.vtensor<[1],f32>
    %w3 = torch.vtensor.literal(dense<"0x2B37C842"> : tensor<1xf32>) : !torch.vtensor<[1],f32>
    %c4 = torch.constant.bool false
    %c5 = torch.constant.float 0.1
    %c6 = torch.constant.float 1.e-05
    %c7 = torch.constant.bool false
    %y0 = torch.aten.batch_norm %x0, %c0, %c1, %w2, %w3, %c4, %c5, %c6, %c7 : !torch.vtensor<[4,1,6,24],f32>, !torch.none, !torch.none, !torch.vtensor<[1],f32>, !torch.vtensor<[1],f32>, !torch.bool, !torch.float, !torch.float, !torch.bool -> !torch.vtensor<[4,1,6,24],f32>
    return %y0 : !torch.vtensor<[4,1,6,24],f32>
  }
}
