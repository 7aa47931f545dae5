"""The evaluator beside a plain one, which walks Python's own tree and knows None as undecided."""

import ast
import operator
from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_adapter.policy import Condition, ConditionError

SIGNS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Lt: operator.lt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.In: lambda part, whole: part in whole,
}
FOLDS = {"sum": sum, "len": len, "max": lambda items: max(items, default=None)}


def junction(answers, decisive):
    answers = list(answers)
    return decisive if decisive in answers else None if None in answers else not decisive


def reference(node, names):
    def of(part):
        return reference(part, names)

    match node:
        case ast.Constant(value):
            return Fraction(str(value))
        case ast.Name(id):
            return names.get(id)
        case ast.Attribute(owner, name):
            return of(owner).get(name)
        case ast.BoolOp(op, values):
            return junction(map(of, values), isinstance(op, ast.Or))
        case ast.UnaryOp(op, operand):
            value = of(operand)
            return None if value is None else not value if isinstance(op, ast.Not) else -value
        case ast.IfExp(test, then, otherwise):
            return None if of(test) is None else of(then if of(test) else otherwise)
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            sides = of(left), of(right)
            return None if None in sides else SIGNS[type(op)](*sides)
        case ast.Call(ast.Name(fold), [ast.GeneratorExp(element, [clause])]):
            items = []
            for item in of(clause.iter):
                inner = names | {clause.target.id: item}
                if (kept := reference(clause.ifs[0], inner)) is not False:
                    value = 1 if fold == "len" else reference(element, inner)
                    items.append(value if kept else None)
            if fold in ("any", "all"):
                return junction(items, fold == "any")
            return None if None in items else FOLDS[fold](items)
    raise AssertionError(ast.dump(node))


def formed(form, *parts):
    return st.tuples(*parts).map(lambda filled: form.format(*filled))


def number(depth, leaves):
    leaf = st.sampled_from([*leaves, "0", "1", "3", "0.1", "0.2", "0.3"])
    if not depth:
        return leaf
    inner, within = number(depth - 1, leaves), [*leaves, "c.n", "c.n"]
    return (
        leaf
        | formed("({} {} {})", inner, st.sampled_from("+-*"), inner)
        | formed("-({})", inner)
        | formed("({} if {} else {})", inner, question(depth - 1, leaves), inner)
        | over_items(st.sampled_from([*FOLDS]), number(depth - 1, within), depth, within)
    )


def question(depth, leaves):
    sign, side = st.sampled_from(["<", ">=", "==", "!="]), number(depth, leaves)
    leaf = formed("{} {} {}", side, sign, side) | formed("{} in some", side)
    if not depth:
        return leaf
    inner, within = question(depth - 1, leaves), [*leaves, "c.n", "c.n"]
    return (
        leaf
        | formed("({} {} {})", inner, st.sampled_from(["and", "or"]), inner)
        | formed("(not {})", inner)
        | over_items(st.sampled_from(["any", "all"]), question(depth - 1, within), depth, within)
    )


def over_items(fold, element, depth, leaves):
    return formed("{}({} for c in items if {})", fold, element, question(depth - 1, leaves))


amounts = st.sampled_from([-1, 0, 1, 2, 0.1, 0.3, 2.5])
calls = st.fixed_dictionaries(
    {
        "some": st.lists(amounts, min_size=1, max_size=3),
        "items": st.lists(st.fixed_dictionaries({}, optional={"n": amounts}), max_size=3),
    },
    optional={"a": amounts, "b": amounts},
)


def exact(value):
    if isinstance(value, dict):
        return {name: exact(part) for name, part in value.items()}
    return list(map(exact, value)) if isinstance(value, list) else Fraction(str(value))


@settings(max_examples=1000, deadline=None, derandomize=True)
@given(question(2, ["a", "b"]), calls)
def test_a_condition_is_true_false_or_undecided_as_the_reference_has_it(text, arguments):
    condition, answer = Condition(text), None
    with suppress(ConditionError):
        answer = condition.evaluate(arguments)
    assert answer == reference(ast.parse(text, mode="eval").body, exact(arguments))


def test_a_condition_that_takes_too_many_steps_is_undecided():
    condition = Condition("any(x + y + z < 0 for x in a for y in a for z in a) or len(a) < 0")
    assert condition.evaluate({"a": [1] * 10}) is False
    with pytest.raises(ConditionError, match="steps"):
        condition.evaluate({"a": [1] * 100_000})
