import os
import shutil
import subprocess
import tempfile
from contextlib import aclosing
from pathlib import Path

import pytest

from agent_adapter.stores.sqlalchemy import SQLAlchemyStateStore
from agent_adapter.testing.services import postgres_server


@pytest.fixture(scope="module")
def secured():
    """The URL of a Postgres with TLS, and its self-signed certificate."""
    with tempfile.TemporaryDirectory() as folder:
        certificate, key = Path(folder, "server.crt"), Path(folder, "server.key")
        make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
        make += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
        subprocess.run(make, check=True, capture_output=True)
        for path in (folder, certificate, key) if os.geteuid() == 0 else ():
            shutil.chown(path, "nobody")
        settings = ("ssl=on", f"ssl_cert_file={certificate}", f"ssl_key_file={key}")
        with postgres_server(*(f"--{setting}" for setting in settings)) as server:
            yield server.url, certificate


async def now(url):
    async with aclosing(SQLAlchemyStateStore(url)) as store:
        return await store.now()


@pytest.mark.parametrize(
    "options", ["sslmode=require&channel_binding=require", "sslmode=verify-full&sslrootcert=system"]
)
async def test_a_hosts_url_works_only_with_a_server_that_the_system_trusts(
    secured, options, monkeypatch
):
    url, certificate = secured
    with pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"):
        await now(f"{url}?{options}")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert await now(f"{url}?{options}") > 0


async def test_a_url_can_name_its_own_authority(secured):
    url, certificate = secured
    assert await now(f"{url}?channel_binding=require&sslrootcert={certificate}") > 0
