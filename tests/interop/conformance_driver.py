"""The client for the conformance suite. It only runs the shipped program, as a user would."""

import http.client
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

LOGINS = 3
ARGUMENTS = {"add_numbers": {"a": 2, "b": 3}}


def browse(address: str) -> None:
    """Stands in for the browser: the mock agrees at once, and redirects to our callback."""
    while address:
        url = urlsplit(address)
        connection = http.client.HTTPConnection(url.netloc)
        connection.request("GET", f"{url.path}?{url.query}")
        address = connection.getresponse().getheader("location", "")


class User:
    def __init__(self, url: str, home: str, context: dict[str, Any]) -> None:
        self.logins = 0
        self.flags = ["--url", url, "--timeout", "120"]
        browser = shlex.join([sys.executable, __file__, "--browse"])
        self.environment = {"PATH": os.environ["PATH"], "HOME": home, "BROWSER": browser}
        settings: dict[str, str] = {key: context[key] for key in ("client_id", "client_secret") if key in context}
        settings["client_metadata_url"] = "https://conformance-test.local/client-metadata.json"
        if "private_key_pem" in context:
            settings["private_key_file"] = f"{home}/key.pem"
            Path(settings["private_key_file"]).write_text(context["private_key_pem"])
        if "client-credentials" in context.get("name", ""):
            settings["grant"] = "client_credentials"
        if os.environ["MCP_CONFORMANCE_SCENARIO"] != "auth/basic-cimd":
            # Another scenario would fetch it.
            del settings["client_metadata_url"]
        self.flags += [f"--set=oauth.{key}={value}" for key, value in settings.items()]

    def run(self, *args: str) -> str:
        """Logs in when the program says so."""
        command = [os.environ["LOUPE"], *args, *self.flags]
        done = subprocess.run(command, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        print(*args, done.returncode, done.stdout, done.stderr, file=sys.stderr)
        if "mcp-loupe login" in done.stderr and self.logins < LOGINS:
            if args[0] != "login":
                self.logins += 1
                self.run("login")
                return self.run(*args)
        elif done.returncode > 1:
            sys.exit(done.returncode)
        return done.stdout


def main(url: str, home: str) -> None:
    scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    user = User(url, home, context)
    tools = {tool["name"]: tool for tool in json.loads(user.run("tools", "--json"))}
    calls = context.get("toolCalls", [{"name": name, "arguments": ARGUMENTS.get(name, {})} for name in tools])
    if scenario == "json-schema-2020-12-preservation":
        schema = tools["json_schema_2020_12_tool"]["inputSchema"]
        calls = [{"name": "json_schema_echo", "arguments": {"schema": schema}}]
    answer = '{"confirmed": true}' if "request-state" in scenario else "accept"
    for call in [] if scenario == "json-schema-ref-no-deref" else calls:
        user.run("call", call["name"], "--force", "--args", json.dumps(call["arguments"]), "--answer", answer)
    if scenario == "http-standard-headers":
        for command, key in (("resources", "uri"), ("prompts", "name")):
            for entry in json.loads(user.run(command, "--json")):
                user.run(command, entry[key])


if __name__ == "__main__":
    if sys.argv[1] == "--browse":
        browse(sys.argv[2])
    else:
        with tempfile.TemporaryDirectory() as folder:
            main(sys.argv[1], folder)
