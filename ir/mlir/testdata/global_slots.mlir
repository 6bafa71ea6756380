module {
  torch.global_slot "private" @old : !torch.tensor {
    %0 = torch.tensor.literal(dense<[1.0, 2.0]> : tensor<2xf32>) : !torch.tensor
    torch.global_slot.init %0 : !torch.tensor
  }
  torch.global_slot.module_initializer {
    %0 = torch.tensor.literal(dense<5.0> : tensor<2xf32>) : !torch.tensor
    torch.initialize.global_slots [
      @state(%0 : !torch.tensor)
    ]
  }
  torch.global_slot "private" @state : !torch.tensor
  func.func @forward(%x: !torch.vtensor<[2],f32>) -> !torch.tensor {
    %old = torch.global_slot.get @old : !torch.tensor
    %state = torch.global_slot.get @state : !torch.tensor
    %0 = torch.shape.calculate {
      %product = torch.aten.mul.Tensor %old, %state : !torch.tensor, !torch.tensor -> !torch.tensor
      torch.shape.calculate.yield %product : !torch.tensor
    } shapes {
      %size = torch.aten.size %old : !torch.tensor -> !torch.list<int>
      torch.shape.calculate.yield.shapes %size : !torch.list<int>
    } : !torch.tensor
    torch.global_slot.set @state = %0 : !torch.tensor
    %1 = torch.global_slot.get @state : !torch.tensor
    %2 = torch.aten.mul.Tensor %1, %x : !torch.tensor, !torch.vtensor<[2],f32> -> !torch.tensor
    return %2 : !torch.tensor
  }
}
