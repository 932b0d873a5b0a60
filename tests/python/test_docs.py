"""The Python snippets of each page run in order, as one program."""

import re
import subprocess
import sys

import pytest

from servers import ROOT, Memcached


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/counter-sync.md"])
def test_the_snippets_run(page: str, server: Memcached) -> None:
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)
    program = "\n".join(snippets).replace("127.0.0.1:11211", server.address)
    subprocess.run([sys.executable, "-I", "-c", program], check=True)
    assert server.keys()
