import pytest

import agent_adapter as aa

GOOGLE = """Order a shirt.

    It ships: today.

    Args:
        size (tuple(int, int), optional): One of
            S, M.
            default: S
        colour:
            The colour (see: chart).
        *rest: Ignored.

    Returns:
        size: not this.
    """
NUMPY = """Order a shirt.

    It ships: today.

    Parameters
    ----------
    size : {'S', 'M'}, optional
        One of
        S, M.

        default: S
    colour, trim
        The colour (see: chart).

    Returns
    -------
    size : str
        Not this.
    """
SPHINX = """Order a shirt.

    It ships: today.

    :param str size: One of
        S, M.
        default: S
    :type size: str
    :param colour: The colour
    (see: chart).
    :returns: Not this.
    :raises ValueError: Nor this.
    """


def read(docstring):
    def order(size: str, colour: str = ""): ...

    order.__doc__ = docstring
    spec = aa.build_spec(order)
    return spec.description, *(p.get("description") for p in spec.parameters["properties"].values())


@pytest.mark.parametrize("docstring", [GOOGLE, NUMPY, SPHINX], ids=["google", "numpy", "sphinx"])
def test_each_style_keeps_the_whole_text(docstring):
    assert read(docstring) == (
        "Order a shirt.\n\nIt ships: today.",
        "One of S, M. default: S",
        "The colour (see: chart).",
    )


@pytest.mark.parametrize(
    "docstring",
    [
        "Args:\n  size: One of\n    S, M.",
        "\n    Args:\n        size: One of\n            S, M.\n    ",
        "Args:\n        size: One of\n            S, M.\n\n    Returns:\n        Nothing.",
        "Parameters\n    ----------\n    size : str\n        One of\n        S, M.",
        ":param size: One of\n        S, M.",
    ],
)
def test_a_docstring_may_open_with_its_parameters(docstring):
    assert read(docstring) == ("size: One of S, M.", "One of S, M.", None)


def test_text_after_the_parameters_stays_in_the_description():
    docstring = "Order.\n\nArgs:\n  size: Size.\n\nNever twice.\n\nNote:\n  :class:`Slow`."
    assert read(docstring) == ("Order.\n\nNever twice.\n\nNote:\n  :class:`Slow`.", "Size.", None)


def test_a_method_inherits_its_docstring():
    class Base:
        def ping(self):
            """Check the line."""

    class Child(Base):
        def ping(self): ...

    assert aa.build_spec(Child().ping).description == "Check the line."
