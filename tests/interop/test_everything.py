"""The reference server of the initialize era."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import listening, loupe, tui

SERVER = f"{os.environ['PEERS']}/node_modules/@modelcontextprotocol/server-everything/dist/index.js"
LOOPBACK = str(Path(__file__).with_name("loopback.cjs"))


@pytest.fixture(scope="module", params=["stdio", "streamableHttp", "sse"])
def server(request: pytest.FixtureRequest) -> Iterator[list[str]]:
    if request.param == "stdio":
        yield ["--", "node", SERVER]
    else:
        with listening(lambda _: ["node", "--require", LOOPBACK, SERVER, request.param]) as origin:
            yield ["--url", f"{origin}/sse" if request.param == "sse" else f"{origin}/mcp"]


def test_tools_are_listed_without_a_complaint(server: list[str]) -> None:
    listed = loupe("tools", "--json", *server)
    assert {"echo", "get-sum", "get-tiny-image"} <= {tool["name"] for tool in json.loads(listed.stdout)}
    assert listed.stderr == ""


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_every_older_revision(server: list[str], revision: str) -> None:
    called = loupe("call", "echo", "message=né 007", "--protocol", revision, *server)
    assert (called.stdout, called.stderr) == ("Echo: né 007\n", "")


def test_content_progress_and_errors(server: list[str]) -> None:
    assert "[image · image/png" in loupe("call", "get-tiny-image", *server).stdout
    assert "2 of 2" in loupe("call", "trigger-long-running-operation", "duration=0.2", "steps=2", *server).stderr
    assert "validation" in loupe("call", "get-sum", "a=x", "--force", *server, code=1).stdout


@pytest.mark.parametrize("size", [(160, 45), (80, 24)])
def test_nine_keys(server: list[str], size: tuple[int, int]) -> None:
    with tui(server, size) as screen:
        screen.sees("3 echo ").press("/sum\r2\t3\r").sees("The sum of 2 and 3 is 5.").sees('{"a":2,"b":3}')


def test_a_question_is_answered_in_a_form(server: list[str]) -> None:
    with tui(server) as screen:
        screen.press("/elicitation-req").sees("3 trigger-elicitation-request").press("\r\r").sees(" asks")
        screen.press("Sample\r").sees("Name: Sample")
