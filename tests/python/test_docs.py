"""Each page's Python snippets run in order as one program, and so do its shell snippets.

They run in an empty directory, with the `caskit` of the build. snippets.py says how to mark them.
"""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from servers import ROOT, Memcached
from snippets import is_as_shown, python_program, shell_script

BUILD = ROOT / os.environ.get("CASKIT_BUILD_DIR", "build")
PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
SERVER_NAME = re.compile(r"127\.0\.0\.1:11211|\b(cache\d)(?::11211)?(?![\w.:])")


class Run:
    """Starts code, with a private memcached in place of each server that it names."""

    def __init__(self, directory: Path, interpreter: list[str], code: str) -> None:
        assert not re.search(r"\b(sudo|install)\b", code), "mark an installation as not run"
        self.directory = directory
        self.servers = {"cache1": Memcached(directory)}
        self.log = directory / ".log"
        path = [str(BUILD / "tools"), str(Path(sys.executable).parent), os.environ["PATH"]]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*interpreter, "-c", SERVER_NAME.sub(self.address_for, code)],
                cwd=directory,
                env={
                    **os.environ,
                    "PATH": os.pathsep.join(path),
                    "CASKIT_SERVERS": self.servers["cache1"].address,
                },
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def address_for(self, found: re.Match[str]) -> str:
        name = found[1] or "cache1"
        if name not in self.servers:
            self.servers[name] = Memcached(self.directory)
        return self.servers[name].address

    def check(self) -> None:
        assert self.process.wait(60) == 0, self.log.read_text(errors="replace")

    def close(self) -> None:
        # A snippet may have left a server running in the background.
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        for server in self.servers.values():
            server.kill()


class ShellRun(Run):
    def __init__(self, directory: Path, page: str) -> None:
        self.script = shell_script(page)
        trap = "trap 'echo \"failed: $BASH_COMMAND\" >&2' ERR\n"
        super().__init__(directory, ["bash", "-e", "-o", "pipefail"], trap + self.script.text)

    def check(self) -> None:
        super().check()
        for name, shown in self.script.outputs.items():
            printed = (self.directory / name).read_text()
            assert is_as_shown(printed, shown), f"the page shows\n{shown}in place of\n{printed}"


@pytest.fixture(scope="module", autouse=True)
def shell_runs(tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, ShellRun]]:
    """All start before the first test, since changing a cluster is mostly waiting."""
    with ExitStack() as stack:
        yield {
            name: stack.enter_context(closing(ShellRun(tmp_path_factory.mktemp("page"), page)))
            for name, page in PAGES.items()
            if shell_script(page).text
        }


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if python_program(page)])
def test_the_python_snippets_run(name: str, tmp_path: Path) -> None:
    with closing(Run(tmp_path, [sys.executable, "-I"], python_program(PAGES[name]))) as run:
        run.check()
        assert run.servers["cache1"].keys()


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if shell_script(page).text])
def test_the_shell_snippets_run(name: str, shell_runs: dict[str, ShellRun]) -> None:
    shell_runs[name].check()


@pytest.mark.parametrize(
    "page",
    [
        "```sh\ncaskit counter subtract likes | cat\ntrue\n```\n",
        "<!-- not run: no -->\n```sh\ntrue\n```\n1. Then:\n   ```sh\n   false\n   ```\n",
        "<!-- set up: caskit counter add a 2 -->\n```console\n$ caskit counter get a\n1\n```\n",
        "```sh\necho sudo\n```\n",
    ],
)
def test_a_wrong_page_fails(page: str, tmp_path: Path) -> None:
    with pytest.raises(AssertionError), closing(ShellRun(tmp_path, page)) as run:
        run.check()
