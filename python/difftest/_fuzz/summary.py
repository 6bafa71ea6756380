"""The lines that `fuzz` adds to the summary of a check."""

from collections.abc import Iterable

from .._result import Result
from . import layouts
from .example import Example
from .floats import Table
from .search import Finding, Search
from .variation import Variation

_LONGEST_TEST = 20_000  # Characters.


def of_search(search: Search, example: Example) -> list[str]:
    counts = ", ".join(f"{count} {name}" for name, count in search.counts.items() if count)
    lines = [_line("cases", counts)]
    if search.counts["refused"]:
        lines.append(_line("refused", "the subject raises on some other strides, as it may"))
    skips = [
        f"{count} where the reference {why}" if why else f"{count} where the data would not fit"
        for why, count in search.skips.most_common(3)
    ]
    if skips:
        lines.append(_line("skipped", "; ".join(skips)))
    if varied := "; ".join(_what_varied(search.agreed)):
        lines.append(_line("varied", varied))
    fixed = [name for name in example.shapes.dimensions if name not in search.size_range.candidates]
    kept = fixed if example.shapes.dimensions else ["all sizes, for lack of dynamic_shapes"]
    if tables := [x for x, kind in example.contents.kinds.items() if isinstance(kind, Table)]:
        kept.append(f"the values of {', '.join(tables)}")
    return [*lines, _line("kept", "; ".join(kept))] if kept else lines


def of_failure(search: Search, example: Example, essential: Finding, shrunk: Finding) -> list[str]:
    needed = essential.variation
    lines = [_line("it takes", _differences(needed, example) or "nothing: the example fails")]
    if needed.layouts:
        advice = "it does not fail with the example's; follow them, or raise on those that it lacks"
        only = "the strides matter" if needed.without("layouts") else "only the strides matter"
        lines.append(_line("strides", f"{only}: {advice}"))
    elif search.of_strides:
        also = _differences(Variation(layouts=search.of_strides.variation.layouts), example)
        lines.append(_line("strides", f"it also diverges where {also}"))
    if shrunk.variation.sizes != needed.sizes:
        sizes = (f"{name} = {size}" for name, size in shrunk.variation.sizes.items())
        lines.append(_line("shrunk to", ", ".join(sizes)))
    numbers = example.draft(shrunk.variation).numbers
    given = example.draft(Variation()).numbers
    if followers := [f"{name} = {x}" for name, x in numbers.items() if x != given[name]]:
        lines.append(_line("with", f"{', '.join(followers)}; Dim.STATIC holds an integer still"))
    return lines


def of_larger_case(result: Result) -> list[str]:
    return [_line("unshrunk", str(result.cause))]


def of_unsteady_case() -> list[str]:
    return [_line("unsteady", "it passed when it was run again, so the test may pass too")]


def of_test(text: str) -> list[str]:
    if len(text) > _LONGEST_TEST:
        return ["", f"A pytest of {len(text) // 1000} kB reproduces it: see `result.reproducer`."]
    return ["", "This pytest reproduces it:", "", text]


def _line(title: str, text: str) -> str:
    return f"  {title:9} {text}"


def _what_varied(variations: list[Variation]) -> Iterable[str]:
    sizes: dict[str, set[int]] = {}
    for name, size in (item for x in variations for item in x.sizes.items()):
        sizes.setdefault(name, set()).add(size)
    for name, tried in sizes.items():
        yield f"{name}{f' from {min(tried)}' if len(tried) > 1 else ''} to {max(tried)}"
    if strided := dict.fromkeys(label for x in variations for label in x.layouts):
        yield f"the strides of {', '.join(sorted(strided))}"
    if labels := sorted({label for x in variations for label in (*x.changes, *x.redrawn)}):
        families = sorted({change.family for x in variations for change in x.changes.values()})
        yield f"the data of {', '.join(labels)}" + f" ({', '.join(families)})" * bool(families)


def _differences(variation: Variation, example: Example) -> str:
    dimensions = example.shapes.dimensions
    parts = [f"{x} is {size}, not {dimensions[x].size}" for x, size in variation.sizes.items()]
    parts += [f"{label} {layouts.WORDS[name]}" for label, name in variation.layouts.items()]
    parts += [f"{label} {change.words}" for label, change in variation.changes.items()]
    parts += [f"{label} has other values" for label in sorted(variation.redrawn)]
    return "; ".join(parts)
