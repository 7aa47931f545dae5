"""The graders that need no model."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from statistics import fmean
from typing import Any

from agent_adapter.authoring import checks_types, log_failure, require_amount, to_jsonable, to_text
from agent_adapter.errors import ConfigError, ToolUsageError
from agent_adapter.runtime import call_off_loop

from .._cases import EvalCase, Grader, Score, name_of

_log = logging.getLogger("agent_adapter.evals")


async def graded(grader: Callable[[EvalCase, Any], Any], case: EvalCase, run: Any) -> Score | None:
    """What any function of the case and the run says, as a score."""
    answer: object = await call_off_loop(grader, case, run)
    if isinstance(answer, bool):
        return _verdict(answer, "the check said no")
    if isinstance(answer, int | float):
        return Score(value=answer)
    if answer is None or isinstance(answer, Score):
        return answer
    raise ToolUsageError(f"a grader gives a bool, a number or a Score, got {type(answer).__name__}")


def _verdict(passed: bool, otherwise: str) -> Score:
    return Score(value=float(passed), passed=passed, notes="" if passed else otherwise)


@checks_types
def code_check(fn: Callable[[EvalCase, Any], Any], *, name: str = "") -> Grader:
    """Make a grader of a function.

    Args:
        fn: Gets `(case, run)`, and gives a bool, a number from 0 to 1, or a `Score`; sync or async.
        name: What the report calls it.

    Raises:
        ConfigError: `fn` cannot be called.
    """
    if not callable(fn):
        raise ConfigError("code_check takes a function of (case, run)")

    async def grade(case: EvalCase, run: Any) -> Score | None:
        try:
            return await graded(fn, case, run)
        except Exception as error:
            log_failure(_log, f"grader {grade.__name__}", error)
            return None

    grade.__name__ = name or name_of(fn)
    return grade


@checks_types
def exact(*, ignore_case: bool = False) -> Grader:
    """The output is `expected`: as text without its outer spaces, or else as JSON.

    Args:
        ignore_case: Whether upper and lower case count as the same.
    """

    def check(case: EvalCase, run: Any) -> Score | None:
        if case.expected is None:
            return None
        sides = [to_jsonable(case.expected), to_jsonable(run.output)]
        if not all(isinstance(side, str) for side in sides):
            sides = list(map(_canonical, sides))
        wanted, got = (s.strip().casefold() if ignore_case else s.strip() for s in sides)
        return _verdict(wanted == got, "the output is not what was expected")

    return code_check(check, name="exact")


def _canonical(value: Any) -> str:
    def number(text: str) -> float:
        return int(float(text)) if float(text).is_integer() else float(text)

    with suppress(ValueError):
        value = json.loads(
            value if isinstance(value, str) else json.dumps(value), parse_float=number
        )
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


@checks_types
def contains(*texts: str, ignore_case: bool = True) -> Grader:
    """Make a grader that looks for texts in the output.

    Args:
        *texts: The output must hold each. With none, it must hold `expected`, or each item of that.
        ignore_case: Whether upper and lower case count as the same.
    """

    def check(case: EvalCase, run: Any) -> Score | None:
        given = texts or (
            case.expected if isinstance(case.expected, list | tuple) else [case.expected]
        )
        if not (wanted := [to_text(item) for item in given if item not in (None, "")]):
            return None
        fold: Callable[[str], str] = str.casefold if ignore_case else str
        missing = [item for item in wanted if fold(item) not in fold(_text_of(run))]
        notes = f"the output lacks {', '.join(map(repr, missing))}" * bool(missing)
        return Score(value=1 - len(missing) / len(wanted), passed=not missing, notes=notes)

    return code_check(check, name="contains")


def _text_of(run: Any) -> str:
    return "" if run.output is None else to_text(run.output)


@checks_types
def regex(pattern: str | re.Pattern[str] | None = None, *, flags: int = 0) -> Grader:
    """Make a grader that looks for a pattern in the output.

    Args:
        pattern: A regular expression; by default, each case's `expected`.
        flags: Those of the `re` module.

    Raises:
        ConfigError: The pattern is not a regular expression.
    """
    try:
        fixed = None if pattern is None else re.compile(pattern, flags)
    except re.error as error:
        raise ConfigError(f"{pattern!r} is not a regular expression: {error}") from None

    def check(case: EvalCase, run: Any) -> Score | None:
        if fixed is None and case.expected in (None, ""):
            return None
        wanted = fixed or re.compile(to_text(case.expected), flags)
        return _verdict(bool(wanted.search(_text_of(run))), f"nothing matches {wanted.pattern!r}")

    return code_check(check, name="regex")


def _at_most(name: str, field: str, limit: float, unit: str) -> Grader:
    require_amount(name, limit, allow_zero=True)

    def check(case: EvalCase, run: Any) -> Score | None:
        used = getattr(run, field, None)
        return (
            None if used is None else _verdict(used <= limit, f"{used:g} {unit} is over {limit:g}")
        )

    return code_check(check, name=name)


@checks_types
def max_cost(usd: float) -> Grader:
    """The run cost at most `usd`. It cannot grade one whose calls were unseen, or unpriced.

    Args:
        usd: The most that one case may cost.
    """
    return _at_most("max_cost", "cost_usd", usd, "USD")


@checks_types
def max_latency(seconds: float) -> Grader:
    """The run took at most `seconds`.

    Args:
        seconds: The longest that one case may take.
    """
    return _at_most("max_latency", "latency_s", seconds, "s")


@checks_types
def tools_called(*names: str, in_order: bool = False, never: Iterable[str] = ()) -> Grader:
    """Make a grader of the tools that a run asked for. With no names, it takes `expected`.

    Args:
        *names: The run must ask for each of these.
        in_order: Whether it must ask for them in this order.
        never: The run must ask for none of these.
    """
    banned = {never} if isinstance(never, str) else set(never)

    def check(case: EvalCase, run: Any) -> Score | None:
        wanted = names if names or banned else case.expected
        if wanted is None or (called := getattr(run, "tool_calls", None)) is None:
            return None
        rest, wanted = iter(called), [wanted] if isinstance(wanted, str) else wanted
        is_met = all(name in (rest if in_order else called) for name in wanted)
        return _verdict(
            is_met and banned.isdisjoint(called), f"it called {list(called) or 'no tool'}"
        )

    return code_check(check, name="tools_called")


def all_of(*graders: Grader) -> Grader:
    """The mean of `graders`, which passes if each does. If one cannot grade, neither can this.

    Args:
        *graders: One or more.

    Raises:
        ConfigError: There is none, or one cannot be called.
    """
    if not graders or not all(map(callable, graders)):
        raise ConfigError("all_of takes one or more graders, as in all_of(exact(), max_cost(1))")

    async def check(case: EvalCase, run: Any) -> Score | None:
        scores = [score for grader in graders if (score := await graded(grader, case, run))]
        if len(scores) < len(graders):
            return None
        passed = all(score.value >= 1 if score.passed is None else score.passed for score in scores)
        notes = "; ".join(score.notes for score in scores if score.notes)
        return Score(value=fmean(score.value for score in scores), passed=passed, notes=notes)

    return code_check(check, name="all_of")
