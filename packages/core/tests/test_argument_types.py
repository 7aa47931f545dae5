import inspect
import pickle
import uuid
from dataclasses import dataclass
from unittest import mock

import pytest

import agent_adapter as aa
from agent_adapter.authoring import checks_types, checks_types_except
from agent_adapter.errors import ConfigError


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: aa.Principal(3), "Principal: id must be a string, got int"),
        (lambda: aa.RunLimits(per_kind=None), "per_kind must be a mapping, got None"),
        (lambda: aa.tool(len, registry=[]), "registry must be a Registry or None, got list"),
        (lambda: aa.tool(len, registry=aa.Registry), r"write Registry\(\.\.\.\)"),
        (lambda: aa.Executor().context(uuid.uuid4()), "run_id must be a str, got UUID"),
        (lambda: aa.run_sync(aa.Executor().withdraw(1)), "approval_id must be a string, got int"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(call, said):
    with pytest.raises(ConfigError, match=said):
        call()


def test_a_mock_or_a_subclass_stands_in_for_a_class():
    @checks_types
    def greet(who: aa.Principal):
        return who.id

    @dataclass(frozen=True)
    class Employee(aa.Principal):
        desk: int = 0

    assert greet(Employee("ana", desk=2)) == greet(mock.Mock(id="ana")) == "ana"


def test_a_function_keeps_its_own_error_for_the_parameters_that_it_names():
    @checks_types_except("who")
    def greet(who: aa.Principal, times: int = 1):
        raise ConfigError(f"write Principal({who!r})")

    with pytest.raises(ConfigError, match=r"write Principal\('ana'\)"):
        greet("ana")
    with pytest.raises(ConfigError, match="times must be a whole number"):
        greet("ana", "2")


def test_what_is_checked_keeps_its_signature_and_can_be_pickled():
    assert [*inspect.signature(aa.Principal).parameters] == ["id", "scopes", "claims"]
    assert inspect.iscoroutinefunction(aa.Executor.resume)
    kept = [aa.Principal("ana"), aa.tool, aa.Executor]
    assert pickle.loads(pickle.dumps(kept)) == kept
