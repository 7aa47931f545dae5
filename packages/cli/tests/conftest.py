import json
import sys
from types import SimpleNamespace

import pytest

from agent_adapter.cli import main

SHOP = '''
import agent_adapter as aa

registry = aa.Registry()
paid = []

@registry.tool(confirm=True, effects="write")
def refund(amount: int, note: str = "", password: str = "") -> str:
    """Refund an amount."""
    paid.append(amount)
    return f"refunded {amount}"

@registry.tool(portable=False)
def label(tags: dict) -> list:
    """Label."""
    return sorted(tags)
'''


@pytest.fixture
def cli(tmp_path, monkeypatch, capsysbinary):
    """Run the command line in a folder that has `shop.py`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "shop.py").write_text(SHOP)

    def run(*arguments, expect=0):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        raw, err = capsysbinary.readouterr()
        out = raw.decode(errors="replace")
        assert ended.value.code == expect, out + err.decode()
        data = json.loads(out) if "--json" in arguments else None
        return SimpleNamespace(out=out, raw=raw, err=err.decode(), json=data)

    yield run
    sys.modules.pop("shop", None)
