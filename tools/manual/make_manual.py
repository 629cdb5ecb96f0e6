"""Writes the manual pages and the completion scripts of a built memtrace into a folder."""

import os
import sys
import time
from pathlib import Path

from completion import bash_tables, zsh_tables
from help_text import read_commands
from man_page import man_page

PACKAGING = Path(__file__).resolve().parents[2] / "packaging"


def main(program: str, version: str, folder: str) -> None:
    commands = read_commands(program)
    now = time.gmtime(float(os.environ.get("SOURCE_DATE_EPOCH", time.time())))
    for command in commands:
        more = PACKAGING / "man" / f"{command.page}.roff"
        Path(folder, f"{command.page}.1").write_text(
            man_page(command, commands, version, time.strftime("%Y-%m-%d", now),
                     more.read_text() if more.exists() else ""))
    for name, tables in ("memtrace.bash", bash_tables), ("memtrace.zsh", zsh_tables):
        script = (PACKAGING / "completion" / name).read_text()
        Path(folder, name).write_text(script.replace("# TABLES", tables(commands)))


if __name__ == "__main__":
    main(*sys.argv[1:])
