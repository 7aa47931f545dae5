"""A flow's merge rules as LangGraph channels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, get_origin

from langgraph.channels import LastValue
from langgraph.types import Overwrite

from agent_adapter.errors import ConfigError
from agent_adapter.flow import Merge, MergeRule


class _Merging(LastValue[Any]):
    rule: ClassVar[MergeRule]

    def __init__(self, typ: Any, key: str = "") -> None:
        super().__init__(typ, key)
        kind = get_origin(typ) or typ
        is_total = self.rule is Merge.sum and kind in (int, float)
        if is_total or kind in (list, dict, set, tuple):
            self.value = kind()

    def __eq__(self, other: object) -> bool:
        # By repr, because each reading of an annotation makes its `keyed(...)` anew.
        return isinstance(other, _Merging) and repr(other.rule) == repr(self.rule)

    def update(self, values: Sequence[Any]) -> bool:
        if not values:
            return False
        if overwrites := [value for value in values if isinstance(value, Overwrite)]:
            return super().update([overwrite.value for overwrite in overwrites])
        self.value = self.rule.merge(self.value if self.is_available() else None, values)
        return True


def reducer(rule: MergeRule) -> Any:
    """For `Annotated[T, reducer(rule)]` in a graph's state: merges each step's writes by `rule`.

    A collection starts empty and a sum at zero; other rules first get None as the current value.

    Args:
        rule: A rule such as `Merge.sum`.

    Raises:
        ConfigError: It is not a merge rule.
    """
    if not isinstance(rule, MergeRule):
        raise ConfigError(f"reducer takes a rule such as Merge.sum, got {type(rule).__name__}")
    # A class, since LangGraph then tells it the field's type.
    return type("Merging", (_Merging,), {"rule": rule})
