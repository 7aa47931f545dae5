"""How the updates of one superstep are combined into the state."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar, runtime_checkable

from pydantic import BaseModel, ValidationError

from agent_adapter._fields_of import values_of
from agent_adapter.errors import FlowError

S = TypeVar("S", bound=BaseModel)


@runtime_checkable
class MergeRule(Protocol):
    """Combines a field's value with a superstep's updates, which come in a fixed order."""

    def merge(self, current: Any, updates: Sequence[Any], /) -> Any:
        """The new value; `current` must not be changed."""


@dataclass(frozen=True, slots=True)
class _Rule:
    name: str
    combine: Callable[[Any, Sequence[Any]], Any] = field(repr=False)

    def merge(self, current: Any, updates: Sequence[Any], /) -> Any:
        return self.combine(current, updates)


def _items(current: Any, updates: Sequence[Any]) -> list[Any]:
    items = list(current or ())
    for update in updates:
        items += update if isinstance(update, list | tuple | set | frozenset) else [update]
    return items


def _unique(current: Any, updates: Sequence[Any]) -> list[Any]:
    items = _items(current, updates)
    try:
        return list(dict.fromkeys(items))
    except TypeError:
        return [item for index, item in enumerate(items) if item not in items[:index]]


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
    append: MergeRule = _Rule("append", _items)
    """Adds the items of a list, or any other value as one item."""
    union: MergeRule = _Rule("union", _unique)
    """Like `append`, without duplicates."""
    update: MergeRule = _Rule("update", _updated)
    """Sets the keys of a mapping."""
    sum: MergeRule = _Rule("sum", lambda current, updates: sum(updates, current or 0))
    max: MergeRule = _Rule("max", _extreme(max))
    min: MergeRule = _Rule("min", _extreme(min))


def keyed(by: str) -> MergeRule:
    """For a list of mappings or models: an item replaces any with the same `by`, or is added."""

    def combine(current: Any, updates: Sequence[Any]) -> list[Any]:
        items = _items(current, updates)
        return list(
            {i[by] if isinstance(i, Mapping) else getattr(i, by): i for i in items}.values()
        )

    return _Rule(f"keyed({by!r})", combine)


def merge_rules(model: type[BaseModel]) -> dict[str, MergeRule]:
    """The rule of each field of `model`."""
    return {
        name: next((item for item in info.metadata if isinstance(item, MergeRule)), Merge.replace)
        for name, info in model.model_fields.items()
    }


def apply_updates(
    state: S, updates: Sequence[Mapping[str, Any]], rules: Mapping[str, MergeRule]
) -> S:
    """A validated copy of `state`, with `updates` merged into it in order."""
    by_field: dict[str, list[Any]] = {}
    for update in updates:
        for name, value in update.items():
            by_field.setdefault(name, []).append(value)
    if not by_field:
        return state
    values = values_of(state)
    for name, written in by_field.items():
        if name not in rules:
            raise FlowError(f"{name!r} is not a field of {type(state).__name__}: {list(rules)}")
        try:
            values[name] = rules[name].merge(values[name], written)
        except Exception as error:
            raise FlowError(
                f"the merge rule of {name!r} failed with {type(error).__name__}"
            ) from error
    merged = validated(type(state), values)
    # Again once validated: until then a model and a dict of its fields look different.
    if unions := [name for name in by_field if rules[name] is Merge.union]:
        unique = {name: _unique(getattr(merged, name), ()) for name in unions}
        if any(len(unique[name]) < len(getattr(merged, name)) for name in unions):
            return validated(type(state), values | unique)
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
