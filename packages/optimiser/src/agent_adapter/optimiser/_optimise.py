"""Propose, probe, compose."""

from __future__ import annotations

import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from agent_adapter import Ledger
from agent_adapter.authoring import checks_types, require_type
from agent_adapter.cache import CachePort
from agent_adapter.errors import OptimiserError
from agent_adapter.evals import EvalCase
from agent_adapter.models import LLMPort
from agent_adapter.runtime import new_id

from . import _outputs
from ._config import OptimiserConfig
from ._hosts import Host
from ._lessons import Lesson, LessonsStore
from ._probing import Lab, OutOfBudget
from ._proposing import Proposer
from ._records import Candidate, DecisionLine, OptimiseResult, ProbeReport

_ENOUGH_TO_HOLD_OUT, _HELD_OUT_SHARE = 10, 0.3
_NOISE = 1e-9


def split_cases(host: Host, config: OptimiserConfig) -> tuple[list[EvalCase], list[EvalCase]]:
    """The cases to tune on, and those to hold out, of a host that is fit to be optimised."""
    cases, tree = list(require_type("host", host, Host).cases()), host.surface()
    if not cases or len({case.id for case in cases}) < len(cases):
        raise OptimiserError("the host needs one or more cases, each with an id of its own")
    if problems := host.validate(tree) if tree.files else ["it has no text to edit"]:
        raise OptimiserError(f"the host's own surface is not valid: {'; '.join(problems)}")
    count = round(len(cases) * _HELD_OUT_SHARE) if len(cases) >= _ENOUGH_TO_HOLD_OUT else 0
    held = set(random.Random(config.seed).sample(sorted(case.id for case in cases), count))
    return [c for c in cases if c.id not in held], [c for c in cases if c.id in held]


@dataclass
class _Search:
    proposer: Proposer
    cases: Sequence[EvalCase]
    candidates: dict[str, Candidate] = field(default_factory=dict)
    probes: dict[str, ProbeReport] = field(default_factory=dict)

    async def measure(self, candidate: Candidate) -> None:
        self.candidates[label := candidate.label] = candidate
        if candidate.edits or candidate.dim == "base":
            twins = (
                p for name, p in self.probes.items() if self.candidates[name].tree == candidate.tree
            )
            probe = next(twins, None) or await self.proposer.lab.probe(
                label, candidate.tree, self.cases
            )
            self.probes[label] = probe.model_copy(update={"label": label})

    def gain(self, label: str, over: str = "base") -> float | None:
        probe = self.probes.get(label)
        return probe.mean_score - self.probes[over].mean_score if probe and probe.complete else None

    def finals(self) -> list[str]:
        bar = self.proposer.config.min_gain + _NOISE
        better = (label for label in self.probes if (self.gain(label) or 0) > bar)
        return sorted(better, key=lambda label: -self.probes[label].mean_score)

    async def round(self, number: int, model: LLMPort, composer: LLMPort) -> None:
        is_sequential = self.proposer.config.mode == "sequential"
        parent = self.candidates[next(iter(self.finals()), "base") if is_sequential else "base"]
        runs, helped = self.proposer.evidence(self.probes[parent.label], self.cases), []
        for dim in ("procedure", "knowledge"):
            if not self.proposer.lab.has_room(len(self.cases)):
                raise OutOfBudget
            tried = [edit.reason for other in self.candidates.values() for edit in other.edits]
            made = await self.proposer.propose(
                model, f"{dim}-{number}", dim, parent, runs=runs, tried=tried
            )
            await self.measure(made)
            helped += [made] * ((self.gain(made.label, parent.label) or 0) > _NOISE)
        if len(helped) > 1:
            helped.sort(key=lambda candidate: self.probes[candidate.label].mean_score)
            await self.measure(await self._merged(f"compose-{number}", parent, helped, composer))

    async def _merged(
        self, label: str, parent: Candidate, helped: list[Candidate], composer: LLMPort
    ) -> Candidate:
        if asks := self.proposer.config.compose_mode == "llm":
            proposals = [[edit.model_dump() for edit in candidate.edits] for candidate in helped]
            merged = await self.proposer.propose(
                composer, label, "compose", parent, proposals=proposals
            )
            if merged.edits:
                return merged
        edits = tuple(
            {edit.path: edit for candidate in helped for edit in candidate.edits}.values()
        )
        try:
            problems = self.proposer.problems(edits, tree := parent.tree.edited(edits))
        except ValueError:
            problems = ["the proposals' paths collide"]
        return Candidate(
            label=label,
            dim="compose",
            edits=() if problems else edits,
            tree=parent.tree if problems else tree,
            parent_label=parent.label,
            fell_back=asks,
            error="; ".join(problems),
        )

    def decision(self, candidate: Candidate, chosen: str | None) -> DecisionLine:
        gain, label = self.gain(candidate.label), candidate.label
        if gain is None:
            reason = candidate.error or (
                "the budget ran out" if candidate.edits else "it has no edit"
            )
        elif label in self.finals():
            reason = "chosen" if label == chosen else "another does as well or better"
        else:
            reason = "it scores lower" if gain < -_NOISE else "it gains too little"
        return DecisionLine(label=label, accepted=label == chosen, gain=gain, reason=reason)

    def lessons(self, domain: str, chosen: str | None, has_held: bool) -> list[Lesson]:
        run, now = new_id("opt_"), datetime.now(UTC).isoformat(timespec="seconds")
        return [
            Lesson(
                id=new_id("lesson_"),
                domain=domain,
                created_at=now,
                cue="; ".join(edit.reason for edit in made.edits)[:500],
                lesson=f"editing {', '.join(edit.path for edit in made.edits)} "
                + ("helped" if gain > 0 else "hurt"),
                evidence=f"the score moved by {gain:+.3f} on {len(self.cases)} cases",
                confidence="high"
                if label == chosen and has_held
                else "medium"
                if abs(gain) >= 0.2
                else "low",
                component_paths=[edit.path for edit in made.edits],
                run=run,
                adopted=label == chosen,
            )
            for label, made in self.candidates.items()
            if made.edits and abs(gain := self.gain(label, made.parent_label) or 0) > _NOISE
        ]


@checks_types
async def optimise(
    host: Host,
    config: OptimiserConfig,
    *,
    proposer: LLMPort,
    model: LLMPort,
    composer: LLMPort | None = None,
    cache: CachePort | None = None,
    ledger: Ledger | None = None,
) -> OptimiseResult:
    """Look for edits that raise the host's score, and write a patch and a report to `out_dir`.

    Nothing is applied. Of ten or more cases, 30% are held out to measure the chosen edit on.

    Args:
        host: The application. Its tools run for real.
        config: The settings and the budget.
        proposer: Writes the edits.
        model: The agent's own.
        composer: Merges edits; by default, the proposer.
        cache: Keeps the agent's replies, for later runs too.
        ledger: Counts the cost; give it `prices` for models that the bundled table lacks.

    Raises:
        OptimiserError: Every case fails before any edit, or none can be graded.
    """
    tuning, held_out = split_cases(host, require_type("config", config, OptimiserConfig))
    store, domain = LessonsStore(config.lessons_path), str(getattr(host, "domain", "default"))
    earlier, ledger = store.load(domain)[::-1][: config.max_lessons], ledger or Ledger()
    _outputs.prepare(Path(config.out_dir))
    lab = Lab(host, config, model, cache, ledger)
    search, original = _Search(Proposer(host, config, lab, earlier), tuning), host.surface()
    await search.measure(
        Candidate(label="base", dim="base", edits=(), tree=original, parent_label="")
    )
    base = search.probes["base"]
    if base.complete and not any(run.ok for run in base.runs):
        raise OptimiserError(f"every case fails before any edit, as with: {base.runs[0].error}")
    if base.complete and all(run.score is None for run in base.runs):
        raise OptimiserError(
            "no case could be graded: give the cases `expected`, or the host a judge"
        )
    with suppress(OutOfBudget):
        for number in range(1, config.k + 1) if base.complete else ():
            await search.round(number, proposer, composer or proposer)

    chosen, holdout_gain = next(iter(search.finals()), None), None
    best = search.candidates[chosen or "base"].tree
    if chosen is not None and held_out and lab.has_room(2 * len(held_out)):
        before, after = [await lab.probe("holdout", tree, held_out) for tree in (original, best)]
        holdout_gain = after.mean_score - before.mean_score if after.complete else None
    proposed = [made for made in search.candidates.values() if made.dim != "base"]
    errors = [f"{made.label}: {made.error}" for made in proposed if made.error]
    if config.budget.max_usd is not None and ledger.summary().unknown_cost_entries:
        errors.append("max_usd could not count the calls of a model that has no price")
    result = OptimiseResult(
        base=base,
        candidates=search.candidates,
        probes=search.probes,
        finals=search.finals(),
        chosen=chosen,
        decisions=[search.decision(made, chosen) for made in proposed],
        patch=original.diff(best),
        report_md="",
        lessons_added=search.lessons(domain, chosen, (holdout_gain or 0) > 0),
        ledger_summary=ledger.summary(),
        budget=lab.usage(),
        errors=errors,
        holdout_gain=holdout_gain,
    )
    result = result.model_copy(update={"report_md": _outputs.report(result, len(held_out))})
    _outputs.write(Path(config.out_dir), result)
    if result.lessons_added:
        store.add(result.lessons_added)
    return result
