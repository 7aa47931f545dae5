"""A hook for mkdocs that publishes `llms.txt`, and each page's Markdown with its examples in it."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
SNIPPET = re.compile(r'^--8<-- "(.+)"$', re.M)


def with_examples(markdown):
    return SNIPPET.sub(lambda found: (ROOT / found[1]).read_text("utf-8").rstrip(), markdown)


def pages_in(entry):
    if isinstance(entry, str):
        return [entry]
    parts = entry.values() if isinstance(entry, dict) else entry
    return [page for part in parts for page in pages_in(part)]


def on_post_build(config):
    docs, site = Path(config["docs_dir"]), Path(config["site_dir"])
    sections = {}
    for entry in config["nav"]:
        title, inner = next(iter(entry.items())) if isinstance(entry, dict) else ("", entry)
        for page in pages_in(inner):
            if not (docs / page).exists():  # the API reference is made from the source
                continue
            text = with_examples((docs / page).read_text("utf-8"))
            (site / page).parent.mkdir(parents=True, exist_ok=True)
            (site / page).write_text(text, "utf-8")
            heading = re.search(r"^# (.+)", text, re.M)[1]
            section = title if isinstance(inner, list) else "Start"
            sections.setdefault(section, []).append(f"- [{heading}]({page})")
    blocks = [f"# {config['site_name']}", f"> {config['site_description']}"]
    blocks += [f"## {title}\n\n" + "\n".join(links) for title, links in sections.items()]
    (site / "llms.txt").write_text("\n\n".join(blocks) + "\n", "utf-8")
