from typing import Annotated

import pytest
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolArg, InjectedToolCallId, Tool, ToolException, tool

from agent_adapter import Executor, Image, Registry, ToolCall
from agent_adapter.errors import ToolDefinitionError
from agent_adapter.integrations.langchain import import_langchain


@tool
def add(a: int, b: int = 1) -> dict:
    """Add."""
    return {"sum": a + b}


def call(imported, arguments, **policy):
    registry = Registry()
    [spec] = import_langchain(registry, [imported], prefix="lc_", **policy)
    assert spec.name == f"lc_{imported.name}"
    return Executor(registry).run_call_sync(ToolCall(name=spec.name, arguments=arguments, id="c1"))


def test_an_imported_tool_gives_its_value_under_our_rules():
    assert call(add, {"a": 2}).value == {"sum": 3}
    assert "did you mean 'a'" in call(add, {"aa": 2}).text
    assert call(add, {"a": 2}, confirm=True).status == "denied"


def test_a_single_input_tool_is_imported():
    assert call(Tool("shout", str.upper, "Shout."), {"__arg1": "hi"}).value == "HI"


def test_the_call_id_is_injected_and_an_image_comes_back():
    @tool
    async def draw(call_id: Annotated[str, InjectedToolCallId]) -> list:
        """Draw."""
        image = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
        return [{"type": "text", "text": call_id}, image]

    assert call(draw, {}).value == ["c1", Image(b"\0\0\0", "image/png")]


@pytest.mark.parametrize("way", ["raised", "handled", "returned"])
def test_only_an_error_that_is_meant_for_the_model_reaches_it(way):
    @tool
    def fail() -> object:
        """Fail."""
        if way == "returned":
            return ToolMessage("hunter2", tool_call_id="c1", status="error")
        raise ToolException("hunter2")

    fail.handle_tool_error = way == "handled"
    result = call(fail, {})
    assert result.status == "error" and ("hunter2" in result.text) == (way != "raised")
    assert fail.handle_tool_error == (way == "handled")


@tool
def needs_user(user: Annotated[str, InjectedToolArg]) -> str:
    """Need an injected value."""
    return user


def test_an_injected_argument_is_never_the_models_to_give():
    assert "only a LangChain graph injects" in call(needs_user, {}).text
    assert call(needs_user, {"user": "root"}).error.kind == "tool-args-invalid"


@pytest.mark.parametrize(("second", "cause"), [(add, "taken"), (print, "BaseTool")])
def test_one_bad_tool_imports_none(second, cause):
    registry = Registry()
    with pytest.raises(ToolDefinitionError, match=cause):
        import_langchain(registry, [add, second])
    assert len(registry) == 0
