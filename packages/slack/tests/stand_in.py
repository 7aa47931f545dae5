"""Slack, as far as an app that posts messages with buttons can tell."""

import hashlib
import hmac
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

from slack_sdk import WebClient
from slack_sdk.models.blocks import Block


class Slack(ThreadingHTTPServer):
    secret = "a-signing-secret"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/api/"
        self.messages, self.whispers, self.refusal = [], [], ""
        self.client = WebClient("xoxb-test", base_url=self.url)
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *exception):
        self.shutdown()
        super().__exit__(*exception)

    def answer(self, method, sent):
        if self.refusal:
            return {"ok": False, "error": self.refusal}
        for block in Block.parse_all(sent["blocks"]):
            block.validate_json()
        if method == "chat.postEphemeral":
            self.whispers.append((sent["user"], sent["text"]))
            return {"ok": True}
        if method == "chat.postMessage":
            # A name goes in, and an id comes back, which alone `chat.update` takes.
            channel = "C" + sent["channel"].removeprefix("#").removeprefix("C")
            self.messages.append(sent | {"channel": channel, "ts": f"17.{len(self.messages)}"})
            return {"ok": True, "channel": channel, "ts": self.messages[-1]["ts"]}
        for message in self.messages:
            if (message["channel"], message["ts"]) == (sent["channel"], sent["ts"]):
                message.update(sent)
                return {"ok": True}
        return {"ok": False, "error": "message_not_found"}

    @staticmethod
    def text(message):
        parts = message["blocks"][0]["elements"]
        return "\n".join(element["text"] for part in parts for element in part["elements"])

    @staticmethod
    def buttons(message):
        blocks = [block for block in message["blocks"] if block["type"] == "actions"]
        return {button["text"]["text"]: button for block in blocks for button in block["elements"]}

    def click(self, message, label, user, *, secret=secret, age_s=0):
        """The body and the headers of the request that Slack makes for a press of a button."""
        where = {"type": "message", "channel_id": message["channel"], "message_ts": message["ts"]}
        payload = {"type": "block_actions", "user": {"id": user}, "container": where}
        payload["actions"] = [self.buttons(message)[label]]
        body, now = urlencode({"payload": json.dumps(payload)}), str(int(time.time() - age_s))
        signed = hmac.new(secret.encode(), f"v0:{now}:{body}".encode(), hashlib.sha256)
        headers = {
            "X-Slack-Request-Timestamp": now,
            "X-Slack-Signature": f"v0={signed.hexdigest()}",
        }
        return {"content": body.encode(), "headers": headers}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["content-length"])))
        body = json.dumps(self.server.answer(self.path.rpartition("/")[2], sent)).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
