import inspect

import pytest

import agent_adapter as aa
from agent_adapter.errors import ToolArgsInvalid


@pytest.fixture
def call():
    """Run a spec or a function as a tool, through an executor."""

    def call(tool, arguments=None, ctx=None, **options):
        spec = tool if isinstance(tool, aa.ToolSpec) else _spec(tool, options)
        return aa.Executor(aa.Registry([spec])).run_sync(spec.name, arguments, ctx)

    return call


@pytest.fixture
def refusal():
    """The error that a spec or a function gives for these arguments."""

    def refusal(tool, arguments, **options):
        spec = tool if isinstance(tool, aa.ToolSpec) else _spec(tool, options)
        with pytest.raises(ToolArgsInvalid) as caught:
            spec.bind(arguments)
        return caught.value

    return refusal


@pytest.fixture
def taking():
    """The spec of a tool that returns its one argument, `x`."""

    def taking(annotation, default=inspect.Parameter.empty, **options):
        def echo(x=default):
            return x

        echo.__annotations__["x"] = annotation
        return _spec(echo, {"portable": False, **options})

    return taking


def _spec(func, options):
    return aa.build_spec(func, **{"name": "t", "description": "A tool.", **options})
