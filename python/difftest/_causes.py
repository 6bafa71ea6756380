"""Calls the subject again, to test the cause of a divergence or to find one."""

import contextlib
import dataclasses
import math
import re

from . import _judge, _trees
from ._pair import Pair
from ._result import Result
from ._tensors import snapshot
from ._trace import trace
from ._trial import Trial
from ._writeup import Terms, case_of

_MOST_ELEMENTS = 1 << 20  # Past these, a second search takes too long and chance plays no part.
_FEW_ELEMENTS = 256  # A mistake may give so many by chance.
_NUMBER = re.compile(r"(?<![\w%.])[-+]?\d+(?:\.\d+)?(?:e[-+]\d+)?")


def examined(pair: Pair, terms: Terms, result: Result, seed: int) -> Result:
    """The same verdict, with a cause that further calls bear out."""
    row = _first_divergence(result)
    if row is None or result._case is None or result.json["trade"]:
        return result
    notes = {}
    explanation = row["detail"]["explanation"]
    if explanation and _is_refuted(pair, terms, row, seed):
        notes["refuted"], explanation = explanation["text"], None
    if not explanation and (names := _whose_strides_matter(pair, terms, seed)):
        remarks = [result._case.recording["remark"]]
        remarks.append(f"it agrees once {names} is contiguous, so it ignores strides or an offset")
        notes["remark"] = "; ".join(filter(None, remarks))
    recording = result._case.recording | notes
    return dataclasses.replace(result._case, recording=recording).judge() if notes else result


def _first_divergence(result: Result) -> _judge.Json | None:
    return next((x for x in result.ops if x["verdict"] == "diverge" and x["errors"]), None)


def _is_refuted(pair: Pair, terms: Terms, row: _judge.Json, seed: int) -> bool:
    """On other data the subject may be right by luck, but not wrong in another way."""
    contents = pair.arguments.other_contents(seed)
    if contents is None or row["errors"]["elements"] > _MOST_ELEMENTS:
        return False
    pair.state.restore()
    try:
        recorded = trace(pair, contents)
    except Exception:  # The other data is not valid after all.
        return False
    other = _first_divergence(case_of(pair, recorded, pair.run(contents), terms).judge())
    if other is None or other["value"] != row["value"]:
        return False
    if not other["detail"]["explanation"]:
        return bool(0 < row["errors"]["outside"] < _FEW_ELEMENTS <= 4 * other["errors"]["outside"])
    return not _are_alike(row["detail"]["explanation"], other["detail"]["explanation"])


def _are_alike(a: _judge.Json, b: _judge.Json) -> bool:
    """One mistake may have two wordings, but one wording cannot have two numbers."""
    if _NUMBER.sub("", a["text"]) != _NUMBER.sub("", b["text"]) or " of its own" in a["text"]:
        return True
    numbers = zip(*(map(float, _NUMBER.findall(x["text"])) for x in (a, b)), strict=True)
    return all(math.isclose(x, y, rel_tol=0.25) for x, y in numbers)


def _whose_strides_matter(pair: Pair, terms: Terms, seed: int) -> str:
    """The argument, or all of them, without whose strides the subject agrees."""
    tensors = pair.arguments.tensors.items()
    strided = {name: x for name, x in tensors if not x.is_contiguous() or x.storage_offset()}
    choices = [[name] for name in strided] + [list(strided)] * (len(strided) > 1)
    for names in choices:
        dense = {
            id(x): snapshot(x).to(x.device).requires_grad_(x.requires_grad)
            for x in (strided[name] for name in names)
        }
        args, kwargs = _trees.with_leaves(pair.arguments.tree, dense)
        pair.state.restore()
        other = Pair(pair.subject, pair.reference, args, kwargs, pair.backward)
        # The reference may need those strides.
        with contextlib.closing(other), contextlib.suppress(RuntimeError, ValueError):
            if Trial(other, dataclasses.replace(terms, diagnoses=False), seed).verdict():
                return names[0] if len(names) == 1 else f"each of {', '.join(names)}"
    return ""
