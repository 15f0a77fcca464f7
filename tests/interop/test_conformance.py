"""The official conformance suite, against the program as a client and against serve."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import LOUPE, listening

HERE = Path(__file__).parent
SUITE = f"{os.environ['PEERS']}/node_modules/@modelcontextprotocol/conformance/dist/index.js"
DRIVER = "exec " + shlex.join([sys.executable, "-B", str(HERE / "conformance_driver.py")])
# Extensions that the program does not have. No revision requires them.
UNSUPPORTED = {"dpop", "dpop-nonce", "enterprise-managed-authorization", "wif-jwt-bearer"}
OPTIONAL = {"client-credentials-basic", "client-credentials-jwt", "json-schema-2020-12-preservation"}
# A client that does nothing would pass these, so their checks are counted exactly.
CHECKS = {"initialize": 1, "tools_call": 2, "http-standard-headers": 10, "http-custom-headers": 18, "sse-retry": 3}


def conformance(folder: Path, *args: str) -> dict[str, list[dict[str, str]]]:
    """Gives the checks of each scenario."""
    command = ["node", "--require", str(HERE / "loopback.cjs"), SUITE, *args, "-o", str(folder)]
    subprocess.run(command, check=False, timeout=600)
    results = folder.rglob("checks.json")
    return {re.sub(r"-\d{4}-\d\d-\d\dT.*", "", file.parent.name): json.loads(file.read_text()) for file in results}


@pytest.mark.parametrize(
    ("choice", "required"),
    [("--requirements=2025-11-25", 18), ("--requirements=2026-07-28", 32), ("--suite=backcompat", 2)],
)
def test_every_required_client_scenario_passes(tmp_path: Path, choice: str, required: int) -> None:
    scenarios = conformance(tmp_path, "client", "--command", DRIVER, "--timeout", "300000", choice)
    assert len(scenarios.keys() - UNSUPPORTED - OPTIONAL) == required
    assert "backcompat" in choice or OPTIONAL <= scenarios.keys()
    for name in scenarios.keys() - UNSUPPORTED:
        tally = Counter(check["status"] for check in scenarios[name])
        assert (tally["FAILURE"], tally["WARNING"]) == (0, 0), (name, scenarios[name])
        assert tally["SUCCESS"] == CHECKS.get(name, tally["SUCCESS"]) > 0, name


@pytest.fixture(scope="module")
def gateway() -> Iterator[str]:
    with listening(lambda port: [LOUPE, "serve", "--demo", "-s", "helpdesk", "--http", port]) as origin:
        yield f"{origin}/mcp"


@pytest.mark.parametrize(
    ("revision", "scenario", "passes"),
    [
        ("2025-11-25", "server-initialize", 3),
        ("2025-11-25", "server-session-lifecycle", 3),
        ("2025-11-25", "server-sse-multiple-streams", 1),
        ("2025-11-25", "ping", 2),
        ("2025-11-25", "tools-list", 3),
        ("2025-11-25", "dns-rebinding-protection", 2),
        ("2026-07-28", "server-stateless", 24),
        ("2026-07-28", "server-sse-multiple-streams", 1),
        ("2026-07-28", "tools-list", 4),
        ("2026-07-28", "http-header-validation", 14),
        ("2026-07-28", "dns-rebinding-protection", 2),
    ],
)
def test_serve_passes_what_needs_no_fixture(
    tmp_path: Path, gateway: str, revision: str, scenario: str, passes: int
) -> None:
    args = ["server", "--url", gateway, "--scenario", scenario, "--spec-version", revision]
    (checks,) = conformance(tmp_path, *args).values()
    failures = [check for check in checks if check["status"] == "FAILURE"]
    assert all(check["errorMessage"].startswith("Not testable") for check in failures), failures
    assert sum(check["status"] == "SUCCESS" for check in checks) >= passes
