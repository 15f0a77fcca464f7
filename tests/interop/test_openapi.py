"""OpenAPI documents that others have written: FastAPI's own, and GitHub's."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import listening, loupe

GITHUB = Path(os.environ["PEERS"], "api.github.com.json")
METHODS = ["get", "post", "put", "delete", "head", "patch", "options", "trace"]


@pytest.fixture(scope="module")
def orchard() -> Iterator[list[str]]:
    with listening(lambda port: [sys.executable, str(Path(__file__).with_name("fastapi_app.py")), port]) as origin:
        yield ["--kind", "openapi", "--name", "orchard", "--set", f"document={origin}/openapi.json"]


def test_a_fastapi_app_is_called_through_its_own_document(orchard: list[str]) -> None:
    find = ["call", "orchard_find_tree", "queryParameters.tag[0]=a&b", "queryParameters.tag[1]=é +"]
    find += ["headerParameters.x-team=blue", *orchard]
    assert json.loads(loupe(*find, "pathParameters.name=50% #1?").stdout) == ["50% #1?", "a&b", "é +", "blue"]
    assert "No such tree" in loupe(*find, "pathParameters.name=none", code=1).stdout
    planted = loupe("call", "orchard_plant_tree", "body.name=007", "body.grafts[0].name=b", *orchard)
    assert json.loads(planted.stdout)["grafts"] == [{"name": "b", "height": None, "grafts": []}]
    loupe("call", "orchard_plant_tree", "body.name=a", "body.grafts[0].height=1", *orchard, code=2)
    fell = ["call", "orchard_fell_trees_number_delete", "pathParameters.number=1", *orchard]
    assert "Not confirmed" in loupe(*fell, code=2).stderr
    assert loupe(*fell, "--yes").stdout == "HTTP 204 No Content\n"


@pytest.mark.parametrize(
    "call",
    [
        ["orchard_note", "body.text=it's 1+1=2 & $HOME\n"],
        ["orchard_find_tree", "pathParameters.name=a b", "queryParameters.tag[0]=x", "headerParameters.x-team=t"],
    ],
)
def test_curl_makes_the_same_call(orchard: list[str], call: list[str]) -> None:
    script = loupe("call", *call, "--as", "curl", *orchard).stdout
    pasted = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True)
    assert json.loads(pasted.stdout) == json.loads(loupe("call", *call, *orchard).stdout)


def test_each_operation_of_a_large_real_api_is_usable_or_explained() -> None:
    paths = json.loads(GITHUB.read_text())["paths"]
    operations = {f"{method.upper()} {path}" for path, item in paths.items() for method in item if method in METHODS}
    flags = ["--kind", "openapi", "--set", f"document={GITHUB}"]
    listed = loupe("tools", "--json", *flags)
    explained = operations & set(re.findall(r"[A-Z]+ /[^\s,]*[^\s,.]", listed.stderr))
    assert len(json.loads(listed.stdout)) == len(operations - explained) > 1000
    findings = json.loads(subprocess.run([os.environ["LOUPE"], "check", "--json", *flags], capture_output=True).stdout)
    assert [finding for finding in findings if finding["level"] == "error"] == []
