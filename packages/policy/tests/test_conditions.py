import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_adapter.policy import Condition, ConditionError

CALL = {
    "amount": 150,
    "price": "12.50",
    "city": "Oslo",
    "rush": False,
    "note": None,
    "order": {"items": ["a", "b"], "ship-to": "NO"},
}


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("amount > 100 and city == 'Oslo'", True),
        ('100 <= amount < 150 or city != "Oslo"', False),
        ("price > 12.49 and price == 12.5 and amount < 1_000", True),
        ("not rush and note == null and city != null", True),
        ("order.items[-1] == 'b' and order['ship-to'] not in ('SE', 'DK')", True),
        ("'a' in order.items and 'sl' in city and 'items' in order", True),
        ("note is None and city is not null and order.items and not []", True),
        ("missing > 1 or amount > 1", True),
        ("missing > 1 and rush", False),
    ],
)
def test_conditions_are_decided(text, holds):
    assert Condition(text).evaluate(CALL) is holds


@pytest.mark.parametrize(
    "text",
    [
        *("missing > 1", "not missing", "order.items[2] == 'c'", "city.__class__ == 1"),
        *("city > 5", "city == 5", "rush == 0", "note > 1", "note", "amount", "city in [1]"),
        "missing > 1 and amount > 1",
    ],
)
def test_a_missing_or_mismatched_value_is_undecided_and_not_echoed(text):
    with pytest.raises(ConditionError) as undecided:
        Condition(text).evaluate(CALL)
    assert "Oslo" not in str(undecided.value)


def test_not_a_number_is_undecided():
    with pytest.raises(ConditionError):
        Condition("amount > 1").evaluate({"amount": float("nan")})


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("amount = 5", "column 8.*write '=='"),
        ("a is 1", "write '=='"),
        ("a > 1 && b", "write 'and'"),
        ("city == 'Oslo", "not closed"),
        ("__import__('os').system('x')", "column 24.*no methods"),
        ("amount > 1,000", "column 11"),
        ("amount ** 2 > 2", "found '\\*'"),
        ("len(a, b) > 1", "does not fit len"),
        ("len(calls(tool)) > 1", "needs quoted values"),
        ("len(calls('a', per='usr')) > 1", "did you mean 'user'"),
        ("len(calls('a', within='a day')) > 1", "no duration"),
        ("a" + " + 1" * 200 + " > 2", "split the rule"),
        ("a == '" + "x" * 10_000 + "'", "10000 characters"),
        ("'yes'", "a comparison"),
        ("", "the end"),
        ("(" * 40 + "a" + ")" * 40, "nested"),
    ],
)
def test_anything_else_is_refused_with_its_column(text, says):
    with pytest.raises(ConditionError, match=says):
        Condition(text)


def joined(*parts):
    return st.tuples(*parts).map(" ".join)


number = st.sampled_from(["a", "b"]) | st.integers(-3, 3).map(str) | st.just("0.5")
word = st.just("s") | st.sampled_from(["", "x", "it's", 'a"\\b', "x\ny"]).map(repr)
order = st.sampled_from(["==", "!=", "<", "<=", ">", ">="])
within = st.sampled_from(["in", "not in"])
expressions = st.recursive(
    st.just("flag")
    | joined(number, order, number)
    | joined(number, order, number, order, number)
    | joined(word, order | within, word)
    | joined(number, within, st.lists(st.integers(-3, 3), max_size=3).map(str)),
    lambda inner: (
        joined(inner, st.sampled_from(["and", "or"]), inner)
        | inner.map("not {}".format)
        | inner.map("({})".format)
    ),
)
small = st.integers(-3, 3)


@given(expressions, small, small, st.sampled_from(["", "x", "it's"]), st.booleans())
def test_a_well_typed_condition_means_what_it_does_in_python(text, a, b, s, flag):
    arguments = {"a": a, "b": b, "s": s, "flag": flag}
    assert Condition(text).evaluate(arguments) is eval(text, {}, arguments)


pieces = st.sampled_from([*"()[].,'\"\\<=-1e ", "a", "not ", " in ", " or ", "null", "1e999"])
values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("a"), inner),
)


@given(st.lists(pieces).map("".join) | st.text() | expressions, values)
def test_any_text_and_value_give_a_bool_or_a_condition_error(text, value):
    try:
        answer = Condition(text).evaluate(dict.fromkeys(["a", "b", "s", "flag"], value))
    except ConditionError:
        return
    assert isinstance(answer, bool)
