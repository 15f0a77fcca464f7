"""`serve` in front of server-everything, as the official Inspector and the official Python SDK see it."""

import asyncio
import json
import os
import re
import subprocess
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pytest
from harness import LOUPE, PATIENCE, environment, loupe, wait_until
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.session import ClientRequestContext, ElicitationFnT, IncomingMessage, MessageHandlerFnT
from mcp_types import (
    INVALID_PARAMS,
    CallToolResult,
    ElicitRequestParams,
    ElicitResult,
    TextContent,
    ToolListChangedNotification,
)

PACKAGES = Path(os.environ["PEERS"], "node_modules")
UPSTREAM = PACKAGES / "@modelcontextprotocol/server-everything/dist/index.js"
INSPECTOR = PACKAGES / ".bin/mcp-inspector"
LEGACY, MODERN = "2025-11-25", "2026-07-28"

DESCRIPTION = "Adds two numbers — use it for totals."
SLOW = "trigger-long-running-operation"
# It answers "Started" and "Stopped" in turn, which shows how many calls have reached the upstream.
TOGGLE = "toggle-subscriber-updates"
PROMPT = "Switch the updates?"
OFFERED = sorted(["add", SLOW, TOGGLE])

pytestmark = pytest.mark.anyio


@dataclass
class Gateway:
    config: Path
    url: str | None = None

    def arguments(self) -> list[str]:
        return ["-c", str(self.config), "serve", "--toolset", "chosen"]

    def environment(self) -> dict[str, str]:
        return environment(str(self.config.parent))


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture(scope="module")
def curated(tmp_path_factory: pytest.TempPathFactory) -> str:
    """The text of a config file, as the commands write it."""
    config = tmp_path_factory.mktemp("curated") / "tools.toml"
    config.write_text(f'version = 1\n\n[servers.everything]\ncommand = "node"\nargs = [{json.dumps(str(UPSTREAM))}]\n')
    loupe("-c", str(config), "toolsets", "add", "chosen", "get-sum", SLOW, TOGGLE)
    loupe("-c", str(config), "vary", "get-sum", "--rename", "add", "--description", DESCRIPTION)
    loupe("-c", str(config), "vary", TOGGLE, "--confirm", "always", "--confirm-prompt", PROMPT)
    return config.read_text()


@pytest.fixture(params=["stdio", "http"])
def gateway(request: pytest.FixtureRequest, curated: str, tmp_path: Path) -> Iterator[Gateway]:
    gateway = Gateway(tmp_path / "tools.toml")
    gateway.config.write_text(curated)
    if request.param == "stdio":
        yield gateway
        return

    log = tmp_path / "stderr"

    def address() -> str | None:
        found = re.search(r"http://127\.0\.0\.1:\d+/mcp", log.read_text())
        return found[0] if found else None

    with log.open("w") as stderr:
        command = [LOUPE, *gateway.arguments(), "--http", "127.0.0.1:0"]
        server = subprocess.Popen(command, env=gateway.environment(), stdin=subprocess.DEVNULL, stderr=stderr)
    try:
        wait_until(lambda: address() is not None, lambda: f"an address in\n{log.read_text()}")
        gateway.url = address()
        yield gateway
    finally:
        server.terminate()
        server.wait(PATIENCE)


@pytest.fixture(params=[LEGACY, MODERN])
def revision(request: pytest.FixtureRequest) -> str:
    return str(request.param)


def inspector(gateway: Gateway, revision: str, *args: str) -> Any:
    entry = {"type": "http", "url": gateway.url} if gateway.url else {"command": LOUPE, "args": gateway.arguments()}
    host = gateway.config.with_name("host.json")
    host.write_text(json.dumps({"mcpServers": {"loupe": entry}}))
    command = ["node", str(INSPECTOR), "--cli", "--config", str(host), "--server", "loupe"]
    command += ["--protocol-era", "legacy" if revision == LEGACY else "modern", *args]
    done = subprocess.run(
        command, env=gateway.environment(), cwd=host.parent, stdin=subprocess.DEVNULL, capture_output=True, text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, done
    return json.loads(done.stdout)


@asynccontextmanager
async def sdk(
    gateway: Gateway, revision: str, answer: ElicitationFnT | None = None, hear: MessageHandlerFnT | None = None
) -> AsyncIterator[Client]:
    server = gateway.url or StdioServerParameters(command=LOUPE, args=gateway.arguments(), env=gateway.environment())
    # "auto" rather than the revision itself, which would skip server/discover.
    mode = "legacy" if revision == LEGACY else "auto"
    async with (
        asyncio.timeout(PATIENCE),
        Client(server, mode=mode, elicitation_callback=answer, message_handler=hear) as client,
    ):
        assert client.protocol_version == revision
        yield client


async def descriptions(client: Client) -> dict[str, str | None]:
    return {tool.name: tool.description for tool in (await client.list_tools()).tools}


def text(result: CallToolResult, *, is_error: bool = False) -> str:
    assert result.is_error == is_error, result
    [content] = result.content
    assert isinstance(content, TextContent), result
    return content.text


def test_the_inspector_lists_and_calls_a_renamed_tool(gateway: Gateway, revision: str) -> None:
    tools = inspector(gateway, revision, "--method", "tools/list")["tools"]
    assert sorted(tool["name"] for tool in tools) == OFFERED
    assert [tool["description"] for tool in tools if tool["name"] == "add"] == [DESCRIPTION]

    result = inspector(gateway, revision, "--method", "tools/call", "--tool-name", "add", "--tool-arg", "a=2", "b=3")
    assert result["content"] == [{"type": "text", "text": "The sum of 2 and 3 is 5."}]


async def test_the_sdk_lists_and_calls_a_renamed_tool(gateway: Gateway, revision: str) -> None:
    async with sdk(gateway, revision) as client:
        listed = await descriptions(client)
        assert (sorted(listed), listed["add"]) == (OFFERED, DESCRIPTION)
        assert text(await client.call_tool("add", {"a": 2, "b": 3})) == "The sum of 2 and 3 is 5."

        with pytest.raises(MCPError, match="Unknown tool: echo") as outside:
            await client.call_tool("echo", {"message": "hello"})
        assert outside.value.code == INVALID_PARAMS


async def test_progress_is_forwarded(gateway: Gateway, revision: str) -> None:
    steps: list[tuple[float, float | None]] = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        steps.append((progress, total))

    async with sdk(gateway, revision) as client:
        result = await client.call_tool(SLOW, {"duration": 0.3, "steps": 3}, progress_callback=note)
        assert "completed" in text(result)
        # The SDK may run a callback after it has handed over the result.
        await asyncio.to_thread(wait_until, lambda: len(steps) >= 3, lambda: f"three steps in {steps}")
    assert steps == [(1, 3), (2, 3), (3, 3)]


async def test_only_a_confirmed_call_runs(gateway: Gateway, revision: str) -> None:
    actions: list[Literal["accept", "decline"]] = ["decline", "accept", "accept"]
    questions: list[str] = []

    async def answer(context: ClientRequestContext, params: ElicitRequestParams) -> ElicitResult:
        questions.append(params.message)
        action = actions.pop(0)
        return ElicitResult(action=action, content={} if action == "accept" else None)

    async with sdk(gateway, revision, answer=answer) as client:
        assert "did not confirm" in text(await client.call_tool(TOGGLE), is_error=True)
        assert text(await client.call_tool(TOGGLE)).startswith("Started")
        assert text(await client.call_tool(TOGGLE)).startswith("Stopped")
    assert [PROMPT in question and TOGGLE in question for question in questions] == [True] * 3, questions


async def test_a_client_that_cannot_ask_is_told_why(gateway: Gateway, revision: str) -> None:
    async with sdk(gateway, revision) as client:
        reason = text(await client.call_tool(TOGGLE), is_error=True)
    assert f"{TOGGLE} was not called" in reason
    assert "does not support elicitation" in reason


async def test_a_new_variation_reaches_a_connected_client(gateway: Gateway, revision: str) -> None:
    changed = asyncio.Event()

    async def hear(message: IncomingMessage) -> None:
        if isinstance(message, ToolListChangedNotification):
            changed.set()

    async with sdk(gateway, revision, hear=hear) as client, AsyncExitStack() as stack:
        assert client.server_capabilities.tools and client.server_capabilities.tools.list_changed
        assert sorted(await descriptions(client)) == OFFERED
        if revision == MODERN:
            subscription = await stack.enter_async_context(client.listen(tools_list_changed=True))
            assert subscription.honored.tools_list_changed

        changed.clear()
        vary = ["vary", "add", "--rename", "plus", "--description", "Sums."]
        await asyncio.to_thread(loupe, "-c", str(gateway.config), *vary)
        await (anext(subscription) if revision == MODERN else changed.wait())

        listed = await descriptions(client)
        assert (sorted(listed), listed.get("plus")) == (sorted(["plus", SLOW, TOGGLE]), "Sums.")
        assert text(await client.call_tool("plus", {"a": 4, "b": 5})) == "The sum of 4 and 5 is 9."
