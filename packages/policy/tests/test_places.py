import pytest

from agent_adapter.policy import Condition, ConditionError


def answer(text, **arguments):
    try:
        return Condition(text).evaluate(arguments)
    except ConditionError:
        return None


@pytest.mark.parametrize(
    ("path", "is_under"),
    [
        *[(p, True) for p in ("data", "data/", "data/new/file", "data/a/../b", "alias/file")],
        *[(p, False) for p in ("data/../secret", "data-old/a", "data/out/key", "data/out", ".")],
        ("data/out/../file", None),
        ("data/a\0b", None),
    ],
)
def test_a_path_is_resolved_before_it_is_compared(tmp_path, path, is_under):
    (tmp_path / "data").mkdir()
    (tmp_path / "secret").mkdir()
    (tmp_path / "data/out").symlink_to(tmp_path / "secret")
    (tmp_path / "alias").symlink_to(tmp_path / "data")
    folder = str(tmp_path / "data")
    assert answer("under(path, folder)", path=f"{tmp_path}/{path}", folder=folder) is is_under
    relative = {"path": path, "folder": folder, "home": str(tmp_path)}
    assert answer("under(path, folder, base=home)", **relative) is is_under


@pytest.mark.parametrize("path", ["", "~/a", "$HOME/a", "file:///etc/passwd"])
def test_a_path_that_programs_read_differently_is_undecided(path):
    assert answer("under(path, '.')", path=path) is None


@pytest.mark.parametrize(
    ("url", "is_in"),
    [
        *[(u, True) for u in ("https://api.example.com/a", "HTTP://A.B.Example.COM.:8080")],
        *[(u, True) for u in ("api.example.com", "https://bücher.test", "http://10.1.2.3/")],
        *[(u, True) for u in ("http://0x0a.1/", "http://167772161", "http://[::ffff:10.0.0.1]")],
        *[(u, False) for u in ("https://example.com", "https://api.example.com.evil.test")],
        *[(u, False) for u in ("https://evil.test/.example.com", "https://notexample.com")],
        *[
            (u, False)
            for u in ("https://a.example.com@evil.test", "https://evil.test#.example.com")
        ],
        *[
            (u, None)
            for u in ("https://evil.test\\@a.example.com", "https://evil.test\t.example.com")
        ],
        *[(u, None) for u in ("", "file:///etc/passwd", "https://evil.test%2f.example.com")],
    ],
)
def test_a_host_is_the_one_that_a_client_would_call(url, is_in):
    text = "host_in(url, ['*.example.com', 'xn--bcher-kva.test', '10.0.0.0/8'])"
    assert answer(text, url=url) is is_in


@pytest.mark.parametrize(
    ("to", "matches"),
    [
        ("ada@example.com", True),
        ("Ada@Example.COM", True),
        ("ada@example.com.evil.test", False),
        ("nobody", False),
        ("eve@evil.test, ada@example.com", None),
        ("eve@evil.test\nada@example.com", None),
    ],
)
def test_a_mail_pattern_matches_one_whole_address(to, matches):
    assert answer("matches(to, '*@example.com')", to=to) is matches
