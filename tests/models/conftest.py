import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ctxlab.models import Endpoint
from tests.fakes.models import SMALL


@pytest.fixture(scope="session")
def real_server(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        SMALL,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    log = tmp_path_factory.mktemp("serve") / "log"
    with log.open("w") as out, subprocess.Popen([*command, "--dtype", "float32"], stdout=out, stderr=out) as server:
        try:
            deadline = time.monotonic() + 180
            while True:
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield Endpoint(SMALL, f"http://127.0.0.1:{port}/v1", counts_with=SMALL)
        finally:
            server.kill()
