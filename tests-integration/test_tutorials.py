"""Follow each tutorial as a reader does: save its files, type its commands, compare the output."""

import os
import re
import signal
import socket
import subprocess
import sys
import tomllib
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PAGES = sorted(ROOT.glob("docs/tutorials/*.md"))
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.S | re.M)
PLACEHOLDER = re.compile(r"\b(?:APPROVAL|CALL)_ID\b")
PORTS = ("8000", "8001")


def tidy(text):
    """Without the padding of columns, whose width depends on the ids and times in them."""
    return "".join(" ".join(line.split()) + "\n" for line in text.splitlines())


def pattern_of(shown):
    """`...` stands for any lines when it is alone on its line, and otherwise for one word."""
    pattern = re.escape(tidy(shown))
    pattern = re.sub(r"^\\\.\\\.\\\.\\\n", lambda _: r"(?:.*\n)*", pattern, flags=re.M)
    pattern = pattern.replace(r"\.\.\.", r"\S+")
    return PLACEHOLDER.sub(lambda name: rf"(?P<{name[0]}>[\w:.-]+)", pattern)


class Reader:
    def __init__(self, folder, scratch, stack):
        self.folder, self.scratch, self.stack = folder, scratch, stack
        self.env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        self.exports = scratch / "exports"
        self.exports.touch()
        with ExitStack() as sockets:
            free = [sockets.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in PORTS]
            self.values = {p: str(s.getsockname()[1]) for p, s in zip(PORTS, free, strict=True)}

    def filled(self, text):
        names = "|".join(self.values)
        return re.sub(rf"\b({names})\b", lambda name: self.values[name[0]], text)

    def save(self, name, include):
        source = ROOT / re.fullmatch(r'--8<-- "(.+)"\n', include)[1]
        (self.folder / name).write_text(self.filled(source.read_text()))

    def type(self, commands, shown):
        script = f'. "$0"\n{self.filled(commands)}export -p > "$0"'
        done = subprocess.run(
            ["bash", "-ec", script, self.exports],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, commands + done.stdout + done.stderr
        assert [line for line in done.stderr.splitlines() if "Killed" not in line] == []
        found = re.fullmatch(pattern_of(self.filled(shown)), tidy(done.stdout))
        assert found, f"{commands}printed\n{done.stdout}but the page shows\n{shown}"
        self.values |= found.groupdict()

    async def leave_running(self, commands, shown, eventually):
        log = self.scratch / f"{abs(hash(commands))}.log"
        with log.open("w") as output:
            terminal = subprocess.Popen(
                ["bash", "-ec", self.filled(commands)],
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.stack.callback(close, terminal)
        pattern = re.compile(pattern_of(self.filled(shown)))
        with suppress(TimeoutError):
            await eventually(lambda: pattern.match(tidy(log.read_text())) or terminal.poll())
        assert pattern.match(tidy(log.read_text())), log.read_text()


def close(terminal):
    with terminal, suppress(ProcessLookupError):
        os.killpg(terminal.pid, signal.SIGKILL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
async def test_a_tutorial_goes_as_its_page_says(page, tmp_path, eventually):
    (folder := tmp_path / "tutorial").mkdir()
    # The first block installs what this environment already has.
    _, *blocks = BLOCK.findall(page.read_text())
    with ExitStack() as stack:
        reader = Reader(folder, tmp_path, stack)
        while blocks:
            language, title, body = blocks.pop(0)
            if language != "sh":
                reader.save(title, body)
                continue
            shown = blocks.pop(0)[2] if blocks and blocks[0][0] == "text" else ""
            if title.startswith("Leave this running"):
                await reader.leave_running(body, shown, eventually)
            else:
                reader.type(body, shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_tutorial_starts_by_installing_extras_that_exist(page):
    _, title, commands = BLOCK.search(page.read_text()).groups()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = re.search(r"checkout\[(.+)\]", commands)[1].split(",")
    assert title == "Install" and set(extras) <= set(project["optional-dependencies"])
