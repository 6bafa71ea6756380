module {
  func.func @"main"(%x0: !torch.vtensor<[5,2,3],f32>) -> (!torch.vtensor<[2,1,1],f32>) {
    %w0 = torch.vtensor.literal(dense<"0x000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000F80CF725047483A5100419250000000000000000916230A534A0B8A40000000000000000000000000000000000000000000000000000000000000000F0326A25D3E39F247AD336A599F4E423C8A2032591A7D5A548727C240000000000000000000000000000000083F375A318A38E245A5541A5C1954CA5"> : tensor<2x5x2x3xf32>) : !torch.vtensor<[2,5,2,3],f32>
    %c1 = torch.constant.none
    %c2 = torch.constant.int 1
    %c3 = torch.constant.int 1
    %c4 = "torch.prim.ListConstruct"(%c2, %c3) : (!torch.int, !torch.int) -> (!torch.list<int>)
    %c5 = torch.constant.int 0
    %c6 = torch.constant.int 0
    %c7 = "torch.prim.ListConstruct"(%c5, %c6) : (!torch.int, !torch.int) -> (!torch.list<int>)
    %c8 = torch.constant.int 1
    %c9 = torch.constant.int 1
    %c10 = "torch.prim.ListConstruct"(%c8, %c9) : (!torch.int, !torch.int) -> (!torch.list<int>)
    %c11 = torch.constant.int 1
    %y0 = torch.aten.conv2d %x0, %w0, %c1, %c4, %c7, %c10, %c11 : !torch.vtensor<[5,2,3],f32>, !torch.vtensor<[2,5,2,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor<[2,1,1],f32>
    %w12 = torch.vtensor.literal(dense<"0x000000004DB7A331"> : tensor<2x1x1xf32>) : !torch.vtensor<[2,1,1],f32>
    %y1 = torch.aten.mul.Tensor %y0, %w12 : !torch.vtensor<[2,1,1],f32>, !torch.vtensor<[2,1,1],f32> -> !torch.vtensor<[2,1,1],f32>
    return %y1 : !torch.vtensor<[2,1,1],f32>
  }
}
