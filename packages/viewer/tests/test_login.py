import socket
import urllib.request
from urllib.error import HTTPError

import pytest

pytest.importorskip("agent_adapter.server")

APP = """
from agent_adapter.server import SignIn

url = "https://viewer.example.com"
sign_in = SignIn("https://login.example.com", url=url, client_id="web", approver_groups="leads")
"""


def test_with_sign_in_the_viewer_wants_a_session_and_its_own_host(python, tmp_path):
    (tmp_path / "app.py").write_text(APP)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    main = "import runpy; runpy.run_module('agent_adapter', run_name='__main__')"
    viewer = python(main, "ui", "--sign-in=app:sign_in", f"--port={port}", "--no-browser")
    assert viewer.stdout.readline() == "The viewer is at https://viewer.example.com/#/runs\n"
    for host, status in [("viewer.example.com", 401), ("other.example.com", 421)]:
        asked = urllib.request.Request(f"http://127.0.0.1:{port}/api/runs", headers={"Host": host})
        with pytest.raises(HTTPError) as refused:
            urllib.request.urlopen(asked)
        with refused.value:
            assert refused.value.code == status
