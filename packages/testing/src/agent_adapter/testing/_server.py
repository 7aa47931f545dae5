"""A model server that answers four providers' APIs from one script."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self
from urllib.parse import unquote

from agent_adapter.errors import ConfigError

from ._http import Exchange, Listener
from ._request import ServerRequest
from ._script import Failure, Hang, Reply, Script, ScriptError, as_step
from ._wires._anthropic import AnthropicWire
from ._wires._chat import ChatWire
from ._wires._gemini import GeminiWire
from ._wires._gemini_caches import create_cache
from ._wires._responses import ResponsesWire
from ._wires._wire import Refused, Wire, token

_Steps = Sequence[Any] | Callable[[ServerRequest], Any]
_POLL_SECONDS = 0.01
_CHARACTERS_PER_TOKEN = 4


class ScriptedServer:
    """Serves OpenAI Chat Completions and Responses, Anthropic Messages and Gemini on loopback.

    Use it in a `with` block. Leaving the block raises what the script raised, or `ScriptError`
    if it ran out, since a client may have swallowed the HTTP error.

    Args:
        script: A list of steps, one per accepted request, or a function from the
            `ServerRequest` to a step. A step is text, a `Call`, a list of calls, a `Reply`, a
            `Failure`, a `Hang`, or a function that returns one of these.
        api_key: The only key to accept; by default any key, or none, will do.
        check: Whether to refuse the requests that the real provider refuses.

    Attributes:
        requests: Every model request so far, refused ones too, oldest first.
        gemini_caches: Gemini's cached contents by name; remove one to let it expire.
    """

    def __init__(
        self, script: _Steps = (), *, api_key: str | None = None, check: bool = True
    ) -> None:
        self.requests: list[ServerRequest] = []
        self._script = Script[ServerRequest](script)
        self._api_key = api_key
        self._check = check
        self.gemini_caches: dict[str, dict[str, Any]] = {}
        gemini = GeminiWire(self.gemini_caches)
        self._wires: list[Wire] = [ChatWire(), ResponsesWire(), AnthropicWire(), gemini]
        self._listener: Listener | None = None
        self._url = ""
        self._errors: list[BaseException] = []

    @property
    def url(self) -> str:
        """The base URL for Anthropic and Gemini clients.

        Raises:
            ConfigError: The server has not been started.
        """
        if not self._url:
            raise ConfigError("the ScriptedServer has no address yet: use `with`, or call start()")
        return self._url

    @property
    def openai_url(self) -> str:
        """The base URL for OpenAI clients."""
        return f"{self.url}/v1"

    @property
    def unused(self) -> list[Any]:
        """The steps that no request has reached."""
        return self._script.unused

    def play(self, script: _Steps) -> None:
        """Answer later requests from `script`.

        Args:
            script: The steps, in order.
        """
        self._script = Script[ServerRequest](script)

    def assert_finished(self) -> None:
        """Check that the script was played to its end.

        Raises:
            ScriptError: A request was refused, or a step was missing or unused.
        """
        if refusals := [request.refusal for request in self.requests if request.refusal]:
            raise ScriptError(f"the server refused {len(refusals)} requests: {refusals}")
        self._script.assert_finished()

    def start(self) -> Self:
        """Listen on a free loopback port."""
        if self._listener is None:
            self._listener = Listener(self._serve)
            self._url = f"http://127.0.0.1:{self._listener.server_address[1]}"
        return self

    def stop(self) -> None:
        """Close the port and every connection, hanging ones too."""
        listener, self._listener = self._listener, None
        if listener is not None:
            listener.stop()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exc_info: object) -> None:
        self.stop()
        errors, self._errors = self._errors, []
        if errors:
            raise errors[0]

    def _serve(self, exchange: Exchange, body: bytes) -> None:
        route = unquote(exchange.path.partition("?")[0]).rstrip("/")
        wire = next((wire for wire in self._wires if route.endswith(wire.routes)), None)
        if route.endswith("/cachedContents") and exchange.command == "POST":
            key = exchange.headers.get("x-goog-api-key", "")
            exchange.send_json(200, create_cache(self.gemini_caches, json.loads(body), key))
            return
        if wire is None or exchange.command != "POST":
            _serve_other(exchange, route, body)
            return
        headers = {name.lower(): value for name, value in exchange.headers.items()}
        request = ServerRequest(api=wire.api, path=exchange.path, headers=headers)
        failure = self._admit(wire, request, body)
        request.refusal = failure.message if failure else ""
        self.requests.append(request)
        step = failure or self._next_step(request, exchange.server)
        if isinstance(step, Failure):
            wait = {} if step.retry_after is None else {"retry-after": f"{step.retry_after:g}"}
            exchange.send_json(step.status, wire.error(step), wait)
        elif step is not None:
            _send_reply(exchange, wire, request, step)

    def _admit(self, wire: Wire, request: ServerRequest, body: bytes) -> Failure | None:
        try:
            request.body = json.loads(body)
            wire.read(request)
            if self._api_key not in (None, request.api_key):
                return wire.bad_key(request.api_key)
            if self._check:
                wire.check(request)
        except Refused as refused:
            return refused.failure
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            return Failure(400, f"The request is malformed ({type(error).__name__}: {error}).")
        return None

    def _next_step(self, request: ServerRequest, listener: Listener) -> Reply | Failure | None:
        try:
            step = self._script.take(request)
            while isinstance(step, Hang):
                step.reached.set()
                while not step.released.wait(_POLL_SECONDS):
                    if listener.stopping.is_set():
                        return None
                step = step.then
            step = as_step(step)
            if isinstance(step, Reply | Failure):
                return step
            raise ScriptError(
                f"a server's step is text, a Call, a list of calls, a Reply, a Failure or a Hang, "
                f"got {type(step).__name__}"
            )
        except BaseException as error:  # pytest.fail() is no Exception
            self._errors.append(error)
            # Clients do not retry a 400.
            return Failure(400, f"The server's script failed: {error!r}")


def _send_reply(exchange: Exchange, wire: Wire, request: ServerRequest, reply: Reply) -> None:
    calls = [
        replace(call, id=wire.call_prefix + token()) if call.id is None else call
        for call in reply.calls
    ]
    whole = wire.reply(request, replace(reply, calls=calls))
    if not request.stream:
        exchange.send_json(200, whole, cut=reply.cut_after is not None)
        return
    frames = list(wire.frames(request, reply, whole))
    if reply.cut_after is not None:
        frames = frames[:-1][: reply.cut_after]
        if reply.cut_by == "error":
            frames.append(wire.error_frame(Failure(500, "The server failed while streaming.")))
    exchange.send_events(frames, cut=reply.cut_after is not None and reply.cut_by == "drop")


def _serve_other(exchange: Exchange, route: str, body: bytes) -> None:
    """What clients ask beside a model call; it uses no step."""
    tokens = len(body) // _CHARACTERS_PER_TOKEN
    if route.endswith(("/messages/count_tokens", "/responses/input_tokens")):
        exchange.send_json(200, {"input_tokens": tokens})
    elif route.endswith(":countTokens"):
        exchange.send_json(200, {"totalTokens": tokens})
    elif route.endswith("/models"):
        exchange.send_json(200, {"object": "list", "data": [], "models": [], "has_more": False})
    else:
        message = f"The scripted server has no {exchange.command} {route}."
        exchange.send_json(404, {"error": {"type": "not_found_error", "message": message}})
