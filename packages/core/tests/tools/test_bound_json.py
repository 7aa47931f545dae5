"""A parked call is stored as `bound.json`, so that JSON has to be the whole call."""

import enum
import json
import os
import subprocess
import sys
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import (
    AfterValidator,
    Base64Bytes,
    BaseModel,
    Field,
    HttpUrl,
    Json,
    PlainSerializer,
    RootModel,
    SecretStr,
    computed_field,
    model_validator,
)

import agent_adapter as aa
from agent_adapter.errors import ToolArgsInvalid

Cents = Annotated[int, AfterValidator(lambda x: x * 100)]
Lower = Annotated[str, AfterValidator(str.lower)]


class Colour(enum.Enum):
    RED = "red"


class Account(BaseModel):
    number: str = Field(alias="accountNumber")
    pin: SecretStr
    note: str = Field("", exclude=True)
    rate: Annotated[float, PlainSerializer(round)] = 0.5

    @computed_field
    def short(self) -> str:
        return self.number[:2]


class Price(BaseModel):
    amount: Cents


class Stamped(BaseModel):
    name: Lower
    id: uuid.UUID = Field(default_factory=uuid.uuid4)


@dataclass(frozen=True)
class Point:
    x: int
    y: int = 0


ACCOUNT = {"accountNumber": "123", "pin": "0000", "note": "n", "rate": 1.25}
MOMENT = datetime(2026, 1, 2, tzinfo=UTC)
Sorted = Annotated[list[Point], AfterValidator(lambda points: sorted(points, key=lambda p: p.x))]


@pytest.mark.parametrize(
    ("annotation", "sent", "shown", "received"),
    [
        (SecretStr, "pw", "pw", SecretStr("pw")),
        (SecretStr, SecretStr("pw"), "pw", SecretStr("pw")),
        (bytes, "é".encode(), "é", "é".encode()),
        (Base64Bytes, "/wA=", "/wA=", b"\xff\0"),
        (Base64Bytes, "aGk=", "aGk=", b"hi"),
        (set[str], ["b", "a", "b"], ["a", "b"], {"a", "b"}),
        (frozenset[int], {10, 9}, [9, 10], {9, 10}),
        (set[Point], [{"x": 2}, {"x": 1}], [{"x": 1}, {"x": 2}], {Point(1), Point(2)}),
        (Account, ACCOUNT, ACCOUNT, Account(**ACCOUNT)),
        (Account, Account(**ACCOUNT), ACCOUNT, Account(**ACCOUNT)),
        (Cents, 3, 3, 300),
        (Cents, "3", 3, 300),
        (Price, {"amount": 3.0}, {"amount": 3}, Price(amount=3)),
        (Lower, "ADMIN", "admin", "admin"),
        (
            Sorted,
            [{"x": 2, "y": 5}, {"x": 1}],
            [{"x": 2, "y": 5}, {"x": 1}],
            [Point(1), Point(2, 5)],
        ),
        (bool, "yes", True, True),
        (Decimal, "0.10", "0.10", Decimal("0.10")),
        (Decimal, 1.5, "1.5", Decimal("1.5")),
        (datetime, MOMENT, "2026-01-02T00:00:00Z", MOMENT),
        (datetime, MOMENT.timestamp(), "2026-01-02T00:00:00Z", MOMENT),
        (timedelta, timedelta(days=1), "P1D", timedelta(days=1)),
        (Colour, Colour.RED, "red", Colour.RED),
        (Path, Path("a/b"), "a/b", Path("a/b")),
        (HttpUrl, "http://EXAMPLE.com", "http://example.com/", HttpUrl("http://example.com")),
        (dict[int, float], {1: 2}, {"1": 2.0}, {1: 2.0}),
        (Json[list[int]], "[1]", "[1]", [1]),
        (RootModel[list[Lower]], ["A"], ["a"], RootModel[list[Lower]](["a"])),
        (Point, Point(1), {"x": 1, "y": 0}, Point(1)),
    ],
)
def test_stored_json_binds_to_the_same_call(taking, annotation, sent, shown, received):
    spec = taking(annotation)
    first = spec.bind({"x": sent})
    assert json.dumps(first.json) == json.dumps({"x": shown})
    again = spec.bind(json.dumps(first.json, sort_keys=True))
    assert again.json == first.json
    assert spec.invoke(first, None) == spec.invoke(again, None) == received


@pytest.mark.parametrize(
    ("annotation", "default", "shown"),
    [
        (int, 5, {"x": 5}),
        (float, 1, {"x": 1.0}),
        (int, None, {"x": None}),
        (Colour, Colour.RED, {"x": "red"}),
        (tuple[int, ...], (1,), {"x": [1]}),
        (Point, Point(1), {"x": {"x": 1, "y": 0}}),
        # Validation would change or refuse these, so they stay out.
        (Cents, 5, {}),
        (Annotated[int, Field(ge=0)], -1, {}),
        (Any, Colour.RED, {}),
        (list[SecretStr], [SecretStr("pw")], {}),
    ],
)
def test_a_default_is_filled_in_when_that_changes_nothing(taking, annotation, default, shown):
    spec = taking(annotation, default)
    first = spec.bind({})
    again = spec.bind(first.json)
    assert first.json == again.json == shown
    assert spec.invoke(first, None) == spec.invoke(again, None) == default


def test_one_unstable_argument_does_not_hide_the_others():
    def pay(amount: Cents, to: Lower, tags: tuple[str, ...] = ()):
        """Pay."""

    assert aa.build_spec(pay).bind({"amount": 2, "to": "BO"}).json == {
        "amount": 2,
        "to": "bo",
        "tags": [],
    }


def test_a_value_that_another_depends_on_is_shown_as_given():
    class Shout(BaseModel):
        text: str
        loud: bool = Field(default_factory=bool)

        @model_validator(mode="after")
        def settle(self):
            self.loud, self.text = self.text.isupper(), self.text.lower()
            return self

    spec = aa.build_spec(lambda **k: k, name="t", description="Shout.", args_model=Shout)
    stored = spec.bind({"text": "HI"}).json
    assert spec.invoke(spec.bind(stored), None) == {"text": "hi", "loud": True}


def test_an_instance_that_would_be_converted_twice_is_refused(refusal, taking):
    assert "as a dict" in str(refusal(taking(Price), {"x": Price(amount=3)}))


def test_default_factories_do_not_reach_the_json():
    def log(entry: Stamped, at: Annotated[datetime, Field(default_factory=datetime.now)]):
        """Log."""
        return at

    spec = aa.build_spec(log)
    bound = spec.bind({"entry": {"name": "A"}})
    assert bound.json == {"entry": {"name": "a"}}
    assert spec.invoke(bound, None) == spec.invoke(bound, None)


def test_unset_fields_of_a_model_stay_unset(taking):
    spec = taking(Account)
    bound = spec.bind(spec.bind({"x": {"accountNumber": "1", "pin": "2"}}).json)
    assert spec.invoke(bound, None).model_fields_set == {"number", "pin"}


def test_equal_calls_have_equal_text():
    def f(n: int, rate: float, ids: list[int]):
        """F."""

    spec = aa.build_spec(f)
    calls = [{"ids": [n], "rate": n, "n": n} for n in (4, 4.0, "4")]
    assert {json.dumps(spec.bind(c).json) for c in calls} == {'{"n": 4, "rate": 4.0, "ids": [4]}'}


def test_the_function_the_json_and_the_caller_share_nothing():
    def grow(rows: list[dict[str, Any]], seen: list[int] = [0]):  # noqa: B006
        """Grow."""
        rows[0]["a"].append(2)
        seen.append(1)
        return rows, seen

    spec, sent = aa.build_spec(grow, portable=False), {"rows": [{"a": [1]}]}
    bound = spec.bind(sent)
    for _attempt in range(2):
        assert spec.invoke(bound, None) == ([{"a": [1, 2]}], [0, 1])
    assert bound.json == {"rows": [{"a": [1]}], "seen": [0]}
    bound.json["seen"].append(5)
    assert spec.bind(sent).json == {"rows": [{"a": [1]}], "seen": [0]}


def test_json_and_schema_are_the_same_in_every_process():
    script = """
import agent_adapter as aa
def f(a: set[str], b: frozenset[str] = frozenset("uvwxyz")): "F."
spec = aa.build_spec(f)
print(spec.bind({"a": set("abcdef")}).json, spec.parameters)
"""
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": s}
        )
        for s in "12"
    }
    assert len(outputs) == 1


def scalars(
    a: int = 1,
    b: str | None = None,
    c: float = 0.5,
    d: bool = False,
    e: Literal["x", "y"] = "x",
    f: Annotated[int, Field(ge=0)] = 0,
    g: float | str = "",
):
    """Scalars."""
    return locals()


SCALARS = aa.build_spec(scalars)
VALUES = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["x", "1", "é"])


@settings(max_examples=400)
@given(st.dictionaries(st.sampled_from("abcdefgz"), VALUES, max_size=2))
def test_a_dict_and_its_text_bind_alike(arguments):
    def outcome(sent):
        try:
            bound = SCALARS.bind(sent)
        except ToolArgsInvalid:
            return None
        assert repr(SCALARS.bind(bound.json).json) == repr(bound.json)
        return repr((bound.json, SCALARS.invoke(bound, None)))

    assert outcome(arguments) == outcome(json.dumps(arguments))
