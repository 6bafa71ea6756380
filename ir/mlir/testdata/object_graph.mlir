// Two layers of one class. They share `bias`, and each counts its calls.
module {
  func.func private @unused(%x: !torch.tensor) -> !torch.tensor {
    %0 = torch.aten.no_such_op %x : !torch.tensor -> !torch.tensor
    return %0 : !torch.tensor
  }
  func.func private @negate(%x: !torch.tensor) -> !torch.tensor {
    %negated = torch.aten.neg %x : !torch.tensor -> !torch.tensor
    return %negated : !torch.tensor
  }
  func.func private @Layer.forward(%self: !torch.nn.Module<"Layer">, %x: !torch.tensor) -> !torch.tensor {
    %int1 = torch.constant.int 1
    %before = torch.prim.GetAttr %self["calls"] : !torch.nn.Module<"Layer"> -> !torch.int
    %after = torch.aten.add.int %before, %int1 : !torch.int, !torch.int -> !torch.int
    torch.prim.SetAttr %self["calls"] = %after : !torch.nn.Module<"Layer">, !torch.int
    %calls = torch.prim.GetAttr %self["calls"] : !torch.nn.Module<"Layer"> -> !torch.int
    %scale = torch.prim.GetAttr %self["scale"] : !torch.nn.Module<"Layer"> -> !torch.tensor
    %bias = torch.prim.GetAttr %self["bias"] : !torch.nn.Module<"Layer"> -> !torch.tensor
    %0 = torch.aten.mul.Tensor %x, %scale : !torch.tensor, !torch.tensor -> !torch.tensor
    %1 = torch.aten.add_.Tensor %0, %bias, %calls : !torch.tensor, !torch.tensor, !torch.int -> !torch.tensor
    return %1 : !torch.tensor
  }
  func.func private @Net.forward(%self: !torch.nn.Module<"Net">, %x: !torch.tensor {torch.type_bound = !torch.vtensor<[2],f32>}) -> !torch.tensor {
    %first = torch.prim.GetAttr %self["first"] : !torch.nn.Module<"Net"> -> !torch.nn.Module<"Layer">
    %second = torch.prim.GetAttr %self["second"] : !torch.nn.Module<"Net"> -> !torch.nn.Module<"Layer">
    %0 = torch.prim.CallMethod %first["forward"] (%x) : !torch.nn.Module<"Layer">, (!torch.tensor) -> !torch.tensor
    %1 = torch.prim.CallMethod %second["forward"] (%0) : !torch.nn.Module<"Layer">, (!torch.tensor) -> !torch.tensor
    %2 = torch.prim.CallMethod %second["forward"] (%1) : !torch.nn.Module<"Layer">, (!torch.tensor) -> !torch.tensor
    %f = func.constant @negate : (!torch.tensor) -> !torch.tensor
    %3 = func.call_indirect %f(%2) : (!torch.tensor) -> !torch.tensor
    return %3 : !torch.tensor
  }
  torch.class_type @Layer {
    torch.attr private "scale" : !torch.tensor
    torch.attr private "bias" : !torch.tensor
    torch.attr private "calls" : !torch.int
    torch.method private "forward", @Layer.forward
  }
  torch.class_type @Net {
    torch.attr private "first" : !torch.nn.Module<"Layer">
    torch.attr private "second" : !torch.nn.Module<"Layer">
    torch.method "forward", @Net.forward
  }
  %int0 = torch.constant.int 0
  %0 = torch.tensor.literal(dense<2.0> : tensor<2xf32>) : !torch.tensor<[2],f32>
  %1 = torch.tensor.literal(dense<[1.0, 3.0]> : tensor<2xf32>) : !torch.tensor<[2],f32>
  %2 = torch.tensor.literal(dense<[10.0, 20.0]> : tensor<2xf32>) : !torch.tensor<[2],f32>
  %3 = torch.nn_module {
    torch.slot "scale", %0 : !torch.tensor<[2],f32>
    torch.slot "bias", %2 : !torch.tensor<[2],f32>
    torch.slot "calls", %int0 : !torch.int
  } : !torch.nn.Module<"Layer">
  %4 = torch.nn_module {
    torch.slot "scale", %1 : !torch.tensor<[2],f32>
    torch.slot "bias", %2 : !torch.tensor<[2],f32>
    torch.slot "calls", %int0 : !torch.int
  } : !torch.nn.Module<"Layer">
  %5 = torch.nn_module {
    torch.slot "first", %3 : !torch.nn.Module<"Layer">
    torch.slot "second", %4 : !torch.nn.Module<"Layer">
  } : !torch.nn.Module<"Net">
}
