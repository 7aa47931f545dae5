import dataclasses

import pytest

import agent_adapter as aa
from agent_adapter.errors import DuplicateTool, ToolDefinitionError, ToolNotFound


def rate(pair: str) -> float:
    """An exchange rate."""
    return 1.0


def named(name, **options):
    return aa.build_spec(rate, name=name, **options)


def test_the_decorator_registers_and_returns_the_function_itself():
    registry = aa.Registry()
    assert registry.tool(rate) is rate
    assert registry.tool(name="slow", timeout=5)(rate) is rate
    assert [(spec.name, spec.timeout) for spec in registry] == [("rate", None), ("slow", 5)]
    assert (len(registry), "rate" in registry, "other" in registry) == (2, True, False)


def test_module_level_registration_honours_an_empty_registry():
    registry = aa.Registry()
    aa.tool(registry=registry)(rate)
    assert "rate" not in aa.default_registry
    assert aa.wrap(rate, name="default_rate") is aa.default_registry.remove("default_rate")
    assert registry.names == ["rate"]


def test_a_name_is_taken_until_it_is_removed():
    registry = aa.Registry([named("rate")])
    with pytest.raises(DuplicateTool, match="tool 'rate' is already registered"):
        registry.wrap(rate)
    registry.remove("rate")
    assert registry.wrap(rate) is registry.get("rate")


@pytest.mark.parametrize("last", [named("a"), named("b"), rate])
def test_add_many_adds_all_or_nothing(last):
    registry = aa.Registry([named("a")])
    with pytest.raises(ToolDefinitionError):
        registry.add_many(iter([named("b"), last]))
    assert registry.names == ["a"]
    assert "b" not in registry


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ToolNotFound) as caught:
        aa.Registry([named("close_account")]).get("clos_account")
    assert str(caught.value).startswith("no tool named 'clos_account'; known: ['close_account']")
    assert caught.value.tool == "clos_account"


def test_the_error_stays_short_for_many_tools_and_long_names():
    spec = named("a")
    registry = aa.Registry(dataclasses.replace(spec, name=f"t{n}") for n in range(500))
    with pytest.raises(ToolNotFound, match="and 450 more") as caught:
        registry.get("x" * 100_000)
    assert len(str(caught.value)) < 1000


def test_subsets_pass_every_filter():
    registry = aa.Registry(
        [named("a", tags=["x"]), named("b", tags=["x", "y"], kind="search"), named("c")]
    )
    assert registry.subset(tags=["y", "x"]).names == ["a", "b"]
    assert registry.subset(tags="x", kinds="tool").names == ["a"]
    assert registry.subset(names=["c", "a"]).names == ["a", "c"]
    assert registry.subset(names=[]).names == []
    with pytest.raises(ToolNotFound):
        registry.subset(names=["d"])


def test_targets_limit_where_a_tool_is_exported():
    registry = aa.Registry([named("a"), named("b", targets="mcp"), named("c", targets=[])])
    assert [spec.name for spec in registry.for_target("mcp")] == ["a", "b"]
    assert [spec.name for spec in registry.for_target("http")] == ["a"]


def test_a_function_or_method_finds_its_first_spec():
    class Book:
        def status(self):
            """The status."""

    book, registry = Book(), aa.Registry([named("a"), named("b")])
    spec = registry.wrap(book.status)
    assert registry.spec_of(rate).name == "a"
    assert registry.spec_of(book.status) is spec
    assert registry.spec_of(Book().status) is None
