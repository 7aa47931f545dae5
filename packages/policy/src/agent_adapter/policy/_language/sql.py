"""What a SQL text does, as far as sqlglot can tell."""

from __future__ import annotations

import logging
import re
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.dialects import Dialects
from sqlglot.errors import SqlglotError

from .values import Partial, Undecided, Unknown

MAX_CHARACTERS = 100_000
DIALECTS = frozenset(dialect.value for dialect in Dialects) - {""}

# They read quotes and comments differently, so with no dialect each gets a say.
_USUAL = ("postgres", "mysql", "sqlite")
_READS = (exp.Query, exp.Values, exp.Describe, exp.Show)
_CHANGES = (exp.DML, exp.DDL, exp.Drop, exp.Alter, exp.TruncateTable, exp.Into)
_OTHER_EFFECTS = (exp.Lock, exp.NextValueFor, exp.Command)
# Built in and without effects, though sqlglot does not know them in every dialect.
_PLAIN_FUNCTIONS = frozenset(
    {"now", "age", "datetime", "strftime", "julianday", "unixepoch", "date_part", "date_format"}
    | {"curdate", "unix_timestamp", "from_unixtime", "json_build_object", "jsonb_build_object"}
)
_CODE_IN_COMMENT = re.compile(r"/\*M?!")
_EXPLAIN_OPTIONS = re.compile(r"(?i)\s*(\([\w\s,]*\)|(analy[sz]e|verbose|query\s+plan)\b\s*)*")

_is_parsing: ContextVar[bool] = ContextVar("agent_adapter.parsing_sql", default=False)
# sqlglot logs a statement that it does not know, and a query may hold secrets.
logging.getLogger("sqlglot").addFilter(lambda record: not _is_parsing.get())


@dataclass
class _Reading:
    statements: list[str] = field(default_factory=list)
    tables: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    functions: set[str] = field(default_factory=set)
    has_effects: bool = False
    doubt: str = ""


@lru_cache(maxsize=64)
def analyse(query: str, dialect: str = "") -> dict[str, Any]:
    """The value of `sql(query)`."""
    if len(query) > MAX_CHARACTERS or (dialect and dialect not in DIALECTS):
        raise Undecided(f"the SQL is over {MAX_CHARACTERS} characters, or of an unknown dialect")
    reading, parsed = _Reading(), 0
    for name in (dialect,) if dialect else _USUAL:
        if (statements := _parsed(query, name)) is None:
            # A database may run the statements before the one that it cannot read.
            reading.doubt = (
                "it does not parse" if ";" in query.rstrip("; \t\r\n") else reading.doubt
            )
            continue
        parsed += 1
        for statement in statements:
            _read(statement, name, reading)
        has_comments = any(node.comments for statement in statements for node in statement.walk())
        # MySQL runs what is in /*! */, and takes --x for two minus signs.
        is_odd = _CODE_IN_COMMENT.search(query) or (has_comments and re.search(r"--[^\s-]", query))
        reading.doubt = "a comment may hold code" if is_odd and name == "mysql" else reading.doubt
    if not parsed or not reading.statements:
        raise Undecided("the SQL does not parse")
    doubt = reading.doubt and f"the SQL is not understood in full: {reading.doubt}"
    lists = {
        "statements": list(dict.fromkeys(reading.statements)),
        **{name: sorted(getattr(reading, name)) for name in ("tables", "writes", "functions")},
    }
    read_only = not reading.has_effects and (Unknown(doubt) if doubt else True)
    return {"read_only": read_only} | {
        name: Partial(items, doubt) if doubt else items for name, items in lists.items()
    }


def _parsed(query: str, dialect: str) -> list[Any] | None:
    token = _is_parsing.set(True)
    try:
        found = sqlglot.parse(query, dialect=dialect)
    except (SqlglotError, RecursionError, ValueError, TypeError, AttributeError, IndexError):
        return None
    finally:
        _is_parsing.reset(token)
    return [one for one in found if one is not None and not isinstance(one, exp.Semicolon)]


def _read(statement: Any, dialect: str, reading: _Reading) -> None:
    if isinstance(statement, exp.Command):
        return _read_command(statement, dialect, reading)
    is_a_read = isinstance(statement, _READS)
    reading.statements.append("select" if isinstance(statement, exp.Query) else _verb(statement))
    reading.has_effects |= not is_a_read
    for node in statement.walk():
        is_assignment = isinstance(node, exp.PropertyEQ) and isinstance(node.this, exp.Parameter)
        is_drawn = isinstance(node, exp.Column) and node.table and node.name.lower() == "nextval"
        reading.has_effects |= (
            is_assignment or bool(is_drawn) or isinstance(node, _CHANGES + _OTHER_EFFECTS)
        )
        if isinstance(node, _CHANGES) and node is not statement:
            reading.statements.append(_verb(node))
        if isinstance(node, exp.Anonymous):
            reading.functions.add(node.name.lower())
            if node.name.lower() not in _PLAIN_FUNCTIONS or isinstance(node.parent, exp.Dot):
                reading.doubt = "it calls a function that may do anything"
        elif isinstance(node, exp.In) and isinstance(named := node.args.get("field"), exp.Column):
            _read_table(exp.table_(named.name, named.table or None), reading)  # SQLite's `a IN t`
        elif isinstance(node, exp.In) and isinstance(named, exp.Literal):
            _read_table(exp.table_(named.name), reading)
        elif isinstance(node, exp.Show) and node.text("target"):
            _read_table(exp.table_(node.text("target"), node.text("db") or None), reading)
        elif isinstance(node, exp.Func) and not isinstance(node, exp.Connector):
            reading.functions.add(node.sql_name().lower())
        elif isinstance(node, exp.Table):
            _read_table(node, reading)
    return None


def _read_command(command: exp.Command, dialect: str, reading: _Reading) -> None:
    """A statement of which sqlglot knows only the first word."""
    verb, rest = command.name.lower(), command.text("expression")
    reading.statements.append(verb)
    explained = verb == "explain" and _parsed(_EXPLAIN_OPTIONS.sub("", rest, 1), dialect)
    if explained and not any(isinstance(one, exp.Command) for one in explained):
        for statement in explained:  # with ANALYZE it is run
            _read(statement, dialect, reading)
    elif verb != "show":
        reading.has_effects, reading.doubt = True, "it has a statement that is not known"


def _read_table(table: exp.Table, reading: _Reading) -> None:
    if not isinstance(table.this, exp.Identifier):
        is_series = isinstance(table.this, exp.GenerateSeries)
        reading.doubt = reading.doubt if is_series else "it reads from a function or a file"
        return
    # A subquery of a change only reads, but any other table in it may be its target.
    is_written = isinstance(table.find_ancestor(exp.Select, *_CHANGES), _CHANGES)
    change = table.find_ancestor(exp.Update, exp.Delete)  # some databases write through a subquery
    if change is not None and isinstance(change.this, exp.Subquery):
        is_written |= any(one is table for one in change.this.find_all(exp.Table))
    if is_written or not _is_named_query(table):
        # Both forms, so that neither a denial nor an allowance is passed by naming a schema.
        names = {table.name.lower(), ".".join(part.name for part in table.parts).lower()}
        reading.tables |= names
        reading.writes |= names if is_written else set()


def _is_named_query(table: exp.Table) -> bool:
    """Whether it names a CTE that is visible where it stands."""
    inner: Any = table
    while not table.db and (outer := inner.parent) is not None:
        if isinstance(outer, exp.With):  # inside a CTE, those before it are visible
            visible = (
                outer.expressions[: inner.index + bool(outer.recursive)]
                if inner.index is not None
                else []
            )
        else:
            own = next(
                (part for part in outer.iter_expressions() if isinstance(part, exp.With)), None
            )
            visible = [] if own is None or own is inner else own.expressions
        if any(_is_alike(cte.args["alias"].this, table.this) for cte in visible):
            return True
        inner = outer
    return False


def _is_alike(first: Any, second: Any) -> bool:
    # Whether case matters depends on the database and on quotes, so any difference is another name.
    return bool((first.name, first.quoted) == (second.name, second.quoted))


def _verb(node: Any) -> str:
    return str(node.key).removesuffix("table")
