import asyncio
import random
import re
import string

import pytest
from pydantic import BaseModel
from stdnum import iban, numdb

import agent_adapter as aa
from agent_adapter.errors import ConfigError, GuardrailBlocked
from agent_adapter.hooks import BlocklistGuard, CallableGuard, GuardVerdict, PIIGuard
from agent_adapter.models import TextDelta
from agent_adapter.testing import Call, ScriptedModel
from agent_adapter.tracing import EventLog

MAIL, CARD = "ada@example.com", "4111 1111 1111 1111"
ASK = [aa.Message(role="user", content="hello")]


def redacted(text, guard=None):
    verdict = (guard or PIIGuard()).screen("result", [text])
    return text if verdict.allowed else verdict.replacement[0]


def returning(value, *hooks, **options):
    registry = aa.Registry()

    @registry.tool
    def fetch():
        """Fetch."""
        if isinstance(value, Exception):
            raise value
        return value

    return aa.Executor(registry, hooks=hooks, **options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"write to '{MAIL}'.", "write to '[email]'."),
        ("o'neil+x@mail.example.co.uk,b@c.org", "[email],[email]"),
        (f"card {CARD} 123", "card [card] 123"),
        ("2024 4111-1111-1111-1111", "2024 [card]"),
        ("paid with 4111.1111.1111.1111.", "paid with [card]."),
        ("4111.1111.1111.1111.123 or 6250.9410.0652.8599.008", "[card].123 or [card]"),
        ("4111 1111-1111 1111 12/27, 4111-1111 1111-1111", "[card] 12/27, [card]"),
        ("4111.1111.1111 1111, 4111-1111.1111.1111", "[card], [card]"),
        ("amex 3782.822463.10005", "amex [card]"),
        # The first four groups pass the checksum too.
        ("4008 4111-1111-1111-1111, 4008 4111.1111.1111.1111", "4008 [card], 4008 [card]"),
        ("卡号4111111111111111。", "卡号[card]。"),
        ("amex 3782 822463 10005", "amex [card]"),
        ("pay GB82 WEST 1234 5698 7654 32 today", "pay [iban] today"),
        ("de89370400440532013000", "[iban]"),
        ("+44 20 7946 0958 or (212) 555-0199 or 020 7946 0958", "[phone] or [phone] or [phone]"),
        ("key sk-" + "a1" * 12, "key [secret]"),
        ("AKIA" + "IOSFODNN7EXAMPLE", "[secret]"),
        ("Authorization: Bearer " + "x" * 24, "Authorization: Bearer [secret]"),
        ('{"password": "correct-horse"}', '{"password": "[secret]"}'),
        ("postgres://app:hunter2@db/shop", "postgres://app:[secret]@db/shop"),
        ("a -----BEGIN RSA PRIVATE KEY-----\nAB\n-----END RSA PRIVATE KEY----- b", "a [secret] b"),
    ],
)
def test_personal_data_is_found_and_the_rest_is_kept(text, expected):
    assert redacted(text) == expected
    assert redacted(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "4111 1111 1111 1112",
        "4111.1111.1111.1112 and 4111 1111-1111 1112",
        "at 4111.1111 1111.1111, from 4111.1111-1111.1111, or 4111 1111.1111 1111",
        "4111 1111-1111 1111.25 and 41111111.11111111",
        "v4111.1111.1111.1111, 1.4111.1111.1111.1111, 4111.1111.1111.1111.7, 4222.2222.2222.2",
        "ports 4111-1111 1111-1111 2000-2100, or 2000-2100 4111-1111 1111-1111",
        "GB83 WEST 1234 5698 7654 32",
        "on 2026-12-25 at 14:30:00, 01-02-2026",
        "192.168.100.200 and v1.222.333",
        "1766671328000 ms; 0.4111111111111111",
        "123e4567-e89b-12d3-a456-426614174000",
        "a task-list for risk-management-and-compliance, @home, 1 000 000 000",
    ],
)
def test_numbers_that_only_look_personal_pass(text):
    assert redacted(text) == text


def test_every_countrys_iban_is_found_unless_its_check_digits_are_wrong():
    draw, guard = random.Random(1), PIIGuard(kinds=["iban"])
    for _, country, _, properties, _ in numdb.get("iban").prefixes:
        body = "".join(
            "".join(
                draw.choices(string.ascii_uppercase if kind == "a" else string.digits, k=int(size))
            )
            for size, kind in re.findall(r"(\d+)!(.)", properties["bban"])
        )
        digits = iban.calc_check_digits(f"{country}00{body}")
        assert redacted(iban.format(country + digits + body), guard) == "[iban]", country
        wrong = f"{country}{(int(digits) + 1) % 97:02d}{body}"
        assert redacted(wrong, guard) == wrong


class Customer(BaseModel):
    name: str
    mail: str


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"a": [{"b": (MAIL, 5)}]}, {"a": [{"b": ["[email]", 5]}]}),
        ({MAIL: 1, "b@example.com": 2}, {"[email]": 1, "[email]#2": 2}),
        ({"card": 4111111111111111}, {"card": "[card]"}),
        (Customer(name="Ada", mail=MAIL), Customer(name="Ada", mail="[email]")),
        (MAIL.encode(), "[email]"),
        ([MAIL, aa.Image(b"x", "image/png")], ["[email]", aa.Image(b"x", "image/png")]),
        ({1, 2}, {1, 2}),
    ],
)
async def test_results_are_redacted_at_any_depth(value, expected):
    assert await returning(value, PIIGuard(action="redact")).run("fetch") == expected


@pytest.mark.parametrize(
    ("action", "says"), [("redact", r"no \[email\]"), ("block", "found email")]
)
async def test_a_tools_own_error_is_screened_too(action, says):
    with pytest.raises(aa.AdapterError, match=says):
        await returning(aa.ToolError(f"no {MAIL}"), PIIGuard(action=action)).run("fetch")


async def test_each_action_on_arguments(shop):
    log, asked = EventLog(), []
    port = aa.CallbackApproval(lambda request: asked.append(request.hint) or False)
    statuses = {}
    for action in ("block", "approve", "redact", "flag"):
        hooks = [PIIGuard(on="args", action=action)]
        executor = aa.Executor(shop.registry, hooks=hooks, approval=port, sink=log)
        result = await executor.run_call(aa.ToolCall(name="mail", arguments={"to": MAIL}))
        statuses[action] = result.status
        assert MAIL not in result.text
    assert statuses == {"block": "error", "approve": "denied", "redact": "ok", "flag": "ok"}
    assert shop.done == [("mail", "[email]"), ("mail", MAIL)]
    assert asked == ["PIIGuard: found email"]
    flagged = [(e.data["action"], e.data["kinds"]) for e in log.of_type("guardrail.flagged")]
    assert flagged == [(action, ["email"]) for action in ("approve", "redact", "flag")]
    assert log.of_type("guardrail.blocked")[0].data["guard"] == "PIIGuard"


async def test_a_redacted_call_that_parks_is_reviewed_and_run_as_redacted(shop, approvals):
    port, hooks = aa.DeferredApproval(approvals), [PIIGuard(action="redact")]
    executor = aa.Executor(shop.registry, hooks=hooks, approval=port)
    with pytest.raises(aa.ApprovalPending) as parked:
        await executor.run("refund", {"order": MAIL})
    assert parked.value.request.arguments["order"] == "[email]"
    assert (await executor.resume(parked.value.approval_id, True)).ok
    assert shop.done == [("refund", "[email]", 10)]


async def test_what_cannot_be_redacted_or_approved_is_blocked(shop):
    executor = aa.Executor(shop.registry, hooks=[PIIGuard(action="redact")])
    with pytest.raises(GuardrailBlocked, match="cannot be redacted"):
        await executor.run("refund", {"order": "A", "amount": 4111111111111111})
    for guard in (PIIGuard(action="approve"), CallableGuard(lambda *_: False, action="redact")):
        with pytest.raises(GuardrailBlocked):
            await returning(MAIL, guard, approval=aa.AutoApprove()).run("fetch")


async def test_a_function_can_give_a_replacement_and_a_broken_one_blocks():
    async def nothing(stage, payload):
        return GuardVerdict(False, "no", replacement=None)

    guard = CallableGuard(nothing, on="result", action="redact")
    assert await returning("x", guard).run("fetch") is None
    for broken in (lambda *_: 1 / 0, lambda *_: None, lambda *_: GuardVerdict("no")):
        with pytest.raises(GuardrailBlocked):
            await returning("x", CallableGuard(broken, action="flag")).run("fetch")


async def test_several_guards_work_together_around_a_loop(shop):
    def moderate(stage, payload):
        return "off topic" if "lottery" in str(payload) else True

    guards = [
        PIIGuard(kinds=["secret", "card"], on="args"),
        PIIGuard(on=("llm_request", "llm_response"), action="redact"),
        CallableGuard(moderate, on=("args", "llm_request")),
    ]
    executor = aa.Executor(shop.registry, hooks=guards)
    model = ScriptedModel([Call("mail", {"to": CARD}), f"Ask {MAIL}."])
    said = [aa.Message(role="user", content=f"I am {MAIL}")]
    result = await aa.run_tool_loop(model, shop.registry, said, executor=executor)
    assert (result.final.text, result.messages[-1].content) == ("Ask [email].",) * 2
    assert MAIL not in repr(model.requests) and CARD not in repr(model.requests)
    assert result.tool_results[0].error.kind == "guardrail-blocked" and shop.done == []
    with pytest.raises(GuardrailBlocked, match="off topic"):
        await executor.run("status", {"order": "lottery"})


@pytest.mark.parametrize(
    ("guard", "seen"),
    [
        (PIIGuard(action="redact"), "Write to [email] today"),
        (PIIGuard(), ""),
        (aa.GuardrailHook(lambda *_: False, on="llm_response"), ""),
        (PIIGuard(action="flag"), f"Write to {MAIL} today"),
    ],
)
async def test_streamed_text_is_held_until_it_has_passed(guard, seen):
    model = aa.Executor(hooks=[guard]).model(ScriptedModel([f"Write to {MAIL} today"]))
    pieces = []
    try:
        async for event in model.stream(aa.LLMRequest(messages=ASK)):
            pieces += [event.text] if isinstance(event, TextDelta) else []
    except GuardrailBlocked:
        assert not seen
    assert "".join(pieces) == seen


def test_a_blocklist_sees_through_case_spacing_and_invisible_characters():
    guard = BlocklistGuard(["Project Falcon", "c++", "機密"])
    assert redacted("PROJECT\n  fal\u200bcon, C++ and 社外機密です", guard) == (
        "[blocked], [blocked] and 社外[blocked]です"
    )
    assert redacted("project falconry", guard) == "project falconry"
    assert redacted("xfalcony", BlocklistGuard(["falcon"], whole_words=False)) == "x[blocked]y"
    assert "falcon" not in guard.screen("args", ["project falcon"]).reason


def test_own_patterns_and_placeholders():
    guard = PIIGuard(kinds=["ssn"], patterns={"badge": r"B-\d+"}, placeholder="<{kind}>")
    assert redacted(f"B-17 078-05-1120 {MAIL}", guard) == f"<badge> <ssn> {MAIL}"


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda: PIIGuard(kinds=["emails"]), "did you mean 'email'"),
        (lambda: PIIGuard(kinds=[]), "nothing to look for"),
        (lambda: PIIGuard(patterns={"x": "("}), "not a regular expression"),
        (lambda: PIIGuard(action="mask"), "action must be"),
        (lambda: PIIGuard(on="result", action="approve"), "only arguments"),
        (lambda: BlocklistGuard([" "]), "blank"),
    ],
)
def test_bad_settings_are_refused(make, says):
    with pytest.raises(ConfigError, match=says):
        make()


async def test_a_text_file_is_screened_like_any_text():
    registry, sheet = aa.Registry(), aa.File(data=b"ann,ann@example.com", media_type="text/csv")
    registry.wrap(lambda: sheet, name="export", description="Export.")
    redacted = await aa.Executor(registry, hooks=[PIIGuard(action="redact")]).run("export")
    assert redacted.data.startswith(b"ann,[") and b"@" not in redacted.data


@pytest.mark.parametrize("action", ["redact", "block"])
async def test_what_a_guard_hides_is_in_no_event_log_or_cache(action, caplog):
    registry, events, cache = aa.Registry(), EventLog(), aa.MemoryCache()
    kept, cache.set = [], lambda *entry: asyncio.sleep(0, kept.append(entry))

    @registry.tool(cache_ttl=60, cache_scope="global")
    def find(who: str) -> str:
        """Find someone."""
        return "bob@example.com"

    hooks = [aa.LoggingHook(), PIIGuard(action=action)]
    executor = aa.Executor(registry, hooks=hooks, sink=events, cache=cache)
    with caplog.at_level("INFO"):
        await executor.run_call(aa.ToolCall(name="find", arguments={"who": "ann@example.com"}))
    assert len(events.of_type("tool.start")) == 1
    assert "@example.com" not in f"{[event.data for event in events]} {caplog.text} {kept}"


async def test_a_broken_guard_stops_a_call_that_can_be_retried(shop):
    executor = aa.Executor(shop.registry, hooks=[aa.GuardrailHook(lambda *_: 1 / 0)])
    result = await executor.run_call(aa.ToolCall(name="mail", arguments={"to": "ann"}))
    assert (result.error.retryable, shop.done) == (True, [])
