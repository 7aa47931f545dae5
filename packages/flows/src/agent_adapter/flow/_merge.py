"""How the updates of one superstep are combined into the state."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar, runtime_checkable

from pydantic import BaseModel, ValidationError

from agent_adapter.authoring import checks_types
from agent_adapter.authoring.runners import values_of
from agent_adapter.errors import FlowError

from ._growth import COLLECTIONS, Equal, Growth, add_by_key, grown, itemwise_fields

S = TypeVar("S", bound=BaseModel)


@runtime_checkable
class MergeRule(Protocol):
    """Combines a field's value with a superstep's updates, which come in a fixed order."""

    def merge(self, current: Any, updates: Sequence[Any], /) -> Any:
        """Return a field's new value.

        Args:
            current: Its value now, which must not be changed.
            updates: What the step's nodes gave for it, in order.
        """


@dataclass(frozen=True, slots=True)
class _Rule:
    name: str
    combine: Callable[[Any, Sequence[Any]], Any] = field(repr=False)

    def merge(self, current: Any, updates: Sequence[Any], /) -> Any:
        return self.combine(current, updates)


@dataclass(frozen=True, slots=True)
class _Adding:
    """A rule for items. One whose `key` is there `replaces` that item, or else is dropped."""

    name: str
    key: Callable[[Any], Any] | None = field(default=None, repr=False)
    replaces: bool = field(default=False, repr=False)

    def merge(self, current: Any, updates: Sequence[Any], /) -> Any:
        if self.key is None:
            return _items(current, updates)
        merged: list[Any] = []
        add_by_key(merged, _items(current, updates), self.key, self.replaces, {})
        return merged


def _items(current: Any, updates: Sequence[Any]) -> list[Any]:
    items = list(current or ())
    for update in updates:
        items += update if isinstance(update, list | tuple | set | frozenset) else [update]
    return items


def _extreme(pick: Callable[..., Any]) -> Callable[[Any, Sequence[Any]], Any]:
    return lambda current, updates: pick(
        (v for v in (current, *updates) if v is not None), default=None
    )


def _updated(current: Any, updates: Sequence[Any]) -> dict[Any, Any]:
    return {key: value for mapping in (current or {}, *updates) for key, value in mapping.items()}


class Merge:
    """The built-in rules. Give a state field one with `Annotated[int, Merge.sum]`."""

    replace: MergeRule = _Rule("replace", lambda current, updates: updates[-1])
    """The default: the last update wins."""
    append: MergeRule = _Adding("append")
    """Adds the items of a list, or any other value as one item."""
    union: MergeRule = _Adding("union", Equal)
    """Like `append`, without duplicates."""
    update: MergeRule = _Rule("update", _updated)
    """Sets the keys of a mapping."""
    sum: MergeRule = _Rule("sum", lambda current, updates: sum(updates, current or 0))
    max: MergeRule = _Rule("max", _extreme(max))
    min: MergeRule = _Rule("min", _extreme(min))


@checks_types
def keyed(by: str) -> MergeRule:
    """For a list of mappings or models: an item replaces any with the same `by`, or is added.

    Args:
        by: The field that tells the items apart.
    """

    def key(item: Any) -> Any:
        return item[by] if isinstance(item, Mapping) else getattr(item, by)

    return _Adding(f"keyed({by!r})", key, replaces=True)


def merge_rules(model: type[BaseModel]) -> dict[str, MergeRule]:
    """The rule of each field of `model`.

    Args:
        model: The class of a flow's state.
    """
    return {
        name: next((item for item in info.metadata if isinstance(item, MergeRule)), Merge.replace)
        for name, info in model.model_fields.items()
    }


def apply_updates(
    state: S, updates: Sequence[Mapping[str, Any]], rules: Mapping[str, MergeRule]
) -> S:
    """A validated copy of `state`, with `updates` merged into it in order.

    Args:
        state: The state before a step.
        updates: What each of the step's nodes gave.
        rules: What `merge_rules` gave.
    """
    return merge_step(state, updates, rules, {})[0]


def merge_step(
    state: S,
    updates: Sequence[Mapping[str, Any]],
    rules: Mapping[str, MergeRule],
    growth: Mapping[str, Growth],
) -> tuple[S, Mapping[str, Growth]]:
    """`apply_updates`, and how each collection last grew; `growth` is that of the step before."""
    by_field: dict[str, list[Any]] = {}
    for update in updates:
        for name, value in update.items():
            if name not in rules:
                known = list(rules)
                raise FlowError(f"{name!r} is not a field of {type(state).__name__}: {known}")
            by_field.setdefault(name, []).append(value)
    if not by_field:
        return state, growth
    values = values_of(state)
    if kept := {
        name: values[name]
        for name in itemwise_fields(type(state))
        if _only_grows(values[name], rules[name] if name in by_field else None)
    }:
        # On a fault the whole state is merged, so that the error counts items from its start.
        with suppress(FlowError, LookupError, AttributeError, TypeError):
            emptied = {name: type(value)() for name, value in kept.items()}
            merged = _merged(type(state), values | emptied, by_field, rules)
            return merged, {**growth, **_put_back(merged, kept, by_field, rules, growth)}
    return _merged(type(state), values, by_field, rules), growth


def _only_grows(value: Any, rule: MergeRule | None) -> bool:
    """Whether the items of this collection stay valid under `rule`, so need no second look."""
    if type(value) not in COLLECTIONS or not value:
        return False
    if rule is None or type(value) is dict:
        return rule in (None, Merge.update)
    return isinstance(rule, _Adding) and (type(value) in (list, tuple) or not rule.replaces)


def _put_back(
    merged: BaseModel,
    kept: Mapping[str, Any],
    by_field: Mapping[str, Any],
    rules: Mapping[str, MergeRule],
    earlier: Mapping[str, Growth],
) -> dict[str, Growth]:
    """Put the `kept` items before the new ones, which are all that `merged` has."""
    growth, values = {}, vars(merged)
    for name, value in kept.items():
        if name in by_field:
            rule = rules[name]
            key, replaces = (rule.key, rule.replaces) if isinstance(rule, _Adding) else (None, True)
            growth[name] = grown(value, values[name], key, replaces, earlier.get(name))
        values[name] = growth[name].value if name in growth else value
    return growth


def _merged(
    model: type[S],
    values: dict[str, Any],
    by_field: Mapping[str, list[Any]],
    rules: Mapping[str, MergeRule],
) -> S:
    for name, written in by_field.items():
        try:
            values[name] = rules[name].merge(values[name], written)
        except Exception as error:
            raise FlowError(
                f"the merge rule of {name!r} failed with {type(error).__name__}"
            ) from error
    merged = validated(model, values)
    # Again once validated: until then a model and a dict of its fields look different.
    if unions := [name for name in by_field if rules[name] is Merge.union]:
        unique = {name: Merge.union.merge(getattr(merged, name), ()) for name in unions}
        if any(len(unique[name]) < len(getattr(merged, name)) for name in unions):
            return validated(model, values | unique)
    return merged


def validated(model: type[S], values: Mapping[str, Any]) -> S:
    """A `model` of these fields, or a `FlowError` that names the bad ones but not their values."""
    try:
        return model.model_validate(values, by_name=True)
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, e['loc']))}: "
            + (
                "refused by a validator"
                if e["type"] in ("value_error", "assertion_error")
                else e["msg"]
            )
            for e in error.errors()
        )
        raise FlowError(f"invalid {model.__name__}: {'; '.join(faults)}") from error
