"""Finds the snippets of a page of the manual, and joins them into programs.

A comment on the line before a snippet changes how it runs:

    <!-- not run: it installs packages -->      It is left out, for that reason.
    <!-- set up: seq 3 > clients.txt -->        This code, which readers do not see, runs first.

In a `console` snippet, lines that begin with `$ ` are commands, and the others are what they must
print, where `...` stands for any text. Its commands may exit with any code.
"""

import re
import textwrap
from dataclasses import dataclass

SNIPPET = re.compile(
    r"^(?: *<!-- (?P<mark>not run|set up):(?P<note>(?:(?!-->).)+)-->\n)?"
    r" *```(?P<language>\w*)\n(?P<code>.*?)^ *```$",
    re.M | re.S,
)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*\n)", re.M)


@dataclass
class Snippet:
    language: str
    code: str
    set_up: str


@dataclass
class Script:
    text: str
    outputs: dict[str, str]
    """What each of the files that the script writes must hold."""


def snippets_to_run(page: str, *languages: str) -> list[Snippet]:
    return [
        Snippet(
            found["language"],
            textwrap.dedent(found["code"]),
            textwrap.dedent(found["note"] or "").strip(),
        )
        for found in SNIPPET.finditer(page)
        if found["language"] in languages and found["mark"] != "not run"
    ]


def python_program(page: str) -> str:
    return "".join(f"{each.set_up}\n{each.code}" for each in snippets_to_run(page, "python"))


def shell_script(page: str) -> Script:
    script = Script("", {})
    for each in snippets_to_run(page, "sh", "bash", "shell", "console"):
        code = each.code
        if each.language == "console":
            output = f".output{len(script.outputs)}"
            script.outputs[output] = COMMAND.sub("", code)
            code = f"{{\n{''.join(COMMAND.findall(code))}}} >{output} 2>&1 || true\n"
        script.text += f"{each.set_up}\n{code}"
    return script


def is_as_shown(printed: str, shown: str) -> bool:
    """Blank space does not count, since a page shows tabs as spaces."""
    pattern = re.escape(" ".join(shown.split())).replace(re.escape("..."), ".*")
    return re.fullmatch(pattern, " ".join(printed.split())) is not None
