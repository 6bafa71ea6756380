"""`fuzz` as its user sees it."""

import dataclasses
import functools
import random
from pathlib import Path

import difftest
import pytest
import torch
from conftest import IS_SAMPLE
from difftest import _judge, _result
from fuzz_kernels import KERNELS, as_if_contiguous, plain_rms_norm, rms_norm
from torch.export import Dim

N = Dim("n")


def row_sums(x):
    return x.sum(-1)


def without_tail(x):
    return x[..., : x.size(-1) // 16 * 16].sum(-1)


def sizes_seen(args, shapes, kwargs=None, reference=lambda x, y: (x.sum(), y.sum())):
    seen = []

    @functools.wraps(reference)
    def subject(*given, **named):
        leaves = torch.utils._pytree.tree_leaves((given, named))
        seen.append(tuple(tuple(x.shape) for x in leaves if torch.is_tensor(x)))
        return reference(*given, **named)

    result = difftest.fuzz(subject, reference, args, kwargs, dynamic_shapes=shapes, cases=10)
    assert result, result
    return set(seen)


@pytest.mark.parametrize(
    "shapes",
    [
        {"x": {1: N}, "y": {0: N}},
        ((None, N), [N]),
        [{-1: "n"}, ("n",)],
        ((4, Dim.AUTO), (Dim.DYNAMIC,)),
        {"x": (Dim.STATIC, Dim.AUTO), "y": (N,)},
    ],
)
def test_the_forms_of_dynamic_shapes(shapes):
    seen = sizes_seen((torch.randn(4, 8), torch.randn(8)), shapes)
    assert ((4, 1), (1,)) in seen and all(x == (4, *y) for x, y in seen)


def test_derived_and_bounded_dimensions():
    n = Dim("n", min=3, max=40)
    seen = sizes_seen((torch.randn(16), torch.randn(9)), ((2 * n,), (n + 1,)))
    assert len(seen) > 3 and all(x == 2 * (y - 1) and 4 <= y <= 41 for (x,), (y,) in seen)


def test_nested_arguments_and_keywords():
    def reference(pair, scale, *, extra):
        return pair[0] * pair[1]["w"] * scale + extra

    args = [torch.randn(8), {"w": torch.randn(8)}], 2.0
    for shapes in (
        {"pair": [(N,), {"w": (N,)}], "extra": (N,)},
        ([(N,), {"w": (N,)}], None, (N,)),
    ):
        assert ((1,),) * 3 in sizes_seen(args, shapes, {"extra": torch.randn(8)}, reference)


def test_gathered_arguments_and_a_collection():
    args, collection = (torch.randn(8), torch.randn(8)), torch.export.ShapesCollection()
    collection[args[0]] = collection[args[1]] = (N,)
    for shapes in {"xs": [(N,), (N,)]}, (((N,), (N,)),), ((N,), (N,)), collection:
        assert ((1,), (1,)) in sizes_seen(args, shapes, reference=lambda *xs: sum(xs))


def test_sizes_stay_unless_they_may_vary():
    assert len(sizes_seen((torch.randn(4, 8), torch.randn(8)), None)) == 1
    layer = torch.nn.Linear(8, 3)
    seen = sizes_seen((torch.randn(4, 8),), [[Dim.AUTO] * 2], reference=lambda x: layer(x))
    assert len(seen) > 2 and all(x[1] == 8 for (x,) in seen)


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ({"z": None}, "there is no argument 'z'"),
        ((None, None), "it has 2 entries"),
        (N, "needs an entry for each of x"),
        ({"x": (N,)}, r"x has the shape \(4, 9\)"),
        ({"x": {2: N}}, r"x has the shape \(4, 9\)"),
        ({"x": (N, N)}, r"n is 4, but x.size\(1\) makes it 9"),
        ({"x": {1: 2 * N}}, r"is 9, which 2\*n cannot be"),
        ({"x": {1: Dim("m", max=8)}}, "outside its min and max"),
        ({"x": (5, None)}, "is 4, and not 5"),
        ({"x": (1.5, None)}, "needs a Dim"),
    ],
)
def test_a_bad_specification(shapes, words):
    with pytest.raises(ValueError, match=words):
        difftest.fuzz(row_sums, row_sums, (torch.randn(4, 9),), dynamic_shapes=shapes)


def test_a_failure_is_shrunk():
    result = difftest.fuzz(
        without_tail, row_sums, (torch.randn(8, 64),), dynamic_shapes=[("a", "b")]
    )
    assert result.verdict == "diverge" and result.json["inputs"][0]["shape"] == [1, 1]
    assert "it takes  b is 65, not 64\n" in str(result) and result.reproducer.strip() in str(result)


def test_a_subject_may_refuse_strides_but_not_sizes():
    def picky(x):
        assert x.is_contiguous() and x.size(1) > 1
        return row_sums(x)

    x = torch.randn(4, 32)
    result = difftest.fuzz(picky, row_sums, (x,), cases=20)
    assert result and result.cases["refused"] and result.cases["agreed"] == 20, result
    assert difftest.fuzz(picky, row_sums, (x,), dynamic_shapes=[{1: N}]).verdict == "crash"


def test_wrong_strides_diverge_and_hide_nothing_else():
    def careless(x):
        return row_sums(as_if_contiguous(x))

    def worse(x):
        return careless(x) + (x.size(1) == 256)

    x = torch.randn(4, 32)
    result = difftest.fuzz(careless, row_sums, (x,), cases=20)
    assert result.verdict == "diverge" and "only the strides matter" in str(result)
    result = difftest.fuzz(worse, row_sums, (x,), dynamic_shapes=[{1: Dim("n", max=256)}])
    assert "n is 256" in str(result) and "it also diverges where x" in str(result)


def test_too_few_valid_cases_are_inconclusive():
    def fixed(x):
        return x.view(4, 8).sum(0)

    result = difftest.fuzz(fixed, fixed, (torch.randn(32),), dynamic_shapes=[(N,)], cases=10)
    assert result.verdict == "inconclusive" and "n has another size" in result.cause
    assert "where the reference raises RuntimeError" in str(result)
    result = difftest.fuzz(lambda: torch.ones(3), lambda: torch.ones(3), ())
    assert result.verdict == "inconclusive" and "only 0 of the varied" in result.cause


def test_an_argument_that_only_the_subject_reads_may_be_derived():
    x = torch.randn(4, 32)
    args = x, x.logsumexp(1, keepdim=True)
    result = difftest.fuzz(lambda x, lse: (x - lse).exp(), lambda x, lse: x.softmax(1), args)
    assert result.verdict == "inconclusive" and "only the subject reads lse" in result.cause


def test_an_argument_that_python_reads_is_no_such_one():
    def reference(x, scale, count, sizes, spare):
        return [part[: int(count)] * scale.item() for part in x.split(sizes.tolist())]

    args = torch.randn(9), torch.tensor(0.3), torch.tensor(3), torch.tensor([4, 5]), torch.randn(7)
    assert difftest.fuzz(reference, reference, args, cases=10)


def test_the_example_has_the_first_word():
    x = torch.randn(4, 32)
    assert "the example fails" in str(difftest.fuzz(lambda x: x.mean(-1), row_sums, (x,)))
    assert difftest.fuzz(torch.rand_like, torch.rand_like, (x,)).verdict == "unsupported"
    with pytest.raises(ZeroDivisionError):
        difftest.fuzz(row_sums, lambda x: 1 / 0, (x,))


def test_it_is_one_result_for_a_seed_and_leaves_no_trace(monkeypatch):
    heard, diagnosed, ask = [], [], _judge.ask

    def noting(verb, **fields):
        diagnosed.append(fields.get("diagnose"))
        return ask(verb, **fields)

    monkeypatch.setattr(_result, "listeners", [heard.append])
    monkeypatch.setattr(_judge, "ask", noting)
    x = torch.randn(8, 64)
    before = x.clone(), torch.get_rng_state(), random.getstate()
    for _ in range(2):
        difftest.fuzz(lambda x: x.clamp_(max=20).sum(), lambda x: x.add_(0).sum(), (x,), seed=3)
    assert len(heard) == 2 and heard[0].verdict == "diverge" and str(heard[0]) == str(heard[1])
    assert 2 <= diagnosed.count(True) <= 4 < diagnosed.count(False)
    assert torch.equal(x, before[0]) and torch.equal(torch.get_rng_state(), before[1])
    assert random.getstate() == before[2]


def test_gradients():
    def subject(x):
        return x.tanh() + (x - x.detach()) * (x > 10)

    x = torch.randn(4, 32)
    assert difftest.fuzz(subject, torch.tanh, (x,), cases=20)
    assert difftest.fuzz(subject, torch.tanh, (x,), backward=True).verdict == "diverge"


def test_a_compiled_subject_never_falls_back_to_eager():
    def backend(graph, inputs):
        return lambda x: [y + (x.size(1) == 256) for y in graph(x)]

    subject = torch.compile(row_sums, backend=backend, dynamic=False)
    shapes = [{1: Dim("n", min=255, max=257)}]
    with torch._dynamo.config.patch(recompile_limit=1):
        result = difftest.fuzz(
            subject, row_sums, (torch.randn(2, 257),), None, dynamic_shapes=shapes
        )
    assert result.verdict == "diverge"


@dataclasses.dataclass
class Batch:
    x: torch.Tensor
    scale: float


class Holder:
    def __init__(self, x):
        self.x = x


def of_records(batch, holder, *, mask):
    return ((batch.x + holder.x) * mask * batch.scale).sum(-1)


def wrongly_of_records(batch, holder, *, mask):
    return of_records(batch, holder, mask=mask) + (mask.size(0) > 40)


def failures():
    x, weight = KERNELS["rms_norm"].example(torch.bfloat16)
    for fault in "has no epsilon", "assumes contiguous rows":
        yield functools.partial(rms_norm, fault=fault), plain_rms_norm, (x, weight), None, None
    first, second = torch.randn(20, 40).chunk(2, 1)
    args, mask = (Batch(first, float("1e-3")), Holder(second)), torch.ones(20, 20).tril()
    shapes = {"batch": [(N, N), None], "holder": {"x": (N, N)}, "mask": (N, N)}
    yield wrongly_of_records, of_records, args, {"mask": mask}, shapes
    yield without_tail, row_sums, (torch.randn(3, 64, requires_grad=True),), None, [{1: N}]


@pytest.mark.parametrize("number", range(4))
def test_the_printed_test_fails_in_the_same_way(number):
    *call, shapes = list(failures())[number]
    result, names = difftest.fuzz(*call, dynamic_shapes=shapes, cases=40), {}
    exec(str(result).partition("reproduces it:")[2], names)
    (test,) = (x for name, x in names.items() if name.startswith("test_") and callable(x))
    with pytest.raises(AssertionError) as failure:
        test()
    assert str(result).startswith(str(failure.value))


@pytest.mark.skipif(IS_SAMPLE, reason="it starts another Python")
def test_pytest_runs_it_once_its_blanks_are_filled(python, tmp_path):
    args = (torch.randn(3, 64),)
    result = difftest.fuzz(lambda x: without_tail(x), row_sums, args, dynamic_shapes=[{1: N}])
    blank = "subject = ...  # Fill in: <lambda> at "
    assert blank in result.reproducer
    text = result.reproducer.replace(blank, "subject = test_fuzz.without_tail  # ")
    (tmp_path / "test_it.py").write_text(text)
    folders = Path(__file__).parent, Path(difftest.__file__).parents[1]
    path = ":".join(map(str, folders))
    printed = python("-m", "pytest", "-p", "no:difftest", status=1, PYTHONPATH=path)
    assert "AssertionError: diverge: without_tail" in printed
