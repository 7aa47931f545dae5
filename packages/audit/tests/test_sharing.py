"""A log that replicas share, how long it is kept, searching it, and its feeds."""

import asyncio
import json
import time

import pytest
from click.testing import CliRunner

import agent_adapter as aa
from agent_adapter.audit import (
    AuditEntry,
    AuditLogInvalid,
    CallerNames,
    FileAuditStore,
    JsonLinesFeed,
    OtlpFeed,
    StateAuditStore,
    SyslogFeed,
    audit,
    read_entries,
    search,
    verify,
)
from agent_adapter.audit._commands import audit as command
from agent_adapter.policy import load_policy
from agent_adapter.state import Delete, MemoryStateStore, Put
from agent_adapter.tracing import Event

KEY, DAY_S = "k" * 32, 86400
RULES = [
    {"name": "no-spam", "tools": "mail", "allow": False, "when": "to == 'all'"},
    {"name": "large", "tools": "refund", "confirm": "amount > 100", "approvers": {"count": 2}},
]


def entry(number):
    return AuditEntry("custom.step", time.time(), data={"number": number})


def numbers(log):
    return [record["data"]["number"] for record in read_entries(log, KEY)]


@pytest.fixture
def later(monkeypatch):
    now = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: now() + seconds)


async def test_replicas_add_to_one_log_through_an_outage_and_a_kill(link):
    flaky = link()
    first, second = StateAuditStore(flaky, key=KEY), StateAuditStore(link(), key=KEY)
    first.write(entry(0))
    second.write(entry(1))
    flaky.is_cut = True
    with pytest.raises(OSError, match="hunter2"), first.batch():
        first.write(entry(2))
    flaky.is_cut = False
    first.write(entry(3))
    first.close()
    assert numbers(link()) == [0, 1, 2, 3] and not verify(link(), KEY).sealed
    second.close()
    assert verify(link(), KEY).sealed
    with pytest.raises(AuditLogInvalid, match="another key"):
        StateAuditStore(link(), key="x" * 32)


def test_a_commit_that_arrived_unheard_is_not_made_twice():
    class Deaf(MemoryStateStore):
        drops = False

        async def commit(self, writes):
            is_made = await super().commit(writes)
            if self.drops:
                self.drops = False
                raise OSError("no reply")
            return is_made

    store = StateAuditStore(state := Deaf(), key=KEY)
    state.drops = True
    with pytest.raises(OSError, match="no reply"), store.batch():
        store.write(entry(0))
    store.write(entry(1))
    store.close()
    assert numbers(state) == [0, 1]


@pytest.mark.parametrize("harm", ["first", "middle", "last", "head", "edit"])
async def test_a_change_to_a_shared_log_is_caught(harm):
    store = StateAuditStore(state := MemoryStateStore(), key=KEY, keep_days=30)
    for number in range(3):
        store.write(entry(number))
    batches, (head,) = [(await state.find(kind)).records for kind in ("audit-batch", "audit-chain")]
    victim = {"first": batches[0], "last": batches[2], "head": head}.get(harm, batches[1])
    lines = [line.replace('"number":1', '"number":7') for line in batches[1].body]
    edited = Put(victim.key, lines, victim.version, labels=victim.labels, order=victim.order)
    await state.commit([edited if harm == "edit" else Delete(victim.key, victim.version)])
    assert not verify(state, KEY).ok
    store.close()


@pytest.mark.parametrize("kind", ["folder", "store"])
def test_old_entries_go_and_the_rest_still_verifies(kind, tmp_path, later):
    log = tmp_path if kind == "folder" else MemoryStateStore(clock=lambda: time.time())
    store = (FileAuditStore if kind == "folder" else StateAuditStore)(log, key=KEY, keep_days=2.5)
    for day in range(5):
        later(day * DAY_S)
        store.write(entry(day))
    store.close()
    assert numbers(log) == [2, 3, 4] and verify(log, KEY).sealed
    if kind == "folder":
        min(tmp_path.glob("w*.jsonl")).unlink()
        later(9 * DAY_S)
        again = FileAuditStore(log, key=KEY, keep_days=2.5)
        again.write(entry(9))
        again.close()
        assert "is missing" in verify(log, KEY).summary()


@pytest.fixture
async def history(shop, tmp_path):
    """Two replicas, each with a folder of its own, and the state that has the callers' names."""
    state = tmp_path / "state.db"
    one, two = (
        aa.Executor(shop.registry, state=state, policy=load_policy({"rules": RULES}))
        for _ in range(2)
    )
    folders = [tmp_path / name for name in "ab"]
    logs = [
        audit(e, folder=f, key=KEY, all_calls=True, feeds=[CallerNames(state)])
        for e, f in zip((one, two), folders, strict=True)
    ]

    async def call(user, tool, **arguments):
        return await one.run_call(
            aa.ToolCall(name=tool, arguments=arguments), one.context(user_id=user)
        )

    await call("ann", "mail", to="bob")
    await call("ann", "mail", to="all")
    await call("bob", "nothing")
    large = (await call("bob", "refund", order="A", amount=500)).approval_id
    await one.decide(large, True, decided_by="fay")
    await two.resume(large, True, decided_by="gus")
    await call("bob", "refund", order="B")
    for log in logs:
        log.stop()
    return folders, state, one


async def test_a_search_says_who_did_what_under_which_rule_and_approved_by_whom(history):
    folders, state, executor = history

    def found(**filters):
        calls = search(folders, names=state, key=KEY, **filters)
        return [
            (c.caller, c.tool, c.decision, c.rules, c.decided_by, c.outcome)
            for c in calls
            if c.action == "call"
        ]

    assert found() == [
        ("ann", "mail", "allowed", [], [], "ok"),
        ("ann", "mail", "denied", ["no-spam"], [], "approval-denied"),
        ("bob", "nothing", "refused", [], [], "tool-not-found"),
        ("bob", "refund", "approved", ["large"], ["fay", "gus"], "ok"),
        ("bob", "refund", "pending", [], [], ""),
    ]
    everything = found()
    assert found(caller="ann") == everything[:2] and found(tool="ref*") == everything[3:]
    assert (
        found(decision="denied") == everything[1:2] and found(decided_by="gus") == everything[3:4]
    )
    assert found(until="2020-01-01") == [] and found(since="2020-01-01") == everything
    await aa.erase_caller(executor, "ann")
    assert len(found(caller="ann")) == 2 and "ann" not in [caller for caller, *_ in found()]


async def test_the_command_searches_several_logs(history):
    folders, state, _ = history
    line = ["search", *map(str, folders), "--state", str(state), "--decision", "approved"]
    said = await asyncio.to_thread(CliRunner(env={"AA_AUDIT_KEY": KEY}).invoke, command, line)
    assert said.output.splitlines()[1].split()[1:] == [
        "bob",
        "refund",
        "approved",
        "large",
        "fay,",
        "gus",
        "ok",
    ]


async def test_each_feed_gets_every_entry_as_one_record_also_after_an_outage(
    shop, tmp_path, eventually
):
    logs_pb2 = pytest.importorskip("opentelemetry.proto.collector.logs.v1.logs_service_pb2")
    from google.protobuf.json_format import Parse

    streams, datagrams, posts, loop = [], [], [], asyncio.get_running_loop()

    async def syslog(reader, writer):
        streams.append(await reader.readexactly(int(await reader.readuntil(b" "))))
        writer.close()

    async def collector(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        posts.append(await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0])))
        writer.write(
            b"HTTP/1.1 %d x\r\ncontent-length: 0\r\n\r\n" % (503 if len(posts) == 1 else 200)
        )
        writer.close()

    class Udp(asyncio.DatagramProtocol):
        def datagram_received(self, data, address):
            datagrams.append(data)

    udp, _ = await loop.create_datagram_endpoint(Udp, local_addr=("127.0.0.1", 0))
    async with (
        await asyncio.start_server(syslog, "127.0.0.1") as tcp,
        await asyncio.start_server(collector, "127.0.0.1") as http,
    ):
        feeds = [
            JsonLinesFeed(tmp_path / "feed.jsonl"),
            SyslogFeed(f"tcp://127.0.0.1:{tcp.sockets[0].getsockname()[1]}"),
            SyslogFeed(f"udp://127.0.0.1:{udp.get_extra_info('sockname')[1]}"),
            OtlpFeed(f"http://127.0.0.1:{http.sockets[0].getsockname()[1]}/v1/logs"),
        ]
        executor = aa.Executor(shop.registry)
        log = audit(executor, folder=tmp_path / "log", key=KEY, all_calls=True, feeds=feeds)
        await executor.run("mail", {"to": "x"}, executor.context(user_id="ann\n<13>forged"))
        await eventually(lambda: streams and datagrams and len(posts) == 2)
        await asyncio.to_thread(log.stop)
    udp.close()
    (line,) = (tmp_path / "feed.jsonl").read_text().splitlines()
    assert json.loads(line).items() >= {"tool": "mail", "caller_name": "ann\n<13>forged"}.items()
    assert (
        streams == datagrams
        and streams[0].startswith(b"<110>1 ")
        and streams[0].endswith(line.encode())
    )
    request = Parse(posts[1], logs_pb2.ExportLogsServiceRequest())
    assert request.resource_logs[0].scope_logs[0].log_records[0].body.string_value == line


def test_a_search_tells_what_a_gateway_logs(tmp_path, monkeypatch):
    monkeypatch.setenv("AA_AUDIT_KEY", KEY)
    refused = {"status": "error", "error_kind": "run-limit-exceeded", "attempts": 0}
    happenings = [
        ("tool.requested", "cut-off", {"tool": "read"}),
        ("tool.requested", "stopped", {"tool": "send"}),
        ("tool.error", "stopped", {"tool": "send", **refused}),
        ("tool.error", "", {"tool": "unknown", **refused, "error_kind": "tool-not-found"}),
        ("login.failed", "", {"reason": "expired", "count": 1, "client": "192.0.2.7"}),
        ("settings.refused", "", {"source": "gateway.yaml"}),
        ("lock.changed", "", {"source": "desk", "tool": "send", "change": "new"}),
    ]
    with audit(aa.Executor(), folder=tmp_path, all_calls=True) as log:
        for moment, (action, call_id, facts) in enumerate(happenings):
            log.emit(Event(action, "run", call_id, ts=moment, data=facts))

    def found(*options):
        said = CliRunner().invoke(command, ["search", str(tmp_path), *options]).output
        return [" ".join(line.replace(" - ", " ").split()[1:]) for line in said.splitlines()[1:]]

    assert found("--action=call") == [
        "read allowed -",
        "send refused run-limit-exceeded",
        "unknown refused tool-not-found",
    ]
    assert found("--client=192.0.2.7") == ["login.failed refused reason: expired, count: 1"]
    assert found("--action=settings.*") == ["settings.refused refused source: gateway.yaml"]
    assert found("--limit=1") == ["lock.changed send source: desk, change: new"]
