"""A FastMCP server with pydantic models, which speaks 2026-07-28."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import listening, loupe, tui

SERVER = [sys.executable, "-B", str(Path(__file__).with_name("fastmcp_server.py"))]


@pytest.fixture(scope="module", params=["stdio", "http"])
def server(request: pytest.FixtureRequest) -> Iterator[list[str]]:
    if request.param == "stdio":
        yield ["--", *SERVER]
    else:
        with listening(lambda port: [*SERVER, port]) as origin:
            yield ["--url", f"{origin}/mcp"]


def test_pydantic_reads_what_was_typed(server: list[str]) -> None:
    pairs = ["lines[0].item=007", "lines[0].size=large", "payment.method=invoice", "payment.days=30"]
    pairs += ["position[0]=1.5", "position[1]=2", "stock.pears=6", "due=2027-03-04"]
    called = loupe("call", "place", *[f"order.{pair}" for pair in pairs], "--json", *server)
    result = json.loads(called.stdout)
    assert (result["resultType"], called.stderr) == ("complete", "")
    assert result["structuredContent"] == {
        "lines": [{"item": "007", "quantity": 1, "size": "large"}],
        "payment": {"method": "invoice", "days": 30},
        "position": [1.5, 2.0],
        "stock": {"pears": 6},
        "due": "2027-03-04",
    }


def test_a_recursive_model(server: list[str]) -> None:
    pairs = [f"outline{'.parts[0]' * level}.heading=1" for level in range(3)]
    assert loupe("call", "depth", *pairs, *server).stdout == "3\n"


def test_mirrored_headers_progress_errors_and_tags(server: list[str]) -> None:
    assert loupe("call", "route", "region= né", *server).stdout == "routed to  né\n"
    assert "2 of 2" in loupe("call", "count", "steps=2", *server).stderr
    assert loupe("call", "refuse", *server, code=1).stdout == "out of stock\n"
    assert loupe("tools", "--tag", "shop", *server).stdout.split()[0] == "place"


def test_an_input_round_and_a_cancellation(server: list[str]) -> None:
    with tui(server) as screen:
        screen.sees("3 place ").press("/confirm\r\r").sees(" asks")
        screen.sees("Which colour?").press("teal\r").sees('colour: "teal"')
        screen.press("\x1b2/count\r9999\t0.05\r").sees("of 9999").press("\x03").sees("Cancelled")
        screen.press("\x1b2/refuse\r\r").sees("out of stock")
