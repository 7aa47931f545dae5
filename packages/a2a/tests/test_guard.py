"""Every name and address here meets only a stand-in resolver and a stand-in transport."""

import asyncio
import gzip

import httpx
import pytest
from google.protobuf.json_format import MessageToDict

import agent_adapter as aa
from agent_adapter.errors import IntegrationError
from agent_adapter.integrations.a2a import (
    HostRefused,
    ResponseTooLarge,
    agent_card,
    call_remote,
    connect_a2a,
)

HOME, PUBLIC = "https://agent.example", "93.184.216.34"


class Network:
    def __init__(self, *addresses, points_to=HOME, reply=None):
        self.addresses, self.sent, self.reply = addresses or [PUBLIC], [], reply
        self.card = MessageToDict(agent_card(aa.Registry(), url=points_to))

    async def resolve(self, host):
        return self.addresses

    def answer(self, request):
        self.sent.append(request)
        message = {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": "hello"}]}
        said = {"jsonrpc": "2.0", "id": 1, "result": {"message": message}}
        return self.reply or httpx.Response(
            200, json=self.card if request.method == "GET" else said
        )

    def connect(self, url=HOME, **options):
        transport = httpx.MockTransport(self.answer)
        return connect_a2a(url, http_transport=transport, resolver=self.resolve, **options)


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1", "10.0.0.1", "100.64.0.1", "::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1"],
)
async def test_a_private_address_needs_leave(address):
    network = Network(PUBLIC, address)
    with pytest.raises(HostRefused, match="allow_private"):
        await network.connect()
    assert network.sent == []
    await (await network.connect(allow_private=True)).aclose()
    assert len(network.sent) == 1


@pytest.mark.parametrize("address", ["169.254.1.1", "fe80::1", "0.0.0.0", "::ffff:169.254.1.1"])
async def test_a_link_local_address_needs_its_host_to_be_trusted(address):
    network = Network(address)
    for url in (HOME, str(httpx.URL(HOME).copy_with(host=address))):
        with pytest.raises(HostRefused, match="only trusted_hosts"):
            await network.connect(url, allow_private=True)
    assert network.sent == []
    await (await network.connect(trusted_hosts=["Agent.example"])).aclose()


async def test_a_request_goes_to_the_address_that_was_checked_each_time():
    network = Network()
    async with await network.connect() as connection:
        assert await call_remote(connection, "s", ["hi"]) == "hello"
        network.addresses = ["10.0.0.1"]
        with pytest.raises(HostRefused):
            await call_remote(connection, "s", ["hi"])
    went = [(r.url.host, r.headers["host"], r.extensions["sni_hostname"]) for r in network.sent]
    assert went == [(PUBLIC, "agent.example", "agent.example")] * 2


async def test_a_card_cannot_send_credentials_elsewhere():
    with pytest.raises(HostRefused, match="allow_cross_origin"):
        await Network(points_to="https://other.example").connect()
    with pytest.raises(HostRefused, match="plain http"):
        await Network(points_to="http://other.example").connect(allow_cross_origin=True)
    network = Network(points_to="https://10.0.0.1")
    async with await network.connect(allow_cross_origin=True) as connection:
        with pytest.raises(HostRefused, match="private"):
            await call_remote(connection, "s", ["hi"])


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (httpx.Response(302, headers={"location": "https://other.example"}), "redirects"),
        (httpx.Response(401), "headers="),
        (httpx.Response(200, text="<html>"), "not an agent card"),
        (httpx.Response(200, json=[]), "not an agent card"),
        (httpx.Response(200, json={}), "none of the bindings"),
    ],
)
async def test_what_is_not_a_card_is_named(reply, message):
    network = Network(reply=reply)
    with pytest.raises(IntegrationError, match=message):
        await network.connect()
    assert len(network.sent) == 1


async def test_a_response_is_bounded_in_size_and_time():
    async def endless(chunk):
        while True:
            yield chunk
            await asyncio.sleep(0)

    with pytest.raises(ResponseTooLarge, match="max_response_bytes"):
        await Network(reply=httpx.Response(200, content=endless(b" " * 65536))).connect()
    packed = httpx.Response(200, content=gzip.compress(b"{}"), headers={"content-encoding": "gzip"})
    with pytest.raises(ResponseTooLarge, match="compressed"):
        await Network(reply=packed).connect()
    with pytest.raises(IntegrationError, match="Timeout"):
        await Network(reply=httpx.Response(200, content=endless(b""))).connect(timeout_s=0.05)
