"""What the optimiser needs of an application."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NoReturn, Protocol, runtime_checkable

from pydantic import BaseModel, ValidationError

from agent_adapter import Executor, Flow, FlowRunner, LLMRequest, Message, Registry, run_tool_loop
from agent_adapter.authoring import checks_types, to_text
from agent_adapter.cache import PromptLayout
from agent_adapter.errors import ConfigError
from agent_adapter.evals import EvalCase, Score
from agent_adapter.hooks import Hook
from agent_adapter.models import LLMPort, StreamEvent
from agent_adapter.runtime import call_off_loop

from . import _surfaces
from ._records import CaseRun
from ._tree import HarnessTree, SurfaceCaps

Judge = Callable[[EvalCase, CaseRun], Awaitable[Score | None]]
RunCase = Callable[[HarnessTree, EvalCase, LLMPort], Awaitable[str | CaseRun]]


@runtime_checkable
class Host(Protocol):
    """An application. It may have a `judge`, and a `domain` that its lessons are kept under."""

    def surface(self) -> HarnessTree:
        """Its editable texts as they are now."""

    def caps(self) -> SurfaceCaps:
        """What an edit may touch."""

    def cases(self) -> Sequence[EvalCase]:
        """What it is measured on."""

    def validate(self, tree: HarnessTree, /) -> list[str]:
        """Return the reasons why the agent could not run with `tree`, if there are any.

        Args:
            tree: The texts that can be edited, by path.
        """

    async def run(self, tree: HarnessTree, case: EvalCase, model: LLMPort, /) -> str | CaseRun:
        """Run a case with the texts of `tree`; the case comes without its `expected`.

        Args:
            tree: The texts that can be edited, by path.
            case: The case to run.
            model: The agent's model.
        """


class NullModel:
    """The `model=` for a host whose agent has its own. Calling it is a `ConfigError`."""

    provider, model = "null", "null"

    def _refuse(self) -> NoReturn:
        raise ConfigError("this host uses the optimiser's model: pass a real one as model=")

    async def generate(self, request: LLMRequest, /) -> NoReturn:
        self._refuse()

    def stream(self, request: LLMRequest, /) -> AsyncIterator[StreamEvent]:
        self._refuse()

    def cache_key_fields(self, request: LLMRequest, /) -> Mapping[str, Any]:
        return {}


@checks_types
class CallableHost:
    """Any agent that `run_case(tree, case, model)` can run with the texts of `tree`.

    Args:
        run_case: Gives the output.
        surface: Path -> its text now. An edit can add a path of a kind that is here.
        cases: What it is measured on.
        judge: A grader; by default, that the output contains `expected`.
        domain: Keeps its lessons apart from other hosts'.
        caps: Path glob -> the most characters.
        required: Paths that cannot be deleted or left blank.
        validate: A tree -> more problems with it.
        withhold: Globs of the paths that a proposer neither sees nor edits.

    Raises:
        ConfigError: The surface is not a mapping from paths to texts.
    """

    def __init__(
        self,
        run_case: RunCase,
        *,
        surface: Mapping[str, str],
        cases: Sequence[EvalCase],
        judge: Judge | None = None,
        domain: str = "default",
        caps: Mapping[str, int] | None = None,
        required: Iterable[str] = (),
        validate: Callable[[HarnessTree], list[str]] | None = None,
        withhold: Iterable[str] = (),
    ) -> None:
        try:
            self._tree = HarnessTree(files=dict(surface))
        except ValidationError as error:
            raise ConfigError(f"the surface is path -> text: {error.errors()[0]['msg']}") from None
        self.judge, self.domain = judge, domain
        self.withhold = (withhold,) if isinstance(withhold, str) else tuple(withhold)
        self._run_case, self._cases, self._validate = run_case, tuple(cases), validate
        self._required = (required,) if isinstance(required, str) else tuple(required)
        kinds = frozenset(path.partition("/")[0] for path in surface)
        self._caps = SurfaceCaps(max_chars=dict(caps or {}), kinds=kinds)

    def surface(self) -> HarnessTree:
        return self._tree

    def caps(self) -> SurfaceCaps:
        return self._caps

    def cases(self) -> Sequence[EvalCase]:
        return self._cases

    def validate(self, tree: HarnessTree, /) -> list[str]:
        blank = [f"{path} is required" for path in self._required if not tree.get(path).strip()]
        return blank + (self._validate(tree) if self._validate else [])

    async def run(self, tree: HarnessTree, case: EvalCase, model: LLMPort, /) -> str | CaseRun:
        return await call_off_loop(self._run_case, tree, case, model)


class _ExecutorHost(CallableHost):
    """A host whose paths are fixed, but for those that match `free`."""

    def _set_up(
        self,
        files: dict[str, str],
        hooks: _surfaces.TunableHooks,
        executor: Executor | None,
        free: str = "",
        **options: Any,
    ) -> None:
        self._hooks, self._free = hooks, free
        self._executor = executor or Executor(Registry())
        super().__init__(self.run, surface=files | hooks.files(), **options)
        self._caps = self._caps.model_copy(update={"hook_schemas": hooks.schemas()})

    def validate(self, tree: HarnessTree, /) -> list[str]:
        moved = (
            p for p in tree.files.keys() ^ self._tree.files.keys() if not fnmatchcase(p, self._free)
        )
        problems = [f"{path} can be neither added nor deleted" for path in sorted(moved)]
        return problems + super().validate(tree)


@checks_types
class RegistryHost(_ExecutorHost):
    """The tool loop. Its prompt, its tools' descriptions and hints, and hooks' configs are edited.

    Args:
        registry: The tools.
        layout: The prompt.
        cases: What it is measured on.
        judge: A grader; by default, that the output contains `expected`.
        hooks: Run on top of the executor's own, which are never tuned. Their configs can be edited.
        domain: Keeps its lessons apart from other hosts'.
        max_steps: The most model calls for one case.
        executor: Runs the calls; by default, a new one with no hooks, policy or approval port.
        allow_safety_tuning: Whether the configs of hooks that guard safety may be edited too.
    """

    def __init__(
        self,
        registry: Registry,
        *,
        layout: PromptLayout,
        cases: Sequence[EvalCase],
        judge: Judge | None = None,
        hooks: Sequence[Hook] = (),
        domain: str = "default",
        max_steps: int = 8,
        executor: Executor | None = None,
        allow_safety_tuning: bool = False,
    ) -> None:
        self._registry, self._layout, self._max_steps = registry, layout, max_steps
        sections = {_surfaces.SECTIONS + name: text for name, text in layout.sections.items()}
        files = {_surfaces.SYSTEM: layout.static, **sections, **_surfaces.tool_files(registry)}
        self._set_up(
            files,
            _surfaces.TunableHooks(hooks, allow_safety_tuning),
            executor,
            f"{_surfaces.SECTIONS}*",
            cases=cases,
            judge=judge,
            domain=domain,
            caps={"tools/*": 1024},
            required=[path for path in files if path.endswith("/description")],
        )

    async def run(self, tree: HarnessTree, case: EvalCase, model: LLMPort, /) -> CaseRun:
        opening = _surfaces.layout_from_tree(self._layout, tree).messages()
        result = await run_tool_loop(
            model,
            _surfaces.apply_tree(self._registry, tree),
            [*opening, Message(role="user", content=to_text(case.input))],
            max_steps=self._max_steps,
            executor=self._executor.derive(hooks=self._hooks.under(tree)),
        )
        lines = (
            f"{m.role}: {m.content}"
            + "".join(f" {c.name}({to_text(c.arguments)})" for c in m.tool_calls)
            for m in result.messages[len(opening) + 1 :]
        )
        return _case_run(case, result.finish == "stop", result.final.text, "\n".join(lines))


@checks_types
class FlowHost(_ExecutorHost):
    """A flow. The prompts of the nodes that have one, and hooks' configs, are edited.

    Args:
        flow: The flow.
        initial_state: Makes the first state from a case.
        output: Takes the answer from the last state.
        cases: What it is measured on.
        judge: A grader; by default, that the output contains `expected`.
        hooks: Run on top of the executor's own, which are never tuned. Their configs can be edited.
        domain: Keeps its lessons apart from other hosts'.
        executor: Runs the calls; by default, a new one with no hooks, policy or approval port.
        allow_safety_tuning: Whether the configs of hooks that guard safety may be edited too.
    """

    def __init__(
        self,
        flow: Flow[Any],
        *,
        initial_state: Callable[[EvalCase], BaseModel],
        output: Callable[[BaseModel], str],
        cases: Sequence[EvalCase],
        judge: Judge | None = None,
        hooks: Sequence[Hook] = (),
        domain: str = "default",
        executor: Executor | None = None,
        allow_safety_tuning: bool = False,
    ) -> None:
        self._flow, self._initial_state, self._output = flow, initial_state, output
        prompts = {n.name: n.prompt for n in flow.graph().nodes.values() if n.prompt is not None}
        self._paths = {name: f"nodes/{name}/prompt" for name in prompts}
        files = {path: prompts[name] for name, path in self._paths.items()}
        tunable = _surfaces.TunableHooks(hooks, allow_safety_tuning)
        self._set_up(files, tunable, executor, cases=cases, judge=judge, domain=domain)

    async def run(self, tree: HarnessTree, case: EvalCase, model: LLMPort, /) -> CaseRun:
        flow = self._flow.with_prompts({name: tree[path] for name, path in self._paths.items()})
        runner = FlowRunner(self._executor, hooks=self._hooks.under(tree), model=model)
        result = await runner.run(flow, self._initial_state(case))
        output = to_text(self._output(result.state)) if result.status == "done" else ""
        return _case_run(case, result.status == "done", output, f"nodes run: {dict(result.visits)}")


def _case_run(case: EvalCase, delivered: bool, output: str, transcript: str) -> CaseRun:
    return CaseRun(
        case_id=case.id,
        label="",
        ok=True,
        delivered=delivered,
        output=output,
        transcript=transcript,
    )
