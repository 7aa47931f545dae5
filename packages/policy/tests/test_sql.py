import pytest

from agent_adapter.policy import Condition, ConditionError


def answer(text, query):
    try:
        return Condition(text).evaluate({"query": query})
    except ConditionError:
        return None


@pytest.mark.parametrize(
    "query",
    [
        *("SELECT 1", "select * from a;", "SELECT 'DROP TABLE a'", "SELECT 1 -- drop table a"),
        "WITH t AS (SELECT * FROM a) SELECT count(*), lower(b) FROM t UNION SELECT 1, 'a'",
        *(
            "SELECT 1; SELECT 2",
            "EXPLAIN SELECT * FROM a",
            "SELECT a::int FROM b WHERE c ILIKE 'x'",
        ),
        "SELECT now(), datetime('now'), strftime('%Y', a), date_part('day', a) FROM b",
        *("SELECT `a` FROM `b`", "SELECT * FROM a WHERE b IN (SELECT b FROM c) LIMIT 5"),
    ],
)
def test_a_query_is_read_only(query):
    assert answer("sql(query).read_only", query) is True


@pytest.mark.parametrize(
    "query",
    [
        *("DELETE FROM a", "update a set b = 1", "INSERT INTO a VALUES (1)", "DROP TABLE a"),
        *("SELECT 1; DROP TABLE a", "TRUNCATE a", "CREATE TABLE b AS SELECT 1", "VACUUM"),
        *("SELECT * INTO b FROM a", "SELECT * FROM a FOR UPDATE", "SET ROLE admin", "CALL go()"),
        "WITH gone AS (DELETE FROM a RETURNING *) SELECT * FROM gone",
        "WITH t AS (UPDATE a SET b = 1 RETURNING b) SELECT 1",
        *("EXPLAIN ANALYZE DELETE FROM a", "COPY a TO '/tmp/a'", "PRAGMA writable_schema = 1"),
        *(
            "SELECT '\\'; DROP TABLE a; --'",
            "GRANT ALL ON a TO eve",
            "ATTACH 'x.db' AS x",
            "SELECT ids.nextval FROM dual",
        ),
    ],
)
def test_a_write_is_seen_wherever_it_is(query):
    assert answer("sql(query).read_only", query) is False


@pytest.mark.parametrize(
    "query",
    [
        *("", "SELECT (", "SELECT pg_terminate_backend(1)", "SELECT nextval('a')", "SELECT 1; )("),
        *("SELECT 1 /*!50000 INTO OUTFILE 'a' */", "SELECT * FROM dblink('a', 'DROP TABLE b')"),
        "SELECT mine.now()",
        "SELECT " + "(" * 5000 + "1" + ")" * 5000,
        "SELECT '" + "a" * 100_000 + "'",
    ],
    ids=lambda query: query[:40],
)
def test_what_cannot_be_resolved_is_undecided(query):
    assert answer("sql(query).read_only", query) is None
    assert answer("all(t in ['a'] for t in sql(query).tables)", query) is None


@pytest.mark.parametrize(
    ("query", "reads"),
    [
        ("SELECT * FROM a JOIN Salaries s ON true", True),
        ('SELECT (SELECT max(x) FROM hr."salaries")', True),
        ("WITH salaries AS (SELECT * FROM salaries) SELECT * FROM salaries", True),
        ("SELECT * FROM salaries, (WITH salaries AS (SELECT 1) SELECT 1) t", True),
        ("SELECT 1 WHERE (1, 2) IN salaries", True),
        ("SELECT 1 WHERE 1 NOT IN main.salaries", True),
        ("SELECT 1 WHERE 1 IN 'salaries'", True),
        ("SHOW COLUMNS FROM salaries", True),
        ("WITH salaries AS (SELECT 1) SELECT * FROM salaries", False),
        ("SELECT salaries FROM a WHERE b = 'salaries'", False),
    ],
)
def test_tables_are_the_real_ones(query, reads):
    assert answer("'salaries' in sql(query).tables", query) is reads


def test_written_tables_and_statements_are_told_apart():
    query = "INSERT INTO log SELECT * FROM a; DELETE FROM b WHERE c IN (SELECT c FROM d)"
    assert answer("sql(query).writes == ['b', 'log']", query) is True
    assert answer("sql(query).statements == ['insert', 'delete']", query) is True
    assert answer("'a' in sql(query).writes", "UPDATE (SELECT * FROM a) t SET b = 1") is True
    assert answer("sql(query, 'tsql').read_only", "SELECT TOP 5 * FROM [a]") is True


def test_a_query_is_not_logged(caplog):
    assert answer("sql(query).read_only", "CREATE USER eve PASSWORD 'hunter2'") is False
    assert "hunter2" not in caplog.text
