module {
  func.func @"main"(%x0: !torch.vtensor<[150,75],f32>, %x1: !torch.vtensor<[150,1],f32>) -> (!torch.vtensor<[150,1],f32>) {
    %c0 = torch.constant.none
    %c1 = torch.constant.float 0.
    %c2 = torch.constant.bool false
    %c3 = torch.constant.none
    %c4 = torch.constant.bool false
    %y0 = torch.aten.scaled_dot_product_attention %x0, %x0, %x1, %c0, %c1, %c2, %c3, %c4 : !torch.vtensor<[150,75],f32>, !torch.vtensor<[150,75],f32>, !torch.vtensor<[150,1],f32>, !torch.none, !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[150,1],f32>
    return %y0 : !torch.vtensor<[150,1],f32>
  }
}
