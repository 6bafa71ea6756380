"""The profile that is taken from a GPU. Tensors on the CPU stand in for that GPU's."""

import json

import difftest
import pytest
import tensor_cores
import torch
import torch.nn.functional as F
from conftest import IS_SAMPLE
from difftest import _gpus
from test_races import atomic, column_sums
from torch import nn, rand, randn
from trades import ROUNDINGS

CUDA = torch.device("cuda", 0)
matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn


@pytest.fixture
def gpu(monkeypatch):
    """Puts all tensors, or those that `holds` picks, on a GPU."""

    def install(capability=(9, 0), name="NVIDIA H100", holds=lambda x: True, device=CUDA):
        monkeypatch.setattr(_gpus, "device_of", lambda x: device if holds(x) else x.device)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _=None: capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _=None: name)

    monkeypatch.delenv("NVIDIA_TF32_OVERRIDE", raising=False)
    # Importing PyTorch's OpInfo, as another test does, freezes the switches.
    monkeypatch.setitem(
        torch.backends.flags_frozen.__globals__, "__allow_nonbracketed_mutation_flag", True
    )
    yield install
    torch.set_float32_matmul_precision("highest")
    matmul.fp32_precision = torch.backends.mkldnn.matmul.fp32_precision = "none"
    cudnn.allow_tf32 = cudnn.enabled = True
    matmul.allow_fp16_reduced_precision_reduction = True
    matmul.allow_bf16_reduced_precision_reduction = True
    matmul.allow_fp16_accumulation = False
    torch.use_deterministic_algorithms(False)


@pytest.fixture
def taken(tmp_path):
    """The profile of a recorded case, and what it assumes."""

    def record(subject=torch.mm, args=None, reference=None, **options):
        args = args or (randn(4, 8), randn(8, 4))
        difftest.record(tmp_path / "case", subject, reference or subject, args, **options)
        recording = json.loads((tmp_path / "case/recording.json").read_text())
        return ",".join(recording["profile"]), "; ".join(recording["assumed"])

    return record


def test_a_cpu_has_none(taken):
    assert taken() == ("", "")


@pytest.mark.parametrize(
    ("capability", "profile"),
    [
        ((7, 0), "volta"),
        ((7, 5), "ampere"),
        ((8, 0), "ampere,tf32-convolutions"),
        ((8, 7), "ampere,tf32-convolutions"),
        ((8, 9), "ada,tf32-convolutions"),
        ((9, 0), "hopper,tf32-convolutions"),
        ((10, 3), "blackwell,tf32-convolutions"),
        ((12, 0), "blackwell,tf32-convolutions"),
    ],
)
def test_each_generation(gpu, taken, capability, profile):
    gpu(capability, "Its name")
    names, why = taken()
    assert names == profile and "for Its name (compute capability {}.{})".format(*capability) in why


def test_other_devices_are_judged_as_a_cpu(gpu, taken, monkeypatch):
    gpu((6, 1), "GTX 1080")
    assert taken() == ("", "no profile is known for GTX 1080, so it is judged as a CPU")
    gpu(device=torch.device("xpu"))
    assert taken() == ("", "no profile is known for xpu, so it is judged as a CPU")
    gpu((9, 4), "AMD Instinct MI300X")
    monkeypatch.setattr(torch.version, "hip", "6.4")
    assert taken() == ("", "no profile is known for AMD Instinct MI300X, so it is judged as a CPU")


@pytest.mark.parametrize(
    ("switch", "profile"),
    [
        (lambda: setattr(matmul, "allow_tf32", True), "hopper,tf32"),
        (lambda: setattr(matmul, "fp32_precision", "tf32"), "hopper,tf32"),
        (lambda: torch.set_float32_matmul_precision("high"), "hopper,tf32"),
        (lambda: torch.set_float32_matmul_precision("medium"), "hopper,tf32"),
        (lambda: setattr(cudnn, "allow_tf32", False), "hopper"),
        (lambda: setattr(cudnn.conv, "fp32_precision", "ieee"), "hopper"),
        (
            lambda: torch.use_deterministic_algorithms(True),
            "hopper,tf32-convolutions,no-varying-order",
        ),
        (
            lambda: torch.use_deterministic_algorithms(True, warn_only=True),
            "hopper,tf32-convolutions",
        ),
    ],
)
def test_the_switches(gpu, taken, switch, profile):
    gpu()
    switch()
    assert taken()[0] == profile


def test_the_switches_of_half_precision(gpu, taken):
    gpu((7, 0))
    matmul.allow_fp16_reduced_precision_reduction = False
    assert taken()[0] == "volta,no-f16-partial-sums"
    matmul.allow_fp16_reduced_precision_reduction = True
    matmul.allow_bf16_reduced_precision_reduction = (False, False)
    names, why = taken()
    assert names == "volta,no-bf16-partial-sums" and "reduction=False" in why


def test_sums_in_f16_are_allowed_only_where_there_are_products_of_f16(gpu, taken):
    gpu((7, 0))
    matmul.allow_fp16_accumulation = True
    halves = randn(4, 8).half(), randn(4, 8).half()
    assert taken(F.linear, halves)[0] == "volta,f16-accumulator"
    assert taken(torch.add, halves)[0] == taken()[0] == "volta"


@pytest.mark.parametrize("is_fast", [False, True])
def test_a_reference_that_asks_for_fast_accumulation(gpu, taken, is_fast):
    def product(a, b, one):
        return torch._scaled_mm(a, b, one, one, out_dtype=torch.float32, use_fast_accum=is_fast)

    gpu()
    names, _ = taken(product, (*long_sum(torch.float8_e4m3fn, 32), torch.ones(())))
    assert names.endswith(",fast-accumulation") == is_fast


def test_what_switches_tf32_off_besides(gpu, taken, monkeypatch):
    gpu()
    cudnn.enabled = False
    assert taken()[0] == "hopper"
    matmul.allow_tf32 = True
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")
    assert taken()[0] == "hopper"


def test_cudnns_recurrent_layers_have_tf32(gpu, taken):
    gpu()
    names, why = taken(nn.GRU(4, 4), (randn(2, 4),))
    assert names == "hopper,tf32" and "cudnn.rnn" in why


def test_a_switch_that_the_subject_turns_on_does_not_count(gpu, taken):
    def leaky(a, b):
        matmul.allow_tf32 = True
        return a @ b

    gpu((8, 0))
    assert taken(leaky, reference=torch.mm)[0] == "ampere,tf32-convolutions"


def test_the_users_profile_adds_to_it_or_replaces_it(gpu, taken):
    gpu((7, 0))
    assert taken(profile="flush-denormals")[0] == "volta,flush-denormals"
    assert taken(profile="tf32,ada") == ("tf32,ada", "")
    assert taken(profile="default") == ("default", "")


def test_any_tensor_of_the_subject_counts(gpu, taken):
    layer, args = nn.Linear(8, 3, bias=False), (randn(5, 8),)
    for shape in (5, 8), (3, 8), (5, 3):
        gpu((7, 0), holds=lambda x, shape=shape: x.shape == shape)
        assert taken(layer, args)[0] == "volta"
    gpu((7, 0), holds=lambda x: x.shape == (3, 8))
    assert taken(lambda x: x[:, :3] * 2, args, reference=layer)[0] == ""


def long_sum(dtype=torch.float16, terms=16384):
    return rand(4, terms).to(dtype), rand(terms, 4).to(dtype)


def widened(a, b):
    return a.float() @ b.float()


def test_a_result_says_which_and_why_and_so_does_its_replay(gpu, tmp_path, python):
    args, kernel = long_sum(), lambda a, b: tensor_cores.product(a, b, "hopper")
    gpu()
    result = difftest.check(kernel, widened, args)
    assert result, result
    why = "hopper for NVIDIA H100 (compute capability 9.0); tf32-convolutions for cudnn.conv"
    assert why in str(result) and why in result.json["assumed"][0]
    result.save(tmp_path / "case")
    assert why in python("-m", "difftest", "replay", "case")
    assert difftest.check(kernel, widened, args, profile="default").verdict == "diverge"


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16][: 2 - IS_SAMPLE], ids=str)
@pytest.mark.parametrize(
    ("name", "capability"), [("volta", (7, 0)), ("ampere", (8, 0)), ("blackwell", (10, 0))]
)
def test_a_long_sum_of_one_sign(gpu, name, capability, dtype):
    def in_half(a, b):
        total = 0
        for x, y in zip(a.split(16, 1), b.split(16), strict=True):
            total = (total + widened(x, y)).half()
        return total.float()

    gpu(capability)
    args = long_sum(dtype, 4096)
    difftest.assert_agrees(lambda a, b: tensor_cores.product(a, b, name), widened, args)
    for wrong in lambda a, b: tensor_cores.product(a[:, 1:], b[1:], name), in_half:
        assert difftest.check(wrong, widened, args).verdict == "diverge"


@pytest.mark.parametrize(("name", "capability"), [("ada", (8, 9)), ("hopper", (9, 0))])
@pytest.mark.parametrize("is_fast", [False, True])
def test_the_short_sums_of_float8(gpu, name, capability, is_fast):
    def reference(a, b):
        one = torch.ones(())
        return torch._scaled_mm(a, b, one, one, out_dtype=torch.float32, use_fast_accum=is_fast)

    def kernel(a, b):
        return tensor_cores.product(a, b, name, None if is_fast else 128)

    args = long_sum(torch.float8_e4m3fn, 1024)
    assert difftest.check(kernel, reference, args).verdict == "diverge"
    gpu(capability)
    difftest.assert_agrees(kernel, reference, args)
    short = difftest.check(lambda a, b: kernel(a[:, :-32], b[:-32]), reference, args)
    assert short.verdict == "diverge"


def test_tf32_diverges_where_it_is_switched_off_and_its_hint_holds(gpu):
    tf32 = ROUNDINGS["truncated tf32"]
    args, kernel = (randn(32, 64), randn(64, 32)), lambda a, b: tf32(a) @ tf32(b)
    gpu()
    result = difftest.check(kernel, torch.mm, args)
    assert result.verdict == "diverge" and 'profile="tf32"' in str(result)
    difftest.assert_agrees(kernel, torch.mm, args, profile="tf32")
    matmul.allow_tf32 = True
    difftest.assert_agrees(kernel, torch.mm, args)


def test_tf32_in_convolutions(gpu):
    tf32 = ROUNDINGS["tf32"]
    args = randn(2, 8, 9, 9), randn(8, 8, 3, 3)
    kernel = lambda x, w: F.conv2d(tf32(x), tf32(w))  # noqa: E731
    gpu()
    difftest.assert_agrees(kernel, F.conv2d, args)
    cudnn.allow_tf32 = False
    result = difftest.check(kernel, F.conv2d, args)
    assert result.verdict == "diverge"
    difftest.assert_agrees(kernel, F.conv2d, args, profile=result.json["trade"]["profile"])


def test_partial_sums_that_are_narrowed_and_their_hint(gpu):
    def split(a, b):
        parts = zip(a.chunk(8, 1), b.chunk(8), strict=True)
        return sum(widened(x, y).bfloat16().float() for x, y in parts).bfloat16()

    args = randn(32, 4096).bfloat16(), randn(4096, 32).bfloat16()
    gpu()
    difftest.assert_agrees(split, torch.mm, args)
    matmul.allow_bf16_reduced_precision_reduction = False
    result = difftest.check(split, torch.mm, args)
    assert result.verdict == "diverge"
    difftest.assert_agrees(split, torch.mm, args, profile=result.json["trade"]["profile"])


def test_atomic_sums(gpu):
    gpu()
    x = randn(40, 32)
    difftest.assert_agrees(atomic(), column_sums, (x,))
    racy = atomic(lambda call, y: y - x[7] * (call == 2))
    assert difftest.check(racy, column_sums, (x,)).verdict == "diverge"


def test_watch_takes_each_ops_own(gpu):
    gpu(holds=lambda x: x.dim() == 2)
    vector, matrix = randn(8), randn(8, 8)
    with difftest.watch() as result:
        vector.exp()
        matrix @ matrix
        matmul.allow_tf32 = True
        matrix @ matrix
    assert result and result.json["profile"], result
    first, second = result.json["assumed"]
    assert "tf32-convolutions for" in first and "tf32 for cuda.matmul" in second


def test_fuzz_takes_it_and_its_reproducer_names_it(gpu):
    gpu((8, 9), "NVIDIA L4")
    shapes = {"x": {0: "rows"}}
    result = difftest.fuzz(
        lambda x: x[:16].sum(0), column_sums, (randn(16, 8),), dynamic_shapes=shapes
    )
    assert result.verdict == "diverge" and "ada for NVIDIA L4" in str(result)
    assert "profile=['ada', 'tf32-convolutions'" in result.reproducer
