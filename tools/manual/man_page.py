"""Writes a command's help as a manual page."""

from __future__ import annotations

import re

from help_text import Command, Entry, Paragraph


def escape(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return r"\&" + text if text.startswith(".") else text


def prose(text: str) -> str:
    """Options and `commands` are bold, and each sentence starts a line, as roff wants."""
    text = re.sub(r"`([^`]*)`", r"\\fB\1\\fR", escape(text))
    text = re.sub(r"(?<![\w-])(?:\\-){1,2}[a-z](?:\w|\\-)*", r"\\fB\g<0>\\fR", text)
    return re.sub(r"(?<=\w\.) (?=[A-Z])", "\n", text)


def entry_lines(entry: Entry) -> list[str]:
    names = entry.spellings if entry.is_option else [entry.name]
    tag = ", ".join(rf"\fB{escape(name)}\fR" for name in names)
    if entry.value:
        value = rf"\fI{escape(entry.value)}\fR"
        tag += f"[={value}]" if entry.value_is_optional else f" {value}"
    return [".TP", tag, prose(entry.text)]


def section_of(paragraph: Paragraph) -> str:
    if paragraph.text.startswith("The exit status"):
        return "EXIT STATUS"
    if paragraph.text.startswith("Other commands"):
        return "COMMANDS"
    return "OPTIONS" if paragraph.entries else "DESCRIPTION"


def section_lines(title: str, paragraphs: list[Paragraph]) -> list[str]:
    lines: list[str] = []
    for paragraph in paragraphs:
        if title == "OPTIONS" and paragraph.text.endswith(":"):
            lines.append(f".SS {escape(paragraph.text[:-1])}")
        elif paragraph.text:
            lines += [".PP"] * bool(lines) + [prose(paragraph.text)]
        lines += [line for entry in paragraph.entries for line in entry_lines(entry)]
    return [f".SH {title}", *lines] if lines else []


def man_page(command: Command, commands: list[Command], version: str, date: str, more: str) -> str:
    """`more` is roff for the sections that --help does not have."""
    lines = [f'.TH {command.page.upper()} 1 {date} "memtrace {version}" "User Commands"',
             ".SH NAME", rf"{escape(command.page)} \- {escape(command.summary)}",
             ".SH SYNOPSIS", ".nf"]
    name = f"memtrace {command.name}".strip()
    lines += [rf"\fB{name}\fR{escape(usage.removeprefix(name))}" for usage in command.usages]
    lines.append(".fi")
    for title in ("DESCRIPTION", "OPTIONS", "COMMANDS", "EXIT STATUS"):
        lines += section_lines(title, [paragraph for paragraph in command.paragraphs
                                       if section_of(paragraph) == title])
    lines += [*more.splitlines(), ".SH SEE ALSO", ".ad l", ".nh",
              ",\n".join(f".BR {escape(other.page)} (1)"
                         for other in commands if other is not command),
              ".PP", "The full manual is installed in", ".IR share/doc/memtrace ."]
    return "\n".join(lines) + "\n"
