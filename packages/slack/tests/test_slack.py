import copy
import time
from types import SimpleNamespace

import httpx2
import pytest

import agent_adapter as aa
from agent_adapter.backends.slack import SlackNotifier
from agent_adapter.errors import ConfigError

FINANCE = {"groups": ["finance"]}
USERS = {f"U{name.upper()}": aa.Principal(name, claims=FINANCE) for name in ("ann", "bob", "ray")}
USERS["UOLGA"] = aa.Principal("olga", claims={"groups": ["cfo"]})


@pytest.fixture
async def team(slack):
    """`team(approvers, port, **notifier's options)` gives an executor's calls and its buttons."""
    ports = []

    def make(approvers=None, port=(), **options):
        registry, paid = aa.Registry(), []

        @registry.tool(confirm=True, approvers=approvers)
        def refund(amount: int, note: str = "", password: str = "hunter2") -> None:
            """Refund."""
            paid.append(amount)

        options = {"signing_secret": slack.secret, "channel": "#desk", "users": USERS, **options}
        notifier = SlackNotifier(slack.client, **options)
        ports.append(aa.DeferredApproval(aa.MemoryApprovalStore(), notify=notifier, **dict(port)))
        executor = aa.Executor(registry, approval=ports[-1])
        transport = httpx2.ASGITransport(notifier.app(executor))

        async def park(note=""):
            call = aa.ToolCall(name="refund", arguments={"amount": 500, "note": note})
            parked = await executor.run_call(call, executor.context(user_id="ray"))
            await executor.approval.outbox.flush()
            return parked.approval_id

        async def post(request):
            async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as http:
                status = (await http.post("/slack", **request)).status_code
            await executor.approval.outbox.flush()
            return status

        return SimpleNamespace(executor=executor, paid=paid, park=park, post=post)

    yield make
    for port in ports:
        port.outbox.stop()


async def test_two_people_approve_and_the_message_follows(slack, team):
    desk = team(FINANCE | {"count": 2})
    waiting, (message,) = await desk.park(), slack.messages
    assert "hunter2" not in str(message) and '"amount": 500' in slack.text(message)
    as_posted = copy.deepcopy(message)
    for user in ("URAY", "UOLGA", "USTRANGER", "UANN", "UANN"):
        assert await desk.post(slack.click(message, "Approve", user)) == 200
    assert "Approved so far by: ann" in slack.text(message)
    await desk.post(slack.click(message, "Approve", "UBOB"))
    assert "Approved by: ann, bob" in slack.text(message) and slack.buttons(message) == {}
    await desk.post(slack.click(as_posted, "Deny", "UOLGA"))
    told = [text for _, text in slack.whispers]
    starts = ["Nothing was", "Nothing was", "You are not", "Your approval", "Your approval"]
    assert all(map(str.startswith, told, starts)) and told[-1].endswith("approved by ann, bob.")
    assert (await desk.executor.resume(waiting)).ok and desk.paid == [500]


@pytest.mark.parametrize("forgery", [{"secret": "another"}, {"age_s": 600}])
async def test_a_request_that_slack_did_not_just_sign_decides_nothing(slack, team, forgery):
    desk = team()
    await desk.park()
    assert await desk.post(slack.click(slack.messages[0], "Approve", "UANN", **forgery)) == 401
    assert await desk.post({"content": b"\xff"}) == 401
    assert len(await desk.executor.pending()) == 1


async def test_a_button_from_before_an_edit_approves_nothing(slack, team):
    desk = team(FINANCE | {"count": 2})
    waiting, (message,) = await desk.park(), slack.messages
    stale = slack.click(message, "Approve", "UBOB")
    edit = aa.Decision(approved=True, edited_args={"amount": 900})
    await desk.executor.decide(waiting, edit, decided_by=USERS["UANN"])
    await desk.post(stale)
    assert "edited the call since" in slack.whispers[0][1] and '"amount": 900' in slack.text(
        message
    )
    await desk.post(slack.click(message, "Approve", "UBOB"))
    assert (await desk.executor.resume(waiting)).ok and desk.paid == [900]


async def test_a_calls_text_is_never_markup(slack, team):
    await team().park("<!channel> *paid* <https://evil.example|click>\u202e\nApproved by: ann")
    (message,) = slack.messages
    parts = [element for part in message["blocks"][0]["elements"] for element in part["elements"]]
    assert {part["type"] for part in parts} == {"text"} and "<" not in message["text"]
    lines = slack.text(message).split("\n")
    assert all(line.isprintable() and not line.startswith("Approved") for line in lines)


@pytest.mark.parametrize(("length", "options"), [(3000, {}), (0, {"include_arguments": False})])
async def test_what_is_not_shown_whole_can_only_be_denied_or_opened(slack, team, length, options):
    desk = team(inbox_url="https://tools.example/review", **options)
    waiting, (message,) = await desk.park("x" * length), slack.messages
    assert list(slack.buttons(message)) == ["Deny", "Open"] and "amount" not in slack.text(message)
    assert slack.buttons(message)["Open"]["url"].endswith(waiting)
    assert (
        await desk.post(slack.click(message, "Open", "UANN")) == 200
        and await desk.executor.pending()
    )
    await desk.post(slack.click(message, "Deny", "UANN"))
    assert "Denied by: ann" in slack.text(message)


async def test_a_request_is_reminded_of_escalated_and_expired(slack, team, monkeypatch):
    rule, now = FINANCE | {"escalate_to": "cfo", "escalate_after_s": 900}, time.time
    port = {"remind_every_s": 800, "expires_after_s": 1000}
    desk = team(rule, port, channels={"finance": "#money", "cfo": "#board"})
    await desk.park()
    for seconds in (801, 901, 1001):
        monkeypatch.setattr(time, "time", lambda seconds=seconds: now() + seconds)
        await desk.executor.approval.outbox.flush()
    said = [(m["channel"], "thread_ts" in m, m["text"].split()[0]) for m in slack.messages]
    first, reply = ("Cmoney", False, "Expired:"), ("Cmoney", True, "This")
    assert said == [first, reply, ("Cboard", False, "Expired:"), reply]


async def test_slacks_refusal_is_logged_by_name_and_the_notice_is_kept(
    slack, team, caplog, eventually
):
    slack.refusal = "not_in_channel"
    await team().park()
    assert "not_in_channel" in caplog.text and slack.messages == []
    slack.refusal = ""
    await eventually(lambda: slack.messages)


@pytest.mark.parametrize(
    "wrong", [{"signing_secret": ""}, {"users": {"U1": "ann"}}, {"inbox_url": "javascript:x"}]
)
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(ConfigError, match=next(iter(wrong))):
        SlackNotifier("xoxb-x", **{"signing_secret": "s", "channel": "#c", "users": {}, **wrong})
