"""Finding the name, docstring and annotations behind any kind of callable."""

from __future__ import annotations

import collections.abc
import contextlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from types import FrameType, NoneType, SimpleNamespace
from typing import Any, get_args, get_origin, get_type_hints

_AWAITABLES = (collections.abc.Awaitable, collections.abc.Coroutine)
UNREADABLE = inspect.Parameter("arguments", inspect.Parameter.VAR_KEYWORD)


class Source:
    """A callable, seen through its partials, decorators and `__call__`."""

    def __init__(self, func: Callable[..., Any]) -> None:
        self.func = func
        self._layers = list(_layers(func))
        self._innermost = self._layers[-1]

    @property
    def name(self) -> str:
        """The function's name, or an object's class in snake case."""
        named = next(layer for layer in self._layers if not _is_bare_partial(layer))
        name = getattr(named, "__name__", None)
        return name or re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(named).__name__).lower()

    @property
    def docstring(self) -> str | None:
        """The outermost docstring; an object's `__call__` comes before its class."""
        layers = [layer for layer in self._layers if not _is_bare_partial(layer)]
        if not hasattr(layers[0], "__name__"):
            layers.reverse()
        for layer in layers:
            is_constructor = getattr(layer, "__name__", "") in ("__init__", "__call__")
            if text := layer.__doc__ or (None if is_constructor else inspect.getdoc(layer)):
                return str(text)
        return None

    @property
    def bound_keywords(self) -> set[str]:
        """The keywords that a partial has already supplied."""
        return {k for layer in self._layers if isinstance(layer, partial) for k in layer.keywords}

    @property
    def is_defined_in_class(self) -> bool:
        """Whether the function was written in a class body."""
        owner = getattr(self._innermost, "__qualname__", "").rpartition(".")[0]
        return bool(owner) and not owner.endswith("<locals>")

    @cached_property
    def local_names(self) -> dict[str, Any]:
        """The names of the enclosing scopes, as far as they can still be reached."""
        func = self._innermost
        names = {param.__name__: param for param in getattr(func, "__type_params__", ())}
        for layer in self._layers:
            if inspect.ismethod(layer):
                owner = layer.__self__ if inspect.isclass(layer.__self__) else type(layer.__self__)
                for cls in reversed(owner.__mro__):
                    names |= {k: v for k, v in vars(cls).items() if inspect.isclass(v)}
                    names[cls.__name__] = cls
        if not inspect.isfunction(func):
            return names
        for name, cell in zip(func.__code__.co_freevars, func.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # not assigned yet
                names[name] = cell.cell_contents
        frame: FrameType | None = inspect.currentframe()
        while frame is not None:
            encloses = func.__qualname__.startswith(f"{frame.f_code.co_qualname}.")
            if encloses and frame.f_globals is func.__globals__:
                names = {**frame.f_locals, **names}
            frame = frame.f_back
        return names

    def resolve(self, annotation: Any) -> Any:
        """`annotation` with its strings evaluated where the function was written."""
        if type(annotation) is type:
            return annotation
        module = sys.modules.get(getattr(self._innermost, "__module__", ""))
        names = getattr(self._innermost, "__globals__", vars(module) if module else {})
        holder = SimpleNamespace(__annotations__={"it": annotation})
        return get_type_hints(holder, names, self.local_names, include_extras=True)["it"]

    def returns(self) -> Any:
        """The annotation of the awaited result; None if there is none, or it cannot be resolved."""
        if inspect.isclass(self.func):
            return self.func
        try:
            annotation = self.resolve(inspect.signature(self.func).return_annotation)
        except Exception:
            return None
        if get_origin(annotation) in _AWAITABLES and get_args(annotation):
            annotation = get_args(annotation)[-1]
        return None if annotation in (inspect.Signature.empty, NoneType) else annotation


def parameters_of(func: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The parameters by name; one that takes anything if the signature cannot be read."""
    try:
        return dict(inspect.signature(func).parameters)
    except (TypeError, ValueError):
        return {"arguments": UNREADABLE}


def _is_bare_partial(layer: Any) -> bool:
    return isinstance(layer, partial) and not hasattr(layer, "__name__")


def _layers(func: Any) -> Iterator[Any]:
    seen: list[Any] = []
    while func is not None and not any(func is layer for layer in seen):
        seen.append(func)
        yield func
        if isinstance(func, partial):
            func = func.func
        elif inspect.ismethod(func):
            func = func.__func__
        elif hasattr(func, "__wrapped__"):
            func = func.__wrapped__
        elif inspect.isclass(func):
            func = func.__init__ if inspect.isfunction(func.__init__) else None
        else:
            func = func.__call__ if inspect.isfunction(type(func).__call__) else None
