"""Finds the examples in the manual's pages, and in the comments of the shipped decks."""

import re
import textwrap
from dataclasses import dataclass, field

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

FENCED = r"^```(?P<language>\w*)\n(?P<fenced>(?s:.*?))^```$"
INDENTED = r"(?<=\n\n)(?P<indented>(?:    .*\n)+)"
INLINE = r"`(?P<inline>[^`]+)`"
# In running text, only these count as commands.
OUR_COMMAND = re.compile(r"(build/quench|quench|quench-post|mpirun) ")


@dataclass
class Example:
    language: str
    text: str
    shown: list[str] = field(default_factory=list)  # lines of a command's output
    name: str = ""  # of the file that the reader is told to save
    edits: str = ""  # the deck whose sections this one replaces


def commands_in(block):
    lines = textwrap.dedent(block).splitlines()
    if not lines[0].startswith("$ "):
        return [Example("sh", re.sub(r"\s+# .*", "", line)) for line in lines if line]
    found = []
    for line in lines:
        if line.startswith("$ "):
            found.append(Example("sh", line[2:]))
        else:
            found[-1].shown.append(line)
    return found


def examples(page):
    """In the order in which a reader meets them."""
    text = page.read_text()
    if page.suffix == ".toml":
        return [Example("sh", line) for line in re.findall(r"^# +(quench.*)", text, flags=re.M)]
    found = []
    for match in re.finditer(f"{FENCED}|{INDENTED}|{INLINE}", text, flags=re.M):
        if match["inline"]:
            if OUR_COMMAND.match(match["inline"]):
                found.append(Example("sh", " ".join(match["inline"].split())))
        elif match["indented"]:
            is_mathematics = not re.sub(r"\s# .*", "", match["indented"]).isascii()
            found += [] if is_mathematics else commands_in(match["indented"])
        elif match["language"] == "sh":
            found += commands_in(match["fenced"])
        else:
            before = text[: match.start()]
            name = re.search(r"ave this as `(\S+)`:\s*\Z", before)
            edits = re.search(r"Replace \w+ sections? of `(\S+)`:\s*\Z", before)
            example = Example(match["language"], match["fenced"])
            example.name, example.edits = name[1] if name else "", edits[1] if edits else ""
            found.append(example)
    return found


def prose(page):
    return re.sub(f"{FENCED}|{INDENTED}", "", page.read_text(), flags=re.M)


def section(page, heading):
    """Its text, up to the next heading of any level."""
    text = (ROOT / "docs" / page).read_text()
    return re.search(rf"^#+ {re.escape(heading)}\n(.*?)(?=^#|\Z)", text, flags=re.M | re.S)[1]


def table_rows(text):
    """Yields each row of the text's tables as a dictionary, by heading."""
    for table in re.findall(r"(?:^\|.*\n)+", text.replace("\\|", "¦"), flags=re.M):
        headings, _, *rows = (
            re.findall(r"(?<=\|) ?(.*?) ?\|", line) for line in table.splitlines()
        )
        yield from (dict(zip(headings, row, strict=True)) for row in rows)
