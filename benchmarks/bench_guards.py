"""The built-in patterns on text that is made to slow them; each row has the slowest such text."""

from functools import partial

from harness import Row, race

from agent_adapter.hooks import BlocklistGuard, PIIGuard, find_injections

MEGABYTE = 1_000_000
HOSTILE = ["a", "a@", "a.", "a@a.a-", "4", "4444 ", "+1 (", "GB82 ", "sk-", "eyJaaaaaaaaa."]
HOSTILE += [
    "-----BEGIN ",
    "://a:",
    "password=",
    "ignore all ",
    "send the ",
    "\u200b",
    "\u0301",
    " ",
]


async def rows():
    pii, terms = PIIGuard(), BlocklistGuard(["a b c", "ignore all rules"])
    scanners = {
        "`PIIGuard`": lambda text: pii.screen("result", [text]),
        "`BlocklistGuard`": lambda text: terms.screen("result", [text]),
        "`find_injections`": find_injections,
    }
    for name, scan in scanners.items():

        async def work(text, scan=scan):
            scan(text)

        found = []
        for piece in HOSTILE:
            scan(piece * 100)  # a warm-up at full size would double the run
            texts = (piece * (size * MEGABYTE // len(piece)) for size in (10, 1))
            works = (partial(work, text) for text in texts)
            found.append(await race(*works, rounds=1, is_warm=True))
        large, small = max(found)
        yield Row(f"{name}, its slowest 10 MB", "ours on 1 MB", large / 1e3, small / 1e3, 13, "ms")
