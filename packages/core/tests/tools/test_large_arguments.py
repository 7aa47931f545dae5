import dataclasses
import sys
import tracemalloc
from datetime import date
from typing import Annotated

import pydantic
import pytest

import agent_adapter as aa
from agent_adapter.errors import ToolArgsInvalid

SIZE = 5000


class Point(pydantic.BaseModel):
    x: int
    y: int


def spec_of(annotation, is_schema=False):
    def take(value):
        """Take a value."""
        return value

    take.__annotations__ = {"value": annotation}
    spec = aa.build_spec(take, portable=False)
    return dataclasses.replace(spec, input_schema=spec.parameters) if is_schema else spec


def cost(spec, value):
    """Whether it was accepted, how many Python calls that took, and the peak of its memory."""
    calls = []
    tracemalloc.start()
    sys.setprofile(lambda frame, event, argument: event == "call" and calls.append(None))
    try:
        is_accepted = bool(spec.bind({"value": value}))
    except ToolArgsInvalid:
        is_accepted = False
    finally:
        sys.setprofile(None)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return is_accepted, len(calls), peak


@pytest.mark.parametrize("is_schema", [False, True], ids=["pydantic", "schema"])
@pytest.mark.parametrize(
    ("annotation", "good", "bad"),
    [
        (list[int], [1] * SIZE, ["x"] * SIZE),
        (list[int], [1] * SIZE, [True] * SIZE),
        (list[Point], [{"x": 1, "y": 2}] * SIZE, [{}] * SIZE),
        (list[list[int]], [[1] * 50] * 100, [["x"] * 50] * 100),
        (list[int | Point], [1] * SIZE, [[]] * SIZE),
        (dict[str, int], {f"{n}": n for n in range(SIZE)}, {f"{n}": "x" for n in range(SIZE)}),
    ],
    ids=["texts", "booleans", "objects", "nested", "unions", "map"],
)
def test_refusing_costs_about_what_accepting_does(annotation, good, bad, is_schema):
    spec = spec_of(annotation, is_schema)
    spec.bind({"value": good})
    accepted, refused = cost(spec, good), cost(spec, bad)
    assert (accepted[0], refused[0]) == (True, False)
    assert refused[1] < 3 * accepted[1] and refused[2] < 3 * accepted[2] + 500_000


def test_what_only_pydantic_can_judge_stops_at_the_first_bad_item():
    with pytest.raises(ToolArgsInvalid) as caught:
        spec_of(list[date]).bind({"value": ["2027-01-01", *["never"] * SIZE]})
    assert [error["field"] for error in caught.value.errors] == ["value.1"]


def test_items_that_a_validator_accepts_hide_neither_a_repair_nor_a_fault():
    lenient = Annotated[int, pydantic.BeforeValidator(lambda value: 0 if value == "-" else value)]
    spec = spec_of(list[lenient])
    assert spec.bind({"value": ["-"] * SIZE + ["3"]}).keywords()["value"][-2:] == [0, 3]
    with pytest.raises(ToolArgsInvalid, match=f"value.{SIZE}"):
        spec.bind({"value": ["-"] * SIZE + [True]})
