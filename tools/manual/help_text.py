"""Reads memtrace's own --help, the one source of its manual pages and shell completion."""

from __future__ import annotations

import re
import subprocess
from dataclasses import dataclass, field

# One space ends the names too, where a long one reaches the column of the descriptions.
OPTION = re.compile(r" {2,6}(?:-(?P<letter>\w), )?--(?P<name>[\w-]+)"
                    r"(?:\[=(?P<optional>\S+)\]| (?P<value>[A-Z]\S*|\w+(?:\|\w+)+)(?= |$))?"
                    r" *(?P<text>.*)")
TERM = re.compile(r"  (?P<name>[\w-]+)  +(?P<text>\S.*)")
CONTINUATION = " " * 10


@dataclass
class Entry:
    """An option, or a term in a list such as that of the formats."""
    name: str
    text: str
    is_option: bool = False
    letter: str | None = None
    value: str | None = None
    value_is_optional: bool = False

    @property
    def spellings(self) -> list[str]:
        return ([f"-{self.letter}"] if self.letter else []) + [f"--{self.name}"]


@dataclass
class Paragraph:
    """Prose, which introduces the entries if there are any."""
    text: str = ""
    entries: list[Entry] = field(default_factory=list)


@dataclass
class Command:
    name: str  # empty for tracing itself
    summary: str
    usages: list[str]
    paragraphs: list[Paragraph]

    @property
    def page(self) -> str:
        return f"memtrace-{self.name}" if self.name else "memtrace"

    @property
    def options(self) -> list[Entry]:
        """Each once, though several collectors may list it."""
        return list({entry.name: entry for paragraph in self.paragraphs
                     for entry in paragraph.entries if entry.is_option}.values())

    def terms(self, heading: str) -> list[Entry]:
        return [entry for paragraph in self.paragraphs if paragraph.text.startswith(heading)
                for entry in paragraph.entries]


def parse_paragraphs(lines: list[str]) -> list[Paragraph]:
    paragraphs = [Paragraph()]
    for line in lines:
        last = paragraphs[-1]
        if not line:
            paragraphs.append(Paragraph())
        elif match := OPTION.fullmatch(line):
            last.entries.append(Entry(match["name"], match["text"], True, match["letter"],
                                      match["value"] or match["optional"],
                                      bool(match["optional"])))
        elif match := TERM.fullmatch(line):
            last.entries.append(Entry(match["name"], match["text"]))
        elif last.entries and line.startswith(CONTINUATION):
            last.entries[-1].text = f"{last.entries[-1].text} {line.strip()}".strip()
        elif last.entries:
            paragraphs.append(Paragraph(line.strip()))
        else:
            last.text = f"{last.text} {line.strip()}".strip()
    return [paragraph for paragraph in paragraphs if paragraph.text or paragraph.entries]


def read_command(program: str, name: str, summary: str) -> Command:
    lines = subprocess.check_output([program, *name.split(), "--help"], text=True).splitlines()
    usages = []
    while lines and (match := re.fullmatch(r"(?:Usage:| {6}) (memtrace.*)", lines[0])):
        usages.append(match[1])
        del lines[0]
    return Command(name, summary, usages, parse_paragraphs(lines))


def read_commands(program: str) -> list[Command]:
    """Tracing first, then the commands that its help lists."""
    main = read_command(program, "", "trace a program's memory, MPI calls and cache-line sharing")
    return [main] + [read_command(program, term.name, term.text)
                     for term in main.terms("Other commands")]
