import json
import math
from collections import OrderedDict
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict, Field, computed_field

import agent_adapter as aa
from agent_adapter._stored_values import pack, unpack


class Colour(Enum):
    RED = "red"


@dataclass(frozen=True)
class Point:
    x: int
    colour: Colour = Colour.RED


class Pair(NamedTuple):
    left: int
    right: bytes


class Order(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    order_id: str = Field(alias="id")
    placed: date
    total: Decimal

    @computed_field
    def label(self) -> str:
        return f"#{self.order_id}"


class Cat(BaseModel):
    name: str


class Dog(BaseModel):
    name: str


class Scan(BaseModel):
    page: aa.Image


def stored(value, returns=None):
    return unpack(
        json.loads(json.dumps(pack(value), allow_nan=False, ensure_ascii=False).encode()), returns
    )


keys = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.text(st.characters()),
    st.sampled_from(["$aa", "v", "tuple", "\udc80"]),
    st.binary(),
    st.dates(),
    st.times(),
    st.datetimes(),
    st.timedeltas(),
    st.decimals(allow_nan=False),
    st.uuids(),
)
values = st.recursive(
    keys | st.sets(keys) | st.frozensets(keys),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(keys, inner),
    max_leaves=8,
)


@given(values)
def test_standard_values_come_back_equal_and_of_the_same_type(value):
    restored = stored(value)
    assert (type(restored), restored) == (type(value), value)


def test_plain_json_stays_plain_and_ignores_the_annotation():
    value = {"a": [1, 2.0, "3", None, True]}
    assert pack(value) == value
    assert stored("3", int) == "3"
    assert stored({"name": "Tom"}, Cat) == {"name": "Tom"}


def test_a_dict_that_looks_packed_is_still_a_dict():
    assert stored(pack((1, 2))) == {"$aa": "tuple", "v": [1, 2]}


def test_awkward_values_survive():
    assert math.isnan(stored(math.nan))
    assert stored(10**5000) == 10**5000
    when = datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Oslo"))
    assert (stored(when).tzinfo, stored(when).isoformat()) == (when.tzinfo, when.isoformat())


@pytest.mark.parametrize(
    ("value", "returns"),
    [
        (Order(id="7", placed=date(2026, 1, 2), total=Decimal("1.10")), Order),
        ([Cat(name="a"), Dog(name="b")][1:], list[Dog] | None),
        ({Colour.RED: {Point(2)}}, dict[Colour, set[Point]]),
        (Colour.RED, Colour),
        (Pair(1, b"\xff"), Pair),
        (Path("a/b"), Path),
        (OrderedDict(a=(1,)), OrderedDict[str, tuple[int]]),
        (Scan(page=aa.Image(b"\x89", "image/png")), Scan),
    ],
)
def test_objects_come_back_through_the_annotation(value, returns):
    restored = stored(value, returns)
    assert (type(restored), restored) == (type(value), value)


@pytest.mark.parametrize("returns", [None, int, Cat, Cat | Dog, "NotDefined", object()])
def test_without_a_fitting_annotation_an_object_is_plain_data(returns):
    assert stored(Dog(name="Rex"), returns) == {"name": "Rex"}


def test_packing_never_raises():
    loop, deep = [], []
    loop.append(loop)
    for _ in range(5000):
        deep = [deep]
    assert stored(loop) == ["[circular reference]"]
    assert "nested too deeply" in str(stored(deep))
    assert stored({"$aa": object()}) == {"$aa": "[object object]"}
    assert stored({Point(1): 2}) == {'{"x": 1, "colour": "red"}': 2}
    assert stored({Point(1)}) == [{"x": 1, "colour": "red"}]


@pytest.mark.parametrize("data", [{"$aa": "future", "v": []}, {"$aa": "date", "v": 3}, {"$aa": 1}])
def test_damaged_data_is_an_error_and_not_a_wrong_value(data):
    with pytest.raises(ValueError, match="damaged"):
        unpack(data)


@pytest.mark.parametrize(
    ("value", "tag", "data"),
    [
        ((1,), "tuple", [1]),
        ({2, 1}, "set", [1, 2]),
        (frozenset([1]), "frozenset", [1]),
        ({1: "a"}, "dict", [[1, "a"]]),
        (b"\xff", "bytes", "/w=="),
        (bytearray(b"a"), "bytearray", "YQ=="),
        ("\udc80", "str", "7bKA"),
        (2**64, "int", "0x10000000000000000"),
        (-math.inf, "float", "-inf"),
        (date(2026, 1, 2), "date", "2026-01-02"),
        (time(3, 4), "time", "03:04:00"),
        (datetime(2026, 1, 2, tzinfo=UTC), "datetime", ["2026-01-02T00:00:00+00:00"]),
        (timedelta(1, 2, 3), "timedelta", [1, 2, 3]),
        (Decimal("1.10"), "decimal", "1.10"),
        (UUID(int=1), "uuid", "00000000-0000-0000-0000-000000000001"),
        (aa.Image(b"a", "image/png"), "image", ["YQ==", "image/png", ""]),
        (aa.File(b"a", "text/csv", "a.csv"), "file", ["YQ==", "text/csv", "a.csv"]),
    ],
)
def test_the_stored_form_of_each_type_is_fixed(value, tag, data):
    assert pack(value) == {"$aa": tag, "v": data}
    assert unpack({"$aa": tag, "v": data}) == value


def test_the_stored_form_of_an_object_is_fixed():
    assert pack(Cat(name="Tom")) == {"$aa": "object", "v": {"name": "Tom"}, "type": "Cat"}
