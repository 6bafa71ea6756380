"""Tells which numbers of a clip's requests follow the length of a growing cache."""

import json
from collections.abc import Callable

from serving import Message


def with_integers(x: object, change: Callable[[int], object]) -> object:
    if isinstance(x, dict):
        return {key: with_integers(value, change) for key, value in x.items()}
    if isinstance(x, list):
        return [with_integers(item, change) for item in x]
    return change(x) if type(x) is int else x


class Growth:
    def __init__(self) -> None:
        # By its ops without their integers: the first request's integers, and its types.
        self._first: dict[str, tuple[list[int], Message]] = {}

    def generalize(self, request: Message) -> tuple[Message, list[tuple[str, int]]]:
        """The request with those numbers as sizes of an input, and the axes that have grown."""
        if request.get("frame", 0) == 0:
            self._first = {}
            return request, []
        numbers: list[int] = []
        outline = json.dumps([with_integers(request["ops"], numbers.append), request["outputs"]])
        before, types = self._first.setdefault(outline, (numbers, request["types"]))
        steps = {
            (name, axis): size - types[name]["shape"][axis]
            for name in request["inputs"]
            for axis, size in enumerate(request["types"][name]["shape"])
            if size != types[name]["shape"][axis]
        }
        if not steps:
            return request, []
        (name, axis), step = next(iter(steps.items()))
        length, earlier = request["types"][name]["shape"][axis], iter(before)

        def spelled(number: int) -> object:
            times, rest = divmod(number - next(earlier), step)
            if times == 0 or rest != 0:
                return number
            return {"size": f"({times} * {name}.size({axis}) + {number - times * length})"}

        return request | {"ops": with_integers(request["ops"], spelled)}, list(steps)
