"""Three private servers, and the programs of one build running on them."""

import getpass
import json
import shlex
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Callable, Iterable

Case = Callable[["Build", "Build"], None]


def parse_version(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(".")))


def since(version: str) -> Callable[[Case], Case]:
    """Marks a case whose state the releases before this one could not store."""
    def mark(case: Case) -> Case:
        vars(case)["since"] = parse_version(version)
        return case
    return mark


def expect(found: object, wanted: object, what: str) -> None:
    if found != wanted:
        raise AssertionError(f"{what}: {found!r:.300}, not {wanted!r:.300}")


class Process:
    """A program that answers each line of its input with one line."""

    def __init__(self, site: "Site", *command: str | Path) -> None:
        self.popen = site.cleanup.enter_context(subprocess.Popen(
            command, cwd=site.directory, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        site.cleanup.callback(self.popen.kill)

    def send(self, lines: Iterable[str]) -> None:
        assert self.popen.stdin
        self.popen.stdin.writelines(f"{line}\n" for line in lines)
        self.popen.stdin.flush()

    def receive(self) -> str:
        assert self.popen.stdout
        line = self.popen.stdout.readline()
        if not line:
            raise AssertionError(f"{self.popen.args!r} ended with {self.popen.wait()}")
        return line.rstrip("\n")

    def ask(self, line: str) -> str:
        self.send([line])
        return self.receive()

    def finish(self) -> None:
        self.popen.communicate()
        expect(self.popen.returncode, 0, f"the exit code of {self.popen.args!r}")


class Site:
    """The servers and the working directory of one case. `cleanup` ends its processes."""

    def __init__(self, directory: Path, cleanup: ExitStack) -> None:
        self.directory = directory
        self.cleanup = cleanup
        self.sockets = [str(directory / f"socket{index}") for index in range(3)]
        self.servers = ",".join(self.sockets)
        for path in self.sockets:
            Process(self, "memcached", "-u", getpass.getuser(), "-t", "2", "-s", path)
        while not self.is_up():
            time.sleep(0.005)

    def is_up(self) -> bool:
        try:
            return all(self.tell_servers("version"))
        except (FileNotFoundError, ConnectionRefusedError):
            return False

    def tell_servers(self, command: str) -> list[bytes]:
        replies = []
        for path in self.sockets:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(path)
                connection.sendall(f"{command}\r\n".encode())
                replies.append(connection.recv(4096))
        return replies

    def has(self, key: str) -> bool:
        return b"HD\r\n" in self.tell_servers(f"mg {key}")

    def socket_with(self, key: str) -> str:
        return self.sockets[self.tell_servers(f"mg {key}").index(b"HD\r\n")]

    def evict(self, key: str) -> None:
        expect(self.tell_servers(f"delete {key}").count(b"DELETED\r\n"), 1, f"copies of {key}")


class Build:
    """The `caskit`, the `client` and the `python` in one directory."""

    def __init__(self, programs: Path, site: Site) -> None:
        self.programs = programs
        self.site = site
        self.servers = site.servers

    @property
    def command(self) -> list[str]:
        return [str(self.programs / "caskit"), "--servers", self.servers, "--timeout", "20s"]

    def attempt(self, arguments: str,
                lines: Iterable[str] = ()) -> subprocess.CompletedProcess[str]:
        return subprocess.run([*self.command, *shlex.split(arguments)], cwd=self.site.directory,
                              input="".join(f"{line}\n" for line in lines), text=True,
                              capture_output=True)

    def run(self, arguments: str, exits: int = 0, lines: Iterable[str] = ()) -> str:
        """Returns the output, with spaces for tabs and without its last line feed."""
        done = self.attempt(arguments, lines)
        expect(done.returncode, exits, f"the exit code of '{arguments}' ({done.stderr.strip()})")
        return done.stdout.replace("\t", " ").removesuffix("\n")

    def prints(self, arguments: str, wanted: str, exits: int = 0) -> None:
        expect(self.run(arguments, exits), wanted, f"the output of '{arguments}'")

    def report(self, arguments: str, exits: int = 0) -> dict[str, Any]:
        members: dict[str, Any] = json.loads(self.run(f"--json {arguments}", exits))
        return members

    def reports(self, arguments: str, exits: int = 0, **wanted: object) -> None:
        found = self.report(arguments, exits)
        expect({name: found.get(name) for name in wanted}, wanted, f"the JSON of '{arguments}'")

    def start(self, arguments: str) -> Process:
        return Process(self.site, *self.command, *shlex.split(arguments))

    def start_client(self) -> Process:
        return Process(self.site, self.programs / "client", self.servers)

    def python(self, code: str) -> str:
        """Runs code that finds the servers in SERVERS, and returns what it prints."""
        done = subprocess.run(
            [self.programs / "python", "-c", f"SERVERS = {self.servers!r}\n{code}"],
            cwd=self.site.directory, text=True, capture_output=True)
        expect(done.returncode, 0, f"the exit code of Python ({done.stderr.strip()})")
        return done.stdout.removesuffix("\n")


def agree(old: Build, new: Build, arguments: str, exits: int = 0, but: str = "") -> None:
    """Both builds report the same, in each member that both have except the one named."""
    ours, theirs = old.report(arguments, exits), new.report(arguments, exits)
    for name in ours.keys() & theirs.keys() - {but}:
        expect(theirs[name], ours[name], f"{name} in the JSON of '{arguments}'")
