import copy
import dataclasses
import json
import subprocess
import sys

import pytest

import agent_adapter as aa
from agent_adapter.errors import ToolArgsInvalid


def book(
    city: str,
    json: int,
    _seat: str | None,
    copy: float = 1.0,
    model_dump: bool = False,
    note: str | None = None,
    nights: int = None,  # noqa: RUF013
):
    """Book a room.

    Args:
        city: Where it is.
        json: A name that pydantic has for itself.
    """
    return locals()


NEEDED = {"city": "Oslo", "json": 1, "_seat": None}


def test_a_tool_of_scalars_has_the_schema_that_its_model_gives():
    spec = aa.build_spec(book)
    assert json.dumps(spec.parameters) == json.dumps(dataclasses.replace(spec).parameters)


@pytest.mark.parametrize("make", [lambda spec: spec, dataclasses.replace])
@pytest.mark.parametrize("given", [{"json": 3}, {"json": "3"}, {"json": 3.0, "copy": 1}])
def test_its_function_gets_the_same_values_with_and_without_repair(make, given):
    spec = make(aa.build_spec(book))
    assert spec.invoke(spec.bind(NEEDED | given), aa.ToolContext()) == book("Oslo", 3, None)


@pytest.mark.parametrize("given", [{"json": True}, {"city": None}, {"arg_json": 1}])
def test_it_refuses_what_its_model_refuses(given):
    with pytest.raises(ToolArgsInvalid):
        aa.build_spec(book).bind(NEEDED | given)


def test_its_copies_share_one_model():
    spec = aa.build_spec(book)
    assert copy.deepcopy(spec) == spec == dataclasses.replace(spec)


def test_a_first_call_of_one_loads_none_of_pydantics_models():
    program = """
import sys, agent_adapter as aa

@aa.tool
def double(n: int) -> int:
    "Double a number."
    return n * 2

assert aa.call(double, n=2) == 4 and "pydantic.main" not in sys.modules
assert aa.call(double, n="2") == 4
"""
    subprocess.run([sys.executable, "-c", program], check=True)
