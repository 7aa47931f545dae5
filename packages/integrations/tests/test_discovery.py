import sys

import pytest

import agent_adapter as aa
from agent_adapter.errors import IntegrationError, ToolUsageError
from agent_adapter.integrations.base import model_visible_error
from agent_adapter.integrations.discovery import available_integrations, get_integration

ENTRY_POINTS = """[agent_adapter.integrations]
acme = acme_plugin:INTEGRATION
crashes = acme_crashes:INTEGRATION
incomplete = acme_plugin:IntegrationBase
orphan = acme_plugin:ORPHAN
"""
PLUGIN = """
from agent_adapter.integrations.base import IntegrationBase

class Acme(IntegrationBase):
    name, requires = "acme", ("acme_framework",)

    def export_tool(self, spec, *, executor=None, prefix=""):
        return prefix + spec.name

INTEGRATION, ORPHAN = Acme(), Acme()
ORPHAN.name, ORPHAN.requires = "orphan", ("not_installed.anywhere",)
"""


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    """A third party's distribution, with one good entry point and three bad ones."""
    from agent_adapter._plugins import rescan

    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    (tmp_path / "acme_plugin.py").write_text(PLUGIN)
    (tmp_path / "acme_framework.py").write_text("class Agent: ...")
    (tmp_path / "acme_crashes.py").write_text("import sys; sys.acme_loaded = True; 1 / 0")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "acme_loaded", False, raising=False)
    rescan()
    yield
    rescan()


def test_a_plugin_is_attached_by_name_and_no_other_is_loaded(plugins, shop):
    shop.registry.wrap(lambda: 1, name="elsewhere", description="Not here.", targets={"mcp"})
    executor = aa.Executor(shop.registry)
    assert aa.attach("acme", executor=executor, prefix="a_") == ["a_status", "a_mail", "a_refund"]
    assert not sys.acme_loaded


def test_a_plugin_is_recognised_from_an_object_of_its_framework(plugins, shop):
    from acme_framework import Agent

    class MyAgent(Agent): ...

    assert aa.attach(MyAgent(), shop.registry) == ["status", "mail", "refund"]
    with pytest.raises(IntegrationError, match=r"builtins\.dict"):
        aa.attach({}, shop.registry)


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("acmee", IntegrationError, "did you mean 'acme'"),
        ("crashes", IntegrationError, "ZeroDivisionError"),
        ("incomplete", IntegrationError, "export_tool"),
        ("orphan", ImportError, "not_installed"),
    ],
)
def test_a_plugin_that_cannot_be_used_says_why(name, error, message, plugins):
    with pytest.raises(error, match=message):
        get_integration(name)


def test_a_broken_plugin_does_not_hide_the_others(plugins, monkeypatch):
    monkeypatch.setattr(
        "agent_adapter.integrations.discovery._lookup.plugin_names",
        lambda group: ["crashes", "acme", "incomplete", "orphan"],
    )
    assert list(available_integrations(refresh=True)) == ["acme"]


@pytest.mark.parametrize(("option", "message"), [("approval", "executor"), ("prefx", "prefx")])
def test_an_option_that_attach_cannot_honour_is_refused(option, message, plugins, shop):
    with pytest.raises(ToolUsageError, match=message):
        aa.attach("acme", shop.registry, **{option: aa.AutoApprove()})


def test_a_model_sees_only_the_class_of_a_foreign_error():
    shown = model_visible_error(OSError("hunter2"))
    assert shown == {"error": {"kind": "tool-failed", "message": "OSError"}}
