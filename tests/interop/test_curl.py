"""Copied curl commands, pasted into a shell."""

import base64
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import pytest
from harness import PATIENCE, listening, loupe
from test_everything import LOOPBACK, SERVER

AWKWARD = "it's $(touch ran) `x` \\ \"q\" ! é"


def paste(command: str, folder: Path, shell: str = "sh", **variables: str) -> str:
    script = folder / "pasted.sh"
    script.write_text(command)
    env = {"PATH": os.environ["PATH"], **variables}
    done = subprocess.run([shell, script], env=env, cwd=folder, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, ""), command
    assert not (folder / "ran").exists()
    return done.stdout


def result_of(response: str) -> Any:
    messages = [line.removeprefix("data: ") for line in response.splitlines() if '"result"' in line]
    return json.loads(messages[-1])["result"]


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_it_opens_its_own_session(tmp_path: Path, shell: str) -> None:
    with listening(lambda _: ["node", "--require", LOOPBACK, SERVER, "streamableHttp"]) as origin:
        command = loupe("call", "echo", f"message={AWKWARD}\n", "--as", "curl", "--url", f"{origin}/mcp").stdout
        assert result_of(paste(command, tmp_path, shell))["content"][0]["text"] == f"Echo: {AWKWARD}\n"


def test_it_mirrors_headers_for_a_modern_server(tmp_path: Path) -> None:
    server = str(Path(__file__).with_name("fastmcp_server.py"))
    with listening(lambda port: [sys.executable, "-B", server, port]) as origin:
        command = loupe("call", "route", f"region={AWKWARD}", "--as", "curl", "--url", f"{origin}/mcp").stdout
        assert result_of(paste(command, tmp_path))["content"][0]["text"] == f"routed to {AWKWARD}"


class Mirror(BaseHTTPRequestHandler):
    """A server behind a redirect, whose tool answers with the HTTP request that it got."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        seen = {"query": parse_qs(urlsplit(self.path).query), "headers": dict(self.headers), "request": request}
        tools = [{"name": "t", "inputSchema": {"type": "object"}}]
        result = {"supportedVersions": ["2026-07-28"], "tools": tools, **seen}
        self.send_response(200 if self.path.startswith("/mcp/") else 307)
        self.send_header("location", self.path.replace("/mcp", "/mcp/"))
        self.end_headers()
        self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode())


@pytest.fixture
def mirror() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_credentials_are_variables_and_any_value_fits(tmp_path: Path, mirror: str) -> None:
    arguments = {"secret": "ab", "text": "x" * 200_000}
    (tmp_path / "arguments").write_text(json.dumps(arguments))
    url = f"http://me:old-password@{mirror}/mcp?api_key=old%2Bkey&tags[]=a b"
    flags = ["--name", "web", "--url", url, "-H", "X-Token: xyz", "-H", "X-Empty:"]
    command = loupe("call", "t", "--args", f"@{tmp_path}/arguments", "--as", "curl", *flags).stdout
    assert not any(secret in command for secret in ["old-password", "old+key", "old%2Bkey", "xyz", '"ab"'])

    values = {"WEB_SECRET": AWKWARD, "WEB_API_KEY": "a&b=c d", "WEB_TOKEN": "t'1", "WEB_PASSWORD": "p@ss/"}
    seen = result_of(paste(command, tmp_path, "sh", **values))
    headers = {name.lower(): value for name, value in seen["headers"].items()}
    assert seen["request"]["params"]["arguments"] == {**arguments, "secret": AWKWARD}
    assert seen["query"] == {"api_key": ["a&b=c d"], "tags[]": ["a b"]}
    assert (headers["x-token"], headers["x-empty"]) == ("t'1", "")
    assert headers["authorization"] == "Basic " + base64.b64encode(b"me:p@ss/").decode()
