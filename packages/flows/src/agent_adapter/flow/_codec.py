"""A flow's state as JSON, whole or as the changes of one step."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from agent_adapter.authoring import pack, unpack
from agent_adapter.authoring.runners import fields_of, values_of
from agent_adapter.errors import FlowError

from ._graph import FlowGraph
from ._merge import validated

Packed = dict[str, Any]
_TAG = "$aa"  # of a packed tuple or set, or a dict whose keys are not text


class Codec:
    def __init__(
        self,
        encoder: Callable[[object], object] | None,
        decoder: Callable[[str, object], object] | None,
    ) -> None:
        self.packs_pieces = encoder is None
        """An encoder is promised each field's whole value."""
        self._encode = encoder or (lambda value: value)
        self._decode = decoder or (lambda name, value: value)

    def pack_fields(self, values: Mapping[str, Any]) -> Packed:
        return {name: pack(fields_of(self._encode(value))) for name, value in values.items()}

    def unpack_fields(self, packed: Packed) -> dict[str, Any]:
        return {name: self._decode(name, unpack(value)) for name, value in packed.items()}

    def pack_state(self, graph: FlowGraph, state: BaseModel, pieces: Mapping[str, Any]) -> Packed:
        """With `pieces` in place of those fields. Refuses what would not come back the same."""
        values = values_of(state) | dict(pieces)
        packed = self.pack_fields(values)
        if changed := [name for name in packed if packed[name] != values[name]]:
            try:
                back = values_of(validated(type(state), self.unpack_fields(packed)))
                lost = [name for name in changed if back[name] != values[name]]
            except FlowError:
                lost = changed
            if lost:
                raise FlowError(
                    f"the state's {lost} would not come back the same from a checkpoint: keep live "
                    "objects in ctx.extras, or pass seal_encoder= and seal_decoder=",
                    flow=graph.name,
                )
        return packed

    def unpack_state(self, graph: FlowGraph, packed: Packed) -> BaseModel:
        keeps_extras = graph.state_model.model_config.get("extra") == "allow"
        if gone := [name for name in packed if name not in graph.rules and not keeps_extras]:
            raise FlowError(
                f"the checkpoint holds the fields {gone}, which {graph.state_model.__name__} no "
                "longer has: put them back to resume it",
                flow=graph.name,
            )
        return validated(graph.state_model, self.unpack_fields(packed))


def changes(old: Any, new: Any) -> Any:
    """What turns `old` into `new`. Text, lists and dicts that only grew give only their growth."""
    kind = type(new)
    if kind is not type(old):
        return {"to": new}
    if kind is dict and list(old) == list(new)[: len(old)]:
        inner = {}
        for key, value in new.items():
            if key not in old:
                inner[key] = {"to": value}
            elif not _same(old[key], value):
                inner[key] = changes(old[key], value)
        return {"in": inner}
    if kind in (list, str) and old and _same(new[: len(old)], old):
        return {"add": new[len(old) :]}
    return {"to": new}


def spliced(old: Any, piece: Any, replaced: tuple[int, ...]) -> tuple[Any, Any] | None:
    """The packed collection `old` with the packed `piece` of a `Growth`, and that change.

    None if the two were packed in different forms.
    """
    if type(old) is list:
        new, at = old + piece[len(replaced) :], dict(zip(replaced, piece, strict=False))
        for place, item in at.items():
            new[place] = item
        return new, {"add": piece[len(replaced) :]} | (
            {"at": [*map(list, at.items())]} if at else {}
        )
    if old.get(_TAG) != piece.get(_TAG):
        return None
    if _TAG not in old:
        return old | piece, {"in": {key: {"to": item} for key, item in piece.items()}}
    inner = spliced(old["v"], piece["v"], replaced)
    return inner and (old | {"v": inner[0]}, {"in": {"v": inner[1]}})


def _same(old: Any, new: Any) -> bool:
    # By repr too, because 1 == 1.0 == True.
    return bool(old == new) and (old is new or type(old) is str or repr(old) == repr(new))


def changed(old: Any, change: Any) -> Any:
    """The reverse of `changes`; it may reuse `old`."""
    if "in" in change:
        old.update({key: changed(old.get(key), inner) for key, inner in change["in"].items()})
    elif "add" in change:
        old += change["add"]
        for place, item in change.get("at", ()):
            old[place] = item
    else:
        return change["to"]
    return old
