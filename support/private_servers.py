"""Private memcached and nginx servers on loopback, for tests and benchmarks written in Python."""

import ctypes
import getpass
import os
import signal
import socket
import subprocess
import time
from pathlib import Path
from typing import Callable, Mapping

PR_SET_PDEATHSIG = 1
LIBC = ctypes.CDLL(None)
used_ports: set[int] = set()


def free_port() -> int:
    """The side that closes first stays in TIME_WAIT for a minute. The kernel then gives the port to
    no other socket, but lets a server that asks for it with SO_REUSEADDR have it."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port: int = listener.getsockname()[1]
            with socket.create_connection(("127.0.0.1", port)):
                listener.accept()[0].close()
        if port not in used_ports:
            used_ports.add(port)
            return port


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited 30 s for {what}")
        time.sleep(0.01)


def start_server(command: list[str], host: str, port: int, log: Path,
                 environment: Mapping[str, str] = os.environ) -> "subprocess.Popen[bytes]":
    """Returns once it listens. It ends with this program at the latest."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
            preexec_fn=lambda: LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGTERM))

    def listens() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"{command[0]} has ended: {log.read_text()}")
        with socket.socket() as probe:
            return probe.connect_ex((host, port)) == 0

    wait_until(listens, command[0])
    return process


class Memcached:
    def __init__(self, directory: Path, *flags: str, host: str = "127.0.0.1",
                 port: int = 0) -> None:
        self.host = host
        self.port = port or free_port()
        self.address = f"{host}:{self.port}"
        self.command = ["memcached", "-u", getpass.getuser(), "-t", "2", "-l", host,
                        "-p", str(self.port), *flags]
        self.log = directory / "memcached.log"
        self.start()

    def start(self) -> None:
        self.process = start_server(self.command, self.host, self.port, self.log)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def pause(self) -> None:
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WNOWAIT)

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def stat(self, name: str) -> int:
        with socket.create_connection((self.host, self.port)) as connection:
            connection.sendall(b"stats\r\nquit\r\n")
            with connection.makefile() as lines:
                return next(int(line.split()[2]) for line in lines if f" {name} " in line)


class Nginx:
    """`server` and `http` are directives for those blocks, and `main` for the top level."""

    def __init__(self, directory: Path, module: Path, server: str, http: str = "", main: str = "",
                 workers: int = 1, environment: Mapping[str, str] = os.environ) -> None:
        self.port = free_port()
        self.directory = directory / f"nginx{self.port}"
        self.directory.mkdir()
        self.environment = environment
        self.error_log = self.directory / "error.log"
        self.configuration = self.directory / "nginx.conf"
        self.command = ["nginx", "-p", str(self.directory), "-c", str(self.configuration)]
        temporary = " ".join(f"{kind}_temp_path tmp;"
                             for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        self.configuration.write_text(f"""
            load_module "{module}";
            {"user root;" if os.geteuid() == 0 else ""}
            daemon off; pid nginx.pid; error_log stderr notice; worker_processes {workers};
            {main}
            events {{ worker_connections 1000; }}
            http {{
                access_log off; {temporary}
                {http}
                server {{
                    listen 127.0.0.1:{self.port} {"reuseport" if workers > 1 else ""};
                    {server}
                }}
            }}
        """)

    def start(self) -> None:
        self.process = start_server(self.command, "127.0.0.1", self.port, self.error_log,
                                    self.environment)
        wait_until(lambda: "start worker process " in self.errors(), "a worker")

    def check(self, flag: str = "-t") -> "subprocess.CompletedProcess[str]":
        return subprocess.run([*self.command, flag], env=self.environment, text=True,
                              capture_output=True)

    def errors(self) -> str:
        return self.error_log.read_text(errors="replace")

    def reload(self) -> None:
        """Returns once the new workers have started."""
        before = self.errors().count("start worker processes")
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.errors().count("start worker processes") > before, "the reload")

    def stop(self, how: signal.Signals = signal.SIGQUIT) -> None:
        """SIGQUIT lets requests finish, and has nginx report any connection that was leaked."""
        self.process.send_signal(how)
        try:
            self.process.wait(30)
        finally:
            self.process.terminate()
