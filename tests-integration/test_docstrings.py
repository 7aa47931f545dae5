import doctest
import shutil
import sys

import pytest

import agent_adapter as aa
from agent_adapter.agents import Agent
from agent_adapter.audit import audit
from agent_adapter.policy import load_policy
from agent_adapter.server import create_app

MAIN = [
    *(aa.tool, aa.build_spec, aa.Registry, aa.Executor, aa.Executor.resume, aa.CallbackApproval),
    *(aa.Hook, aa.run_tool_loop, aa.attach, aa.govern, aa.Flow),
    *(Agent, load_policy, audit, create_app),
]


@pytest.mark.parametrize("target", MAIN, ids=lambda target: target.__qualname__)
def test_each_main_callable_has_an_example_that_runs(target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(target.__doc__, {}, target.__name__, None, 0)
    known, report = aa.default_registry.names, []
    failed, attempted = doctest.DocTestRunner().run(example, out=report.append)
    for name in set(aa.default_registry.names).difference(known):
        aa.default_registry.remove(name)
    assert (failed, attempted > 1) == (0, True), "".join(report)


def test_every_public_parameter_and_error_is_described(root, run):
    assert run(sys.executable, root / "scripts/check_docstrings.py") == ""


def test_the_check_catches_what_a_new_function_leaves_out(root, run, tmp_path):
    shutil.copytree(root / "scripts", tmp_path / "scripts")
    package = tmp_path / "packages/new/src/agent_adapter/new"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text('''
__all__ = ["refund"]
def refund(order, amount, **options):
    """Refund an order.

    Args:
        order: Its number.
    """
    raise ValueError
''')
    printed = run(sys.executable, tmp_path / "scripts/check_docstrings.py", expect=1)
    assert [line.partition("refund ")[2] for line in printed.splitlines()] == [
        "does not describe amount, options",
        "does not list ValueError under Raises",
        "hides its keywords behind **options: Any",
    ]


def test_only_a_class_that_implements_a_port_may_rely_on_its_docstrings(root, run, tmp_path):
    shutil.copytree(root / "scripts", tmp_path / "scripts")
    package = tmp_path / "packages/new/src/agent_adapter/new"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text('''
__all__ = ["Cache", "Folder"]
class Port(Protocol):
    def get(self, key):
        """Read.

        Args:
            key: The entry's key.
        """
    def clear(self): ...
class Cache:
    """A cache."""
    def get(self, key): ...
    def clear(self): ...
class Folder:
    """A folder."""
    def get(self, key): ...
''')
    printed = run(sys.executable, tmp_path / "scripts/check_docstrings.py", expect=1)
    assert printed.strip().partition(".py:")[2] == "17: get does not describe key"
