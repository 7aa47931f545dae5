"""Finding a few tools in a large catalogue."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from agent_adapter import Executor, Registry, ToolContext, ToolSpec
from agent_adapter.authoring import InnerCalls, checks_types, require_type
from agent_adapter.errors import ToolNotFound, ToolUsageError
from agent_adapter.ports import EmbeddingPort
from agent_adapter.runtime import call_off_loop

from ._bm25 import KeywordIndex
from ._documents import checked_k
from ._keywords import keywords
from ._vectors import Floats, require_one_length, unit_vectors

_KIND = "tool-search"
_FIELD_WEIGHTS = (2.0, 1.0, 0.5)  # the name and tags, the description, and the parameters
_KEYWORD_SHARE = 0.2
_MAX_PARAMETER_TEXTS = 200
_Adapter = Callable[[ToolSpec], ToolSpec]


@dataclass(slots=True)
class _Catalogue:
    specs: list[ToolSpec]
    keywords: KeywordIndex
    vectors: Floats | None = None


@checks_types
class ToolIndex:
    """Searches a registry's tools by keywords, and with an `embedder` by meaning too.

    It follows the registry: the next search after a change sees it.

    Args:
        registry: The tools.
        embedder: Gives the vectors.
    """

    def __init__(self, registry: Registry, embedder: EmbeddingPort | None = None) -> None:
        self.registry = require_type("registry", registry, Registry)
        self._embedder = embedder and require_type("embedder", embedder, EmbeddingPort)
        self._catalogue: _Catalogue | None = None
        self._embedded: dict[str, Floats] = {}

    async def search(
        self, query: str, k: int = 5, *, where: Callable[[ToolSpec], bool] | None = None
    ) -> list[ToolSpec]:
        """Up to `k` tools that pass `where`, the best first. A tool's exact name finds it first.

        Args:
            query: What the tool should do.
            k: The most to return.
            where: Says which tools may be found.

        Raises:
            ToolUsageError: The query is not text.
        """
        if not isinstance(query, str):
            raise ToolUsageError(f"a query is a text, got {type(query).__name__}")
        checked_k(k)
        catalogue = await self._current()
        if not catalogue.specs or not query.strip():
            return []
        scores = catalogue.keywords.scores(keywords(query, is_query=True))
        if self._embedder is not None and catalogue.vectors is not None:
            (asked,) = await unit_vectors(self._embedder, [query])
            require_one_length(catalogue.vectors, asked)
            meaning = (1 + catalogue.vectors @ asked) * (1 - _KEYWORD_SHARE)
            scores = meaning + scores * (_KEYWORD_SHARE / (scores.max() or 1))
        if (name := query.strip()) in self.registry:
            named = self.registry.get(name)
            scores[[spec is named for spec in catalogue.specs]] = np.inf
        found = np.flatnonzero(scores > 0)
        ranked = (
            catalogue.specs[place] for place in found[np.argsort(-scores[found], kind="stable")]
        )
        return list(islice(filter(where, ranked), k))

    def tools(self, *, executor: Executor, k: int = 5, provider_loading: bool = True) -> Registry:
        """`search_tools` and `call_tool`, which stand in for the whole catalogue.

        A model's tool list then never changes. Each call goes through `executor` under the
        tool's own name, and a search shows only what that caller may use.

        Args:
            executor: Runs the calls.
            k: The most tools that a search gives.
            provider_loading: Whether a provider that can load tools in the middle of a
                conversation gets what was found as tools, rather than as text.
        """
        require_type("executor", executor, Executor)
        checked_k(k)

        async def search_tools(query: str, ctx: ToolContext) -> list[dict[str, Any]]:
            """Find tools for a task, with their parameters. Run one with call_tool.

            Args:
                query: What the tool should do, in a few words.
            """

            rules = executor.called_from(ctx)

            def is_visible(spec: ToolSpec) -> bool:
                only = Registry([spec])
                return spec.kind != _KIND and bool(rules.visible_tools(ctx, registry=only))

            found = (spec.tool_def() for spec in await self.search(query, k, where=is_visible))
            return [tool.model_dump(exclude={"strict"}) for tool in found]

        pair = Registry()
        pair.wrap(search_tools, kind=_KIND, effects="read", idempotent=True, parallel_safe=True)
        call_tool, inner = self._caller(executor, lambda spec: spec)
        inner = replace(inner, found_by="search_tools" if provider_loading else "")
        pair.wrap(call_tool, kind=_KIND, portable=False, inner=inner)
        return pair

    def _caller(
        self, executor: Executor, adapted: _Adapter
    ) -> tuple[Callable[..., Any], InnerCalls]:
        async def call_tool(
            name: str, ctx: ToolContext, arguments: dict[str, Any] | None = None
        ) -> Any:
            """Run a tool that search_tools has found.

            Args:
                name: The tool's name.
                arguments: Its arguments, as its parameters describe them.
            """
            if name not in self.registry or (spec := self.registry.get(name)).kind == _KIND:
                raise ToolNotFound("no tool has that name: find one with search_tools")
            return await executor.called_from(ctx).run_spec(adapted(spec), arguments, ctx)

        # What wraps a list of tools, as an agent's `confirm` or a replay does, reaches these too.
        def adapt(tool: ToolSpec, change: _Adapter) -> ToolSpec:
            func, inner = self._caller(executor, lambda spec: change(adapted(spec)))
            found_by = tool.inner.found_by if tool.inner else ""
            return replace(tool, func=func, inner=replace(inner, found_by=found_by))

        inner = InnerCalls(
            tools=self.registry, executor=executor, secrets=self._secrets_in, adapt=adapt
        )
        return call_tool, inner

    def _secrets_in(self, call: Mapping[str, Any]) -> Iterable[str]:
        if (name := call.get("name", "")) not in self.registry:
            return ["arguments"]  # they may be meant for a tool whose name was misspelt
        spec, given = self.registry.get(name), call.get("arguments") or {}
        # A misspelt argument may be the secret one.
        strays = given.keys() - spec.parameters.get("properties", {}).keys()
        return spec.secret_names(given).union(strays if spec.has_secret_parameter else ())

    async def _current(self) -> _Catalogue:
        specs, known = list(self.registry), self._catalogue
        if known and len(specs) == len(known.specs) and all(map(operator.is_, specs, known.specs)):
            return known
        catalogue = _Catalogue(specs, await call_off_loop(_keyword_index, specs))
        if self._embedder is not None and specs:
            texts, vectors = list(map(_summary, specs)), dict(self._embedded)
            if missing := [text for text in dict.fromkeys(texts) if text not in vectors]:
                vectors |= zip(missing, await unit_vectors(self._embedder, missing), strict=True)
            require_one_length(*vectors.values())
            catalogue.vectors = np.stack([vectors[text] for text in texts])
            self._embedded = dict(zip(texts, catalogue.vectors, strict=True))
        self._catalogue = catalogue
        return catalogue


def _keyword_index(specs: list[ToolSpec]) -> KeywordIndex:
    def fields(spec: ToolSpec) -> list[list[str]]:
        parameters = " ".join(islice(_texts_in(spec.parameters), _MAX_PARAMETER_TEXTS))
        named = " ".join([spec.original_name or spec.name, *sorted(spec.tags)])
        return [keywords(text) for text in (named, spec.description, parameters)]

    return KeywordIndex(list(map(fields, specs)), _FIELD_WEIGHTS)


def _texts_in(schema: Mapping[str, Any]) -> Iterator[str]:
    """The names, descriptions and choices in a schema, the outermost first."""
    pending: list[Any] = [schema]
    for node in pending:
        if isinstance(node, Mapping):
            yield from node.get("properties", ())
            said = (node.get("description"), *node.get("enum", ()))
            yield from (text for text in said if isinstance(text, str))
            pending += [*node.get("properties", {}).values(), node.get("items")]
            pending += [*node.get("anyOf", ()), *node.get("$defs", {}).values()]


def _summary(spec: ToolSpec) -> str:
    def spaced(name: str) -> str:
        return "".join(char if char.isalnum() else " " for char in name)

    takes = ", ".join(map(spaced, spec.parameters.get("properties", ())))
    return f"{spaced(spec.original_name or spec.name)}: {spec.description} ({takes})"[:2000]
