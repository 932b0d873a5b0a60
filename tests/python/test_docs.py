"""Each page's Python snippets run in order as one program, and so do its shell snippets.

They run in an empty directory, with the `caskit` of the build. snippets.py says how to mark them.
"""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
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


class Reader:
    """Runs code with a private memcached in place of each server that it names."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.servers = {"cache1": Memcached(directory)}

    def address_for(self, found: re.Match[str]) -> str:
        name = found[1] or "cache1"
        if name not in self.servers:
            self.servers[name] = Memcached(self.directory)
        return self.servers[name].address

    def run(self, interpreter: list[str], code: str) -> None:
        assert not re.search(r"\b(sudo|install)\b", code), "mark an installation as not run"
        path = [str(BUILD / "tools"), str(Path(sys.executable).parent), os.environ["PATH"]]
        process = subprocess.Popen(
            [*interpreter, "-c", SERVER_NAME.sub(self.address_for, code)],
            cwd=self.directory,
            env={
                **os.environ,
                "PATH": os.pathsep.join(path),
                "CASKIT_SERVERS": self.servers["cache1"].address,
            },
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            assert process.wait(60) == 0, "a snippet has failed"
        finally:
            # A snippet may have left a server running in the background.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def run_python(self, page: str) -> None:
        self.run([sys.executable, "-I"], python_program(page))

    def run_shell(self, page: str) -> None:
        script = shell_script(page)
        trap = "trap 'echo \"failed: $BASH_COMMAND\" >&2' ERR\n"
        self.run(["bash", "-e", "-o", "pipefail"], trap + script.text)
        for name, shown in script.outputs.items():
            printed = (self.directory / name).read_text()
            assert is_as_shown(printed, shown), f"the page shows\n{shown}in place of\n{printed}"


@pytest.fixture
def reader(tmp_path: Path) -> Iterator[Reader]:
    made = Reader(tmp_path)
    yield made
    for server in made.servers.values():
        server.kill()


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if python_program(page)])
def test_the_python_snippets_run(name: str, reader: Reader) -> None:
    reader.run_python(PAGES[name])
    assert reader.servers["cache1"].keys()


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if shell_script(page).text])
def test_the_shell_snippets_run(name: str, reader: Reader) -> None:
    reader.run_shell(PAGES[name])


@pytest.mark.parametrize(
    "page",
    [
        "```sh\ncaskit counter subtract likes | cat\ntrue\n```\n",
        "<!-- not run: no -->\n```sh\ntrue\n```\n1. Then:\n   ```sh\n   false\n   ```\n",
        "<!-- set up: caskit counter add a 2 -->\n```console\n$ caskit counter get a\n1\n```\n",
        "```sh\necho sudo\n```\n",
    ],
)
def test_a_wrong_page_fails(page: str, reader: Reader) -> None:
    with pytest.raises(AssertionError):
        reader.run_shell(page)
