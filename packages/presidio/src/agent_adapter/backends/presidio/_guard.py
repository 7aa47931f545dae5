"""The guard, and the engines that it makes when it is given none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from importlib.metadata import entry_points
from typing import Any

from presidio_analyzer import AnalyzerEngine
from presidio_analyzer.nlp_engine import NlpEngineProvider
from presidio_anonymizer import AnonymizerEngine

from agent_adapter.authoring import checks_types, require_amount, require_methods, suggestion
from agent_adapter.errors import ConfigError
from agent_adapter.hooks import Action, GuardVerdict, Stage, TextGuard
from agent_adapter.hooks.builtin import DEFAULT_STAGES

# spaCy refuses a million characters, and takes about 100 MB for each hundred thousand.
_PIECE_CHARS = 50_000
_OVERLAP_CHARS = 500
_BEST_FIRST = ("lg", "md", "sm", "trf")


@checks_types
class PresidioGuard(TextGuard):
    """Finds names, places, numbers and more with Presidio.

    Args:
        analyzer: An `AnalyzerEngine`; by default, one on the best installed spaCy model.
        anonymizer: An `AnonymizerEngine`; the default writes `<PERSON>` and the like.
        entities: What to look for; by default, all that the analyzer knows.
        language: The texts' language.
        threshold: The lowest score that counts as a finding.
        on: The stages to inspect.
        action: What follows a finding.

    Raises:
        ConfigError: The threshold is not from 0 to 1, or an entity is unknown.
    """

    def __init__(
        self,
        *,
        analyzer: Any = None,
        anonymizer: Any = None,
        entities: Iterable[str] | None = None,
        language: str = "en",
        threshold: float = 0.5,
        on: Iterable[Stage] | Stage = DEFAULT_STAGES,
        action: Action = "block",
    ) -> None:
        super().__init__(on=on, action=action)
        if require_amount("threshold", threshold, allow_zero=True) > 1:
            raise ConfigError(f"threshold is a score from 0 to 1, got {threshold!r}")
        self._analyzer = require_methods("analyzer", analyzer, "analyze") or _analyzer(language)
        engine: Any = AnonymizerEngine
        self._anonymizer = require_methods("anonymizer", anonymizer, "anonymize") or engine()
        wanted = [entities] if isinstance(entities, str) else entities and list(entities)
        if wanted and isinstance(self._analyzer, AnalyzerEngine):
            # Presidio only logs an entity that it does not know, and then never finds it.
            known = sorted(self._analyzer.get_supported_entities(language))
            for entity in (entity for entity in wanted if entity not in known):
                hint = suggestion(entity, known) or f"; known: {', '.join(known)}"
                raise ConfigError(f"Presidio knows no entity {entity!r}{hint}")
        self._options: dict[str, Any] = {
            "language": language,
            "entities": wanted,
            "score_threshold": threshold,
        }

    def screen(self, stage: Stage, texts: list[str], /) -> GuardVerdict:
        kinds: Counter[str] = Counter()
        replacements = []
        for text in texts:
            found = list(self._findings(text))
            kinds.update(finding.entity_type for finding in found)
            rewrites = found and self.action == "redact"
            replacements.append(self._anonymizer.anonymize(text, found).text if rewrites else text)
        if not kinds:
            return GuardVerdict(True)
        names = tuple(sorted(kinds))
        return GuardVerdict(False, f"found {', '.join(names)}", replacements, names, kinds.total())

    def _findings(self, text: str) -> Iterator[Any]:
        for start in range(0, len(text), _PIECE_CHARS):
            piece = text[start : start + _PIECE_CHARS + _OVERLAP_CHARS]
            for finding in self._analyzer.analyze(text=piece, **self._options):
                if finding.start < _PIECE_CHARS:
                    finding.start, finding.end = finding.start + start, finding.end + start
                    yield finding


def _analyzer(language: str) -> AnalyzerEngine:
    """Presidio's own default would download a model of 400 MB without asking."""
    installed = sorted(entry_points(group="spacy_models").names)
    models = [name for name in installed if name.startswith(f"{language}_")]
    best = (name for size in _BEST_FIRST for name in models if name.endswith(f"_{size}"))
    if (model := next(best, None)) is None:
        raise ConfigError(
            f"PresidioGuard needs a spaCy model for {language!r}: install one, as with "
            "`python -m spacy download en_core_web_lg`, or pass your own analyzer="
        )
    settings = {
        "nlp_engine_name": "spacy",
        "models": [{"lang_code": language, "model_name": model}],
    }
    engine = NlpEngineProvider(nlp_configuration=settings).create_engine()
    return AnalyzerEngine(nlp_engine=engine, supported_languages=[language])
