"""Running mcp-loupe, headless or in a pseudo-terminal, and the servers that it talks to."""

import fcntl
import os
import pty
import select
import socket
import struct
import subprocess
import tempfile
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pyte

LOUPE = os.environ["LOUPE"]
PATIENCE = int(os.environ.get("LOUPE_PATIENCE", "90"))


def environment(home: str) -> dict[str, str]:
    return {"PATH": os.environ["PATH"], "HOME": home, "BROWSER": "true", "FASTMCP_CHECK_FOR_UPDATES": "off"}


def wait_until(holds: Callable[[], bool], what: Callable[[], str]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, f"gave up waiting for {what()}"
        time.sleep(0.01)


def loupe(*args: str, code: int = 0) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as home:
        done = subprocess.run(
            [LOUPE, *args], env=environment(home), cwd=home, capture_output=True, text=True, timeout=PATIENCE
        )
    assert done.returncode == code, done
    return done


@contextmanager
def listening(command: Callable[[str], list[str]]) -> Iterator[str]:
    """Starts a server on a free loopback port, and gives its origin."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def accepts() -> bool:
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.TemporaryDirectory() as home:
        server = subprocess.Popen(command(str(port)), env={**environment(home), "PORT": str(port)})
        try:
            wait_until(accepts, lambda: f"port {port}")
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()
            server.wait()


class Tui:
    def __init__(self, keyboard: int, size: tuple[int, int]) -> None:
        self.keyboard = keyboard
        self.screen = pyte.Screen(*size)
        self.stream = pyte.ByteStream(self.screen)

    def text(self) -> str:
        while select.select([self.keyboard], [], [], 0)[0]:
            self.stream.feed(os.read(self.keyboard, 1 << 16))
        # Not display, which fails where half of a wide character has been overwritten.
        rows = (self.screen.buffer[y] for y in range(self.screen.lines))
        return "\n".join("".join(row[x].data for x in range(self.screen.columns)) for row in rows)

    def press(self, keys: str) -> "Tui":
        os.write(self.keyboard, keys.encode())
        return self

    def sees(self, text: str) -> "Tui":
        wait_until(lambda: text in self.text(), lambda: f"{text} on\n{self.text()}")
        return self


@contextmanager
def tui(args: list[str], size: tuple[int, int] = (160, 45)) -> Iterator[Tui]:
    keyboard, side = pty.openpty()
    fcntl.ioctl(side, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
    with tempfile.TemporaryDirectory() as home:
        child = subprocess.Popen(
            [LOUPE, *args], stdin=side, stdout=side, stderr=side, env=environment(home), cwd=home,
            start_new_session=True,
        )
        screen = Tui(keyboard, size)
        try:
            yield screen
        finally:
            child.terminate()
            # Reading the screen keeps the program from blocking on a full terminal.
            wait_until(lambda: bool(screen.text()) and child.poll() is not None, lambda: "the end")
            os.close(side)
            os.close(keyboard)
