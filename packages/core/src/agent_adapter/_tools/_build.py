"""Tools from Python functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from agent_adapter.errors import SchemaNotPortable, ToolDefinitionError

from ._callables import Source
from ._docstrings import parse_docstring
from ._options import POLICY, function_problems, identity_problems, option_problems, unknown_options
from ._signature import Signature
from ._spec import ToolSpec

if TYPE_CHECKING:
    from pydantic import BaseModel

    from ._keywords import BuildOptions

_OPTIONS = (
    *POLICY,
    *("name", "description", "fixed", "hide", "rename", "result", "args_model"),
    *("context_param", "returns"),
)


def build_spec(
    func: Callable[..., Any],
    *,
    name: str | None = None,
    description: str | None = None,
    fixed: Mapping[str, Any] | None = None,
    hide: Iterable[str] | str = (),
    rename: Mapping[str, str] | None = None,
    result: Callable[[Any], Any] | None = None,
    args_model: type[BaseModel] | None = None,
    **policy: Unpack[BuildOptions],
) -> ToolSpec:
    """Make a tool from a function, without registering it.

    Args:
        func: A function, bound method, partial or callable object; sync or async.
        name: Replaces the function's name.
        description: Replaces the docstring's text.
        fixed: Values for parameters that the model never sees.
        hide: Parameters that the model never sees, and that keep their defaults.
        rename: A parameter's name -> the name that the model sees.
        result: Turns the function's value into the tool's.
        args_model: Replaces the signature; its fields are passed as keywords.
        **policy: Other fields of `ToolSpec`, such as `confirm` or `timeout`.

    Raises:
        ToolDefinitionError: With every fault of the definition in `problems`.
        SchemaNotPortable: The schema is not portable, and `portable=False` was not given.

    Examples:
        >>> import agent_adapter as aa
        >>> def search(query: str, api_key: str) -> list[str]:
        ...     "Search the catalogue."
        >>> spec = aa.build_spec(search, fixed={"api_key": "secret"})
        >>> list(spec.parameters["properties"])
        ['query']
    """
    if not callable(func):
        hint = "; a name goes in name=" if isinstance(func, str) else ""
        problem = f"expected a function, got {type(func).__name__}{hint}"
        raise ToolDefinitionError("cannot define a tool", problems=[problem])
    source = Source(func)
    docstring = parse_docstring(source.docstring)
    name = source.name if name is None else name
    if description is None:
        # A docstring of nothing but its parameters still says something.
        listed = (f"{key}: {text}" for key, text in docstring.parameters.items())
        description = docstring.description or "\n".join(listed)
    fixed, rename = fixed or {}, rename or {}
    hide = [hide] if isinstance(hide, str) else list(hide) if isinstance(hide, Iterable) else hide
    unusable = list(option_problems({"fixed": fixed, "rename": rename, "hide": hide}))
    problems = [
        *identity_problems(name, description),
        *function_problems(func),
        *unknown_options(policy, _OPTIONS),
        *option_problems({**policy, "result": result}),
        *unusable,
    ]
    if unusable:
        raise ToolDefinitionError(f"cannot define tool {name!r}", problems=problems)
    signature = Signature(source, fixed, hide, rename, policy.pop("context_param", None))
    problems += signature.problems
    arguments: Any = signature.scalars(name, docstring.parameters) if args_model is None else None
    llm_to_python, is_portable = {}, True
    if arguments is None:
        from ._signature_model import SignatureModel, is_trivially_portable

        maker, arguments = SignatureModel(signature), args_model
        if args_model is None:
            arguments = maker.build(name, docstring.parameters)
        else:
            maker.adopt(args_model)
        problems, llm_to_python = problems + maker.problems, maker.llm_to_python
        is_portable = not (problems or llm_to_python) and is_trivially_portable(arguments)
    if problems:
        raise ToolDefinitionError(f"cannot define tool {name!r}", problems=problems)
    returns = (source if result is None else Source(result)).returns()
    options: dict[str, Any] = {"returns": returns, **policy}
    spec = ToolSpec(
        name,
        description,
        arguments,
        func,
        context_param=signature.context_param,
        fixed={**fixed, **signature.injected},
        llm_to_python=llm_to_python,
        result=result,
        **options,
    )
    if spec.portable and not is_portable:
        from agent_adapter.schema._portability import portability_problems

        if problems := portability_problems(spec.parameters):
            raise not_portable(name, problems)
    return spec


def not_portable(name: str, problems: list[str]) -> SchemaNotPortable:
    """The error for a tool that has to be portable and is not."""
    message = f"tool {name!r} needs a portable schema, or portable=False to be sent non-strict"
    return SchemaNotPortable(message, problems=problems)
