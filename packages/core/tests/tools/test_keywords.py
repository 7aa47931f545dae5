from agent_adapter._tools._build import _OPTIONS
from agent_adapter._tools._keywords import ToolOptions


def test_a_type_checker_knows_just_the_options_that_a_tool_takes():
    assert ToolOptions.__annotations__.keys() == set(_OPTIONS)
