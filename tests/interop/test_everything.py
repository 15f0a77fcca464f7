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


DOCUMENTS = ["architecture", "extension", "features", "how-it-works", "instructions", "startup", "structure"]
# By the name in the list: keys for its form, and then in turn what shows and the keys that answer it.
USES = {
    "echo": ["hi\r", "Echo: hi"],
    "get-annotated-message": ["success\r", "Operation completed"],
    "get-env": ["\r", "HOME"],
    "get-resource-links": ["\r", "link · "],
    "get-resource-reference": ["\r", "resource · demo://"],
    "get-structured-content": ["Chicago\r", "humidity"],
    "get-sum": ["2\t3\r", "is 5."],
    "get-tiny-image": ["\r", "image/png"],
    "gzip-file-as-resource": ["a.gz\tdata:text/plain;base64,aGk=\r", "link · a.gz"],
    "toggle-simulated-logging": ["\r", "Started simulated"],
    "toggle-subscriber-updates": ["\r", "Started simulated resource"],
    "trigger-long-running-operation": ["0.2\t2\r", "operation completed"],
    "get-roots-list": ["\r", "file:///"],
    "trigger-elicitation-request": ["\r", " asks", "Sample\r", "Name: Sample"],
    "trigger-url-elicitation": ["https://example.com/\r", "At example.com", "y", "User completed"],
    "trigger-sampling-request": ["hi\r", " asks", "Quince\r", "LLM sampling result"],
    "simulate-research-query": ["owls\ttrue\r", " asks", "\x1b[C\r", "Research Report"],
    **{f"{name}.md": ["\r", f"Result {name}.md"] for name in DOCUMENTS},
    "Dynamic Text Resource": ["7\r", "Resource 7"],
    "Dynamic Blob Resource": ["8\r", "resource · demo://resource/dynamic/blob/8"],
    "simple-prompt": ["\r", "This is a simple prompt"],
    "args-prompt": ["Oslo\r", "weather in Oslo"],
    "completable-prompt": ["", "Engineering · Sales", "\x0e\t", "Alice · Bob", "\x0e\r", "promote Alice"],
    "resource-prompt": ["Text\t9\r", "Resource 9"],
}


def test_every_tool_resource_and_prompt_is_used_on_screen() -> None:
    with tui(["--set", "roots.here=.", "--", "node", SERVER], (200, 50)) as screen:
        screen.sees(f" {len(USES)} ╮")
        for name, steps in USES.items():
            screen.press(f"\x1b2/{name}").sees(f"/ {name}").press("\r")
            for keys, text in zip(steps[::2], steps[1::2], strict=True):
                screen.press(keys).sees(text)
            screen.sees(f"Result {name} ").sees("─ ✓ ")
