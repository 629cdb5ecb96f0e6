"""The manual pages and shell completion, against --help and in real shells."""

import os
import re
import subprocess

import pytest

from support.files import memtrace
from support.host import wait_until
from support.tree import BUILD, MEMTRACE

MANUAL = BUILD / "manual"
COMMANDS = ["", *sorted(page.stem.removeprefix("memtrace-")
                        for page in MANUAL.glob("memtrace-*.1"))]
IN_BASH = """
source /usr/share/bash-completion/bash_completion
source "$0"
COMP_LINE=$1 COMP_POINT=${#1}
read -ra COMP_WORDS <<<"$1"
[[ $1 != *' ' ]] || COMP_WORDS+=('')
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_memtrace
printf '%s\\n' "${COMPREPLY[@]}"
"""


def help_of(command):
    return memtrace(*command.split(), "--help").stdout


def options_of(command):
    return set(re.findall(r"^ {2,6}(?:-\w, )?(--[\w-]+)", help_of(command), re.MULTILINE))


def offered_by_bash(line, folder=None):
    return set(subprocess.run(["bash", "-c", IN_BASH, MANUAL / "memtrace.bash", line], cwd=folder,
                              capture_output=True, text=True, check=True).stdout.split())


def test_every_command_has_a_page():
    listed = help_of("").partition("Other commands")[2]
    assert set(COMMANDS[1:]) == set(re.findall(r"^  (\w+)  ", listed, re.MULTILINE)) > {"report"}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_page_has_every_word_of_the_help_and_troubles_no_formatter(command):
    page = MANUAL / f"{'-'.join(['memtrace', *command.split()])}.1"
    shown = subprocess.run(["man", "--warnings", "--no-hyphenation", "--local-file", page],
                           capture_output=True, text=True, check=True,
                           env={"PATH": os.environ["PATH"], "LC_ALL": "C", "MANWIDTH": "200"})
    assert shown.stderr == ""
    words = re.compile(r"[\w-]+")
    assert set(words.findall(help_of(command))) - set(words.findall(shown.stdout)) == {"Usage"}


@pytest.mark.parametrize("command", COMMANDS)
def test_bash_offers_the_options_of_the_help(command):
    assert offered_by_bash(f"memtrace {command} --") == options_of(command) > {"--help"}


@pytest.mark.parametrize("line, expected", [
    ("memtrace rep", {"report"}),
    ("memtrace report --peak ", {"heap", "rss"}),
    ("memtrace report --format json,h", {"json,html"}),
    ("memtrace --collect heap,sh", {"heap,sharing"}),
    ("memtrace report --leaks ru", {"run.memtrace"}),
    ("memtrace --duration ", set()),
    ("memtrace -q -- sha256s", {"sha256sum"}),
    (f"memtrace -p 1,{os.getpid()}", {f"1,{os.getpid()}"}),
])
def test_bash_offers_what_fits_the_place(tmp_path, line, expected):
    (tmp_path / "run.memtrace").touch()
    offered = offered_by_bash(line, tmp_path)
    assert offered >= expected if " -p " in line else offered == expected


@pytest.mark.parametrize("before", [
    "--address-source", "--attach-method", "--collect", "diff --format", "snapshot --collect",
    "report --cluster-by", "report --cluster-metric", "report --format"])
def test_memtrace_accepts_every_value_that_is_offered(before):
    def is_refused(value):
        """The command lacks a file or a target, so it always ends with some complaint."""
        operand = ["/nonexistent"] * before.startswith("report")
        return f"'{value}'" in subprocess.run([MEMTRACE, *before.split(), value, *operand],
                                              capture_output=True, text=True).stderr

    values = offered_by_bash(f"memtrace {before} ")
    assert len(values) >= 2 and is_refused("nonsense")
    assert [value for value in values if is_refused(value)] == []


@pytest.fixture
def complete_in_zsh(tmp_path):
    """Types a line and a tab into an interactive zsh, and returns the line as it then stands."""
    (tmp_path / "_memtrace").symlink_to(MANUAL / "memtrace.zsh")
    (tmp_path / "run.memtrace").touch()
    result = tmp_path / "line"
    (tmp_path / ".zshrc").write_text("""
        fpath=($ZDOTDIR $fpath); autoload compinit; compinit -u -D
        keep() { print -r -- $BUFFER >kept; mv kept line; BUFFER= }
        zle -N keep; bindkey '^T' keep
        touch started""")
    master, slave = os.openpty()
    zsh = subprocess.Popen(["zsh", "-d", "-i"], stdin=slave, stdout=slave, stderr=slave,
                           cwd=tmp_path, start_new_session=True,
                           env={"PATH": os.environ["PATH"], "ZDOTDIR": tmp_path, "TERM": "dumb"})

    def complete(line):
        os.write(master, f"{line}\t\x14".encode())
        wait_until(result.exists)
        text = result.read_text().strip()
        result.unlink()
        return text

    wait_until((tmp_path / "started").exists)
    yield complete
    zsh.kill()
    zsh.wait()
    os.close(master)
    os.close(slave)


def test_zsh_completes_commands_options_values_and_files(complete_in_zsh):
    for typed, rest in [("rep", "ort"), ("--no-ho", "lds"), ("report --peak r", "ss"),
                        ("report --format json,ht", "ml,"), ("report --leaks ru", "n.memtrace"),
                        ("-q -- sha256s", "um"),
                        *((f"{command} --hel", "p") for command in COMMANDS[1:])]:
        assert complete_in_zsh(f"memtrace {typed}") == f"memtrace {typed}{rest}"
