"""Tools by name."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload
from weakref import WeakKeyDictionary

from agent_adapter._argument_types import checks_types
from agent_adapter.errors import DuplicateTool, ToolDefinitionError, ToolNotFound
from agent_adapter.schema._names import safe_name, shorten, suggestion

from ._spec import ToolSpec

if TYPE_CHECKING:
    from ._keywords import ToolOptions

F = TypeVar("F", bound=Callable[..., Any])

_MAX_NAMES_SHOWN = 50
# One lock for all, because a registry that held its own could not be copied.
_changing = threading.RLock()
# A decorator returns the bare function, which must not shed its `confirm` when it is passed on.
_declared: WeakKeyDictionary[Callable[..., Any], ToolOptions] = WeakKeyDictionary()


@checks_types
class Registry:
    """The tools that an executor runs and an integration exports, in the order they were added.

    An empty registry is falsy, like any empty collection.

    Args:
        specs: The tools to start with.

    Examples:
        >>> import agent_adapter as aa
        >>> tools = aa.Registry()
        >>> @tools.tool
        ... def add(a: int, b: int) -> int:
        ...     "Add two numbers."
        ...     return a + b
        >>> tools.names
        ['add']
    """

    def __init__(self, specs: Iterable[ToolSpec] = ()) -> None:
        self._specs: dict[str, ToolSpec] = {}
        self._by_any_name: dict[str, ToolSpec] = {}
        self.add_many(specs)

    @overload
    def tool(self, func: F, /, **options: Unpack[ToolOptions]) -> F: ...
    @overload
    def tool(self, func: None = None, /, **options: Unpack[ToolOptions]) -> Callable[[F], F]: ...
    def tool(
        self, func: F | None = None, /, **options: Unpack[ToolOptions]
    ) -> F | Callable[[F], F]:
        """Register a function as a tool, and return it unchanged. Use it as a decorator.

        Args:
            func: The function, sync or async. Leave it out to pass options to the decorator.
            **options: How the tool is shown and run, such as `confirm`, `effects` or `timeout`.

        Raises:
            ToolDefinitionError: With every fault of the definition in `problems`.
            DuplicateTool: The registry has a tool of that name.
        """

        def register(func: F) -> F:
            self.wrap(func, **options)
            return func

        return register if func is None else register(func)

    def wrap(self, func: Callable[..., Any], **options: Unpack[ToolOptions]) -> ToolSpec:
        """Register a callable that you cannot decorate, and return its tool.

        Args:
            func: A function, bound method, partial or callable object.
            **options: How the tool is shown and run, such as `confirm`, `effects` or `timeout`.

        Raises:
            ToolDefinitionError: With every fault of the definition in `problems`.
            DuplicateTool: The registry has a tool of that name.
        """
        spec = self.add(_built(func, options))
        with suppress(TypeError):  # it cannot be hashed, or weakly referred to
            if spec.confirm or func not in _declared:
                _declared[func] = options
        return spec

    def add(self, spec: ToolSpec) -> ToolSpec:
        """Register a tool, and return it.

        Args:
            spec: From `build_spec` or `spec_from_schema`.

        Raises:
            DuplicateTool: The registry has a tool of that name.
        """
        return self.add_many([spec])[0]

    def add_many(self, specs: Iterable[ToolSpec]) -> list[ToolSpec]:
        """Register all of these tools, or none of them.

        Args:
            specs: From `build_spec` or `spec_from_schema`.

        Raises:
            DuplicateTool: A name is taken, or comes twice.
            ToolDefinitionError: One of them is not a `ToolSpec`.
        """
        specs = list(specs)
        with _changing:
            added: dict[str, ToolSpec] = {}
            taken = []
            for spec in specs:
                if not isinstance(spec, ToolSpec):
                    raise ToolDefinitionError(
                        f"expected a ToolSpec, got {type(spec).__name__}; use wrap() for a function"
                    )
                if spec.name in self._specs or spec.name in added:
                    taken.append(f"tool {spec.name!r} is already registered")
                added[spec.name] = spec
            if taken:
                message = "choose another name=, remove() the old tool or use a separate Registry"
                raise DuplicateTool(f"a name is taken ({message})", problems=taken)
            self._specs.update(added)
            self._by_any_name.update({name: spec for spec in specs for name in _names_of(spec)})
        return specs

    def get(self, name: str) -> ToolSpec:
        """Return the tool of this name.

        Args:
            name: Its name, or the name that an imported tool had before it was made safe.

        Raises:
            ToolNotFound: There is no such tool.
        """
        spec = self._by_any_name.get(name)
        if spec is not None:
            return spec
        known, shown = self.names, shorten(str(name))
        more = f" and {len(known) - _MAX_NAMES_SHOWN} more" if known[_MAX_NAMES_SHOWN:] else ""
        listed = f"{known[:_MAX_NAMES_SHOWN]}{more}{suggestion(shown, known)}"
        raise ToolNotFound(f"no tool named {shown!r}; known: {listed}", tool=shown)

    def remove(self, name: str) -> ToolSpec:
        """Unregister a tool and return it.

        Args:
            name: The tool's name.

        Raises:
            ToolNotFound: There is no such tool.
        """
        with _changing:
            spec = self._specs.pop(self.get(name).name)
            for each in _names_of(spec):
                del self._by_any_name[each]
        return spec

    def spec_of(self, func: Callable[..., Any]) -> ToolSpec | None:
        """The first tool that was registered with this function, if any.

        Args:
            func: The function that was decorated or wrapped.
        """
        # Not identity: each access to a method makes a new, equal object.
        return next((spec for spec in self if spec.func == func), None)

    @property
    def names(self) -> list[str]:
        """The tools' names."""
        return list(self._specs)

    @checks_types
    def subset(
        self,
        names: Iterable[str] | str | None = None,
        tags: Iterable[str] | str | None = None,
        kinds: Iterable[str] | str | None = None,
    ) -> Registry:
        """Return a new registry of the tools that pass every filter given.

        Args:
            names: Keeps the tools of these names.
            tags: Keeps the tools that have any of these tags.
            kinds: Keeps the tools of these kinds.

        Raises:
            ToolNotFound: One of the names is unknown.
        """
        specs = list(self)
        if names is not None:
            chosen = {self.get(name).name for name in _as_set(names)}
            specs = [spec for spec in specs if spec.name in chosen]
        if tags is not None:
            chosen = _as_set(tags)
            specs = [spec for spec in specs if spec.tags & chosen]
        if kinds is not None:
            chosen = _as_set(kinds)
            specs = [spec for spec in specs if spec.kind in chosen]
        return Registry(specs)

    def for_target(self, name: str) -> list[ToolSpec]:
        """The tools that the integration `name` may export.

        Args:
            name: The integration's name, which is looked up in each tool's `targets`.
        """
        return [spec for spec in self if spec.targets is None or name in spec.targets]

    def __len__(self) -> int:
        return len(self._specs)

    def __contains__(self, name: object) -> bool:
        if isinstance(name, ToolSpec):
            return self._specs.get(name.name) == name
        return name in self._by_any_name

    def __iter__(self) -> Iterator[ToolSpec]:
        return iter(list(self._specs.values()))

    def __repr__(self) -> str:
        return f"Registry({self.names})"


def declared_spec(func: Callable[..., Any]) -> ToolSpec:
    """Make a tool of a function, with the options that it was registered with.

    Args:
        func: The function. If it is in several registries, options that need approval win.
    """
    options: ToolOptions = {}
    with suppress(TypeError):
        options = _declared.get(func, {})
    return _built(func, options)


def _built(func: Callable[..., Any], options: ToolOptions) -> ToolSpec:
    from ._build import build_spec  # a coding agent's hook has no functions to read

    return build_spec(func, **options)


def _names_of(spec: ToolSpec) -> set[str]:
    # A tool that was renamed since gives up its original name, which another may now own.
    if spec.original_name and safe_name(spec.original_name) == spec.name:
        return {spec.name, spec.original_name}
    return {spec.name}


def _as_set(values: Iterable[str] | str) -> set[str]:
    return {values} if isinstance(values, str) else set(values)


default_registry = Registry()


@overload
def tool(func: F, /, *, registry: Registry | None = None, **options: Unpack[ToolOptions]) -> F: ...
@overload
def tool(
    func: None = None, /, *, registry: Registry | None = None, **options: Unpack[ToolOptions]
) -> Callable[[F], F]: ...
@checks_types
def tool(
    func: F | None = None, /, *, registry: Registry | None = None, **options: Unpack[ToolOptions]
) -> F | Callable[[F], F]:
    """Register a function as a tool, and return it unchanged. Use it as a decorator.

    The model sees the function's name, its docstring and its typed parameters.

    Args:
        func: The function, sync or async. Leave it out to pass options to the decorator.
        registry: Gets the tool; by default, `default_registry`.
        **options: How the tool is shown and run, such as `confirm`, `effects` or `timeout`.

    Raises:
        ToolDefinitionError: With every fault of the definition in `problems`.
        DuplicateTool: The registry has a tool of that name.

    Examples:
        >>> import agent_adapter as aa
        >>> @aa.tool(effects="read", timeout=5)
        ... def order_status(order: int) -> str:
        ...     "Look an order up."
        ...     return f"order {order} has shipped"
        >>> aa.call("order_status", order="7")
        'order 7 has shipped'
    """
    return (default_registry if registry is None else registry).tool(func, **options)


@checks_types
def wrap(
    func: Callable[..., Any], *, registry: Registry | None = None, **options: Unpack[ToolOptions]
) -> ToolSpec:
    """Register a callable that you cannot decorate, and return its tool.

    Args:
        func: A function, bound method, partial or callable object.
        registry: Gets the tool; by default, `default_registry`.
        **options: How the tool is shown and run, such as `confirm`, `effects` or `timeout`.

    Raises:
        ToolDefinitionError: With every fault of the definition in `problems`.
        DuplicateTool: The registry has a tool of that name.
    """
    return (default_registry if registry is None else registry).wrap(func, **options)
