import copy
import enum
import json
import math
import traceback
import uuid
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal

import pytest
from pydantic import AfterValidator, BaseModel, Field
from pydantic_core import PydanticCustomError

import agent_adapter as aa
from agent_adapter.errors import ToolError


class Box(BaseModel):
    w: int
    h: int = 7


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = 9


class Dog(BaseModel):
    kind: Literal["dog"]
    bark: str


class Gear(enum.IntEnum):
    LOW = 1
    HIGH = 2


Pet = Annotated[Cat | Dog, Field(discriminator="kind")]


@pytest.mark.parametrize(
    ("annotation", "given", "received"),
    [
        (int, "3", 3),
        (int, 3.0, 3),
        (int, 2**70, 2**70),
        (float, 3, 3.0),
        (bool, "false", False),
        (Literal[1, 2], "1", 1),
        (Gear, 1, Gear.LOW),
        (Gear, "2", Gear.HIGH),
        (Box, '{"w": 2}', Box(w=2)),
        (Box | None, "null", None),
        (list[Box], '["{\\"w\\": \\"2\\"}"]', [Box(w=2)]),
        (list[Box] | None, [{"w": 1, "h": None}], [Box(w=1)]),
        (dict[str, Box], {"a": {"w": 1, "h": None}}, {"a": Box(w=1)}),
        (Pet, {"kind": "cat", "lives": None}, Cat(kind="cat")),
        (Dog | Cat, {"kind": "cat", "lives": None}, Cat(kind="cat")),
        (tuple[int, str], ["1", "2"], (1, "2")),
        (Annotated[date, Field(strict=True)], "2026-01-02", date(2026, 1, 2)),
        (str | None, "[1]", "[1]"),
        (str | None, "null", "null"),
        (list[int] | str, "[1]", "[1]"),
        (int | str, "3", "3"),
        (Any, '{"a": 1}', '{"a": 1}'),
    ],
)
def test_harmless_mistakes_are_repaired_and_valid_strings_are_not(
    call, taking, annotation, given, received
):
    arguments = {"x": given}
    before = copy.deepcopy(arguments)
    value = call(taking(annotation), arguments)
    assert (value, type(value)) == (received, type(received))
    assert arguments == before


@pytest.mark.parametrize(
    ("annotation", "given"),
    [
        (int, True),
        (int, 3.5),
        (int, "3.5"),
        (int, "true"),
        (int, None),
        pytest.param(int, 10**5000, id="huge"),
        (int | str, True),
        (Literal[1, 2], True),
        (Literal["a"], "b"),
        (Gear, True),
        (float, True),
        (float, math.nan),
        (float, -math.inf),
        (float, "NaN"),
        (float, "1e999"),
        (list[float], ["inf"]),
        (set[float], ["inf"]),
        (Iterable[int], [1, "a"]),
        (Any, [math.nan]),
        (Any, object()),
        (Any, {1: 1, "1": 2}),
        (str, 3),
        (str, "\ud800"),
        (bytes, b"\xff"),
        (list[int] | None, [True]),
        (Box, '{"w": 2'),
        (Box, {"w": 1, "hh": 2}),
    ],
)
def test_wrong_values_are_refused(refusal, taking, annotation, given):
    error = refusal(taking(annotation), {"x": given})
    assert [e["field"][0] for e in error.errors] == ["x"]


def test_null_means_the_default_only_where_it_cannot_mean_null(call, taking):
    assert call(taking(int, 20), {"x": None}) == 20
    assert call(taking(int | None, 20), {"x": None}) is None
    assert call(taking(int, None), {"x": None}) is None


@pytest.mark.parametrize("arguments", [None, {}, "", " \n", "{}", "null"])
def test_no_arguments_can_be_said_in_many_ways(taking, arguments):
    assert taking(int, 1).bind(arguments).json == {"x": 1}


@pytest.mark.parametrize("arguments", [[1], 3, "[1]", {1: 2}])
def test_arguments_must_be_an_object(refusal, taking, arguments):
    assert "must be a JSON object" in str(refusal(taking(int, 1), arguments))


def test_every_bad_field_is_listed(refusal):
    def close(account_id: str, box: Box, pet: Dog | Cat, rate: float, dry_run: bool = False): ...

    given = {"account_id": 7, "box": {}, "pet": {"kind": "dog"}, "rate": math.nan, "dryrun": True}
    error = refusal(close, given)
    assert error.tool == "t"
    assert {e["field"]: e["message"] for e in error.errors} == {
        "account_id": "Input should be a valid string",
        "box.w": "Field required",
        "pet.bark": "Field required",
        "rate": "Input should be a finite number",
        "dryrun": "Unknown argument; did you mean 'dry_run'?",
    }


def test_a_flood_of_faults_is_cut_short(refusal, taking):
    errors = refusal(taking(list[int]), {"x": ["a"] * 500}).errors
    assert (len(errors), errors[-1]["message"]) == (101, "and more")


def raising(make):
    def validator(value):
        raise make(value)

    return Annotated[str, AfterValidator(validator)]


SECRET = "§hunter2"


@pytest.mark.parametrize(
    ("annotation", "given"),
    [
        (int, SECRET),
        (uuid.UUID, SECRET),
        (date, SECRET),
        (Decimal, SECRET),
        (Gear, SECRET),
        (Pet, {"kind": SECRET}),
        (dict[str, int], {SECRET: "a"}),
        (dict[int, int], {SECRET: 1}),
        (dict[str, Box], {SECRET: {"w": True}}),
        (raising(ValueError), SECRET),
        (raising(AssertionError), SECRET),
        (raising(KeyError), SECRET),
        (raising(lambda value: PydanticCustomError("mine", f"bad {value}")), SECRET),
        (raising(lambda value: PydanticCustomError("string_type", f"bad {value}")), SECRET),
    ],
)
def test_no_error_repeats_a_value(refusal, taking, annotation, given):
    for arguments in ({"x": given}, json.dumps({"x": given}), json.dumps({"x": given})[:-1]):
        error = refusal(taking(annotation), arguments)
        told = "".join(traceback.format_exception(error)) + repr(vars(error))
        assert "hunter2" not in told
        assert "§" not in told
        assert (error.__cause__, error.__context__) == (None, None)


def test_a_validator_speaks_to_the_model_through_tool_error(refusal, taking):
    error = refusal(taking(raising(lambda _: ToolError("end must follow start"))), {"x": ""})
    assert "end must follow start" in str(error)


def nested(levels):
    return [nested(levels - 1)] if levels else 0


@pytest.mark.parametrize("encode", [dict, json.dumps])
@pytest.mark.parametrize("character", ["a", "é", "\0"])
def test_size_is_limited_by_a_setting_that_the_error_names(refusal, taking, encode, character):
    size = len(json.dumps(character, ensure_ascii=False).encode()) - 2
    arguments = encode({"x": character * (4 * 2**20 // size)})
    assert "4 MiB (the tool's max_argument_bytes)" in str(refusal(taking(str), arguments))
    assert taking(str, max_argument_bytes=2**24).bind(arguments).json["x"][0] == character


@pytest.mark.parametrize("encode", [dict, json.dumps])
def test_depth_is_limited_by_a_setting_that_the_error_names(refusal, taking, encode):
    assert taking(Any).bind(encode({"x": nested(63)})).json == {"x": nested(63)}
    too_deep = encode({"x": nested(64)})
    assert "64 levels (the tool's max_argument_depth)" in str(refusal(taking(Any), too_deep))
    assert taking(Any, max_argument_depth=65).bind(too_deep).json == {"x": nested(64)}


def test_limits_hold_for_cycles_shared_parts_and_decoded_text(refusal, taking):
    cycle, shared = [], ["a" * 1000]
    cycle.append(cycle)
    for _ in range(50):
        shared = [shared, shared]
    assert "max_argument_depth" in str(refusal(taking(Any), {"x": cycle}))
    assert "max_argument_bytes" in str(refusal(taking(Any), {"x": shared}))
    assert "max_argument_depth" in str(refusal(taking(list), {"x": json.dumps(nested(70))}))


@pytest.mark.parametrize(
    "text",
    [
        '{"a": "b\\nc"}',
        '{"a": "b\nc"}',
        '```json\n{"a": "b\\nc"}\n```',
        json.dumps('{"a": "b\\nc"}'),
    ],
)
def test_argument_text_is_unwrapped(text):
    assert aa.ToolCall.from_json("t", text).arguments == {"a": "b\nc"}


@pytest.mark.parametrize("text", ["", "null", '{"path": "a", "text": "hal', '{"n": 12'])
def test_cut_off_text_is_never_completed(text):
    call = aa.ToolCall.from_json("t", text, cut_off=True)
    assert "cut off" in call.malformed
    assert call.arguments == {}


def test_a_complete_call_in_a_reply_that_was_cut_off_is_kept():
    assert aa.ToolCall.from_json("t", '{"n": 1}', cut_off=True).arguments == {"n": 1}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"a": hunter2}', "line 1, column 7"),
        ('{"a": 1}{"a": "hunter2"}', "not valid JSON"),
        ('"hunter2"', "JSON object"),
        ('{"a": NaN}', "finite"),
        ('{"a": 1e999}', "finite"),
        pytest.param('{"a": ' + "9" * 5000 + "}", "digits", id="digits"),
        pytest.param("[" * 100_000, "64 levels", id="deep"),
    ],
)
def test_unreadable_text_is_explained_and_not_quoted(text, words):
    malformed = aa.ToolCall.from_json("t", text).malformed
    assert words in malformed
    assert "hunter2" not in malformed
