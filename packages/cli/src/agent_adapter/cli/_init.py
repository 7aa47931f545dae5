"""`agent-adapter init`."""

from __future__ import annotations

import json
import re
from importlib.metadata import distribution
from pathlib import Path
from string import Template
from urllib.parse import urlsplit
from urllib.request import url2pathname

import click

from agent_adapter.errors import ConfigError

from ._output import json_option, say, say_json

_TEMPLATES = Path(__file__).with_name("_templates")
# pip needs the address of each distribution of ours, also of one that another only depends on.
# They are listed, since their metadata may be in a repository that has not been fetched yet.
_STANDARD = ["core", "controls", "flows", "integrations", "models", "telemetry", "cli"]
_FOR_TESTS = ["testing", "documents"]
_NEEDS = {  # template -> what it needs besides our distribution of that name
    "fastapi": ["fastapi", "uvicorn"],
    "pydantic-ai": ["pydantic-ai-slim[openai]"],
    "adk": ["openai"],
    "agno": ["openai"],
    "strands": ["openai"],
    "crewai": [],
}


def _installed_from() -> str:
    """Our names are not on the index, so a project installs them from where this one came."""
    origin = json.loads(distribution("agent-adapter-cli").read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}"
    if not origin.get("url", "").startswith("file:"):
        raise ConfigError("cannot tell where Agent Adapter was installed from: pass --source")
    path = Path(url2pathname(urlsplit(origin["url"]).path))
    return str(path.parents[1] if "dir_info" in origin else path.parent)


def _requirement(name: str, source: str) -> str:
    if source.startswith("git+"):
        return f"agent-adapter-{name} @ {source}#subdirectory=packages/{name}"
    folder = Path(source).expanduser().absolute()
    wheels = sorted(folder.glob(f"agent_adapter_{name.replace('-', '_')}-*.whl"))
    if not wheels and not (folder / "packages" / name).is_dir():
        raise ConfigError(
            f"{source} has no agent-adapter-{name}: give --source a checkout, a folder of its "
            "wheels, or a git+ URL"
        )
    return (
        f"agent-adapter-{name} @ {(wheels[-1] if wheels else folder / 'packages' / name).as_uri()}"
    )


def _files(template: str, name: str, source: str) -> dict[str, str]:
    is_web = template == "fastapi"
    own = [*_STANDARD, *([] if is_web else [template, *_FOR_TESTS])]
    needs = [*(_requirement(n, source) for n in own), *_NEEDS[template], "pytest"]
    values = {
        "name": name,
        "requirements": "\n".join([*needs, *["httpx2"] * is_web]),
        "run": "API_TOKEN=... REVIEWER_TOKEN=... uvicorn app:app"
        if is_web
        else 'OPENAI_API_KEY=... python app.py "Refund order B2."',
    }
    chosen = [*(_TEMPLATES / "common").iterdir(), *(_TEMPLATES / "fastapi").iterdir()]
    if not is_web:
        chosen = [*(_TEMPLATES / "common").iterdir(), _TEMPLATES / "agent/test_app.py.in"]
    files = {file.stem.replace("dot-", "."): file.read_text("utf-8") for file in chosen}
    if not is_web:
        files["app.py"] = (_TEMPLATES / f"agent/{template}.py.in").read_text("utf-8")
    return {file: Template(text).substitute(values) for file, text in sorted(files.items())}


@click.command()
@click.argument("template", type=click.Choice(list(_NEEDS)))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--source", help="A checkout, wheel folder or git+ URL; by default, this one's.")
@json_option
def init(template: str, folder: Path, source: str | None, as_json: bool) -> None:
    """Write a starter project, with tools, an approval and a test, in FOLDER."""
    name = re.sub(r"[^\w.-]+", "-", folder.resolve().name)
    files = _files(template, name, source or _installed_from())
    if taken := [file for file in files if (folder / file).exists()]:
        raise ConfigError(f"{folder} already has {', '.join(taken)}: choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for file, text in files.items():
        (folder / file).write_text(text, "utf-8")
    if as_json:
        return say_json({"folder": folder, "files": list(files)})
    steps = "python -m venv .venv && . .venv/bin/activate\n  pip install -r requirements.txt"
    return say(f"Wrote {', '.join(files)}. Next:\n\n  cd {folder}\n  {steps}\n  pytest")
