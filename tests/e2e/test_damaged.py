"""Damaged programs, debug information and profiles."""

import random
import re
import shutil
import struct
import subprocess

import pytest

from support import invented
from support.files import as_json, is_plain_text, memtrace, query
from support.profile import functions, report
from support.tree import MEMTRACE, program

TOTALS = (4, 60000, 59999)  # of `heap peak`
SECTION_HEADERS_AT = 0x28
SECTION_COUNTS_AT = 0x3c


def span_of(path, section):
    listing = subprocess.check_output(["readelf", "--wide", "--sections", path], text=True)
    match = re.search(rf" {re.escape(section)} +\w+ +\w+ (\w+) (\w+)", listing)
    return int(match[1], 16), int(match[2], 16)


def spoil(path, start, size, how):
    data = bytearray(path.read_bytes())
    chance = random.Random(1)
    if how == "speckled":
        for _ in range(size // 50 + 1):
            data[start + chance.randrange(size)] = chance.randrange(256)
    else:
        data[start:start + size] = {"zeros": bytes(size), "noise": chance.randbytes(size)}[how]
    path.write_bytes(data)


@pytest.fixture
def copy(tracer):
    return tracer.directory.joinpath(shutil.copy(program("heap"), tracer.directory))


def assert_counted_exactly(profile):
    assert profile["complete"]
    assert profile.process.totals() == TOTALS


@pytest.mark.parametrize("how", ["zeros", "noise", "speckled"])
@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_line", ".debug_str",
                                     ".debug_aranges", ".debug_rnglists", ".symtab", ".strtab"])
def test_damaged_names_cost_no_figure_and_no_frame(tracer, copy, section, how):
    spoil(copy, *span_of(copy, section), how)
    profile = tracer.trace(copy, "peak")
    assert_counted_exactly(profile)
    for site in profile.process.sites():
        assert not site["truncated"] and site["stack"][0]["object"] == str(copy)
        if section in (".symtab", ".strtab") or how == "zeros":
            assert "main" in functions(site)  # from whichever of DWARF and symbols is whole
    assert is_plain_text(report(tracer.output))


@pytest.mark.parametrize("how", ["zeros", "noise"])
def test_stacks_without_usable_call_frame_rules_are_marked(tracer, copy, how):
    spoil(copy, *span_of(copy, ".eh_frame"), how)
    profile = tracer.trace(copy, "peak")
    assert_counted_exactly(profile)
    assert {site["truncated"] for site in profile.process.sites()} == {True}


def test_a_program_without_section_headers_keeps_its_stacks(tracer, copy):
    spoil(copy, SECTION_HEADERS_AT, 8, "zeros")
    spoil(copy, SECTION_COUNTS_AT, 4, "zeros")
    profile = tracer.trace(copy, "peak")
    assert_counted_exactly(profile)
    assert {site["truncated"] for site in profile.process.sites()} == {False}


def test_noise_in_the_section_headers_costs_no_figure(tracer, copy):
    [start] = struct.unpack_from("Q", copy.read_bytes(), SECTION_HEADERS_AT)
    spoil(copy, start, copy.stat().st_size - start, "noise")
    assert_counted_exactly(tracer.trace(copy, "peak"))


def test_each_process_of_a_program_that_was_cut_off_says_so(tracer, copy):
    copy.write_bytes(copy.read_bytes()[:span_of(copy, ".debug_info")[0]])
    profile = tracer.trace("sh", "-c", '"$0" peak; "$0" peak', copy)
    assert [process.totals() for process in profile.running("heap")] == [TOTALS] * 2
    assert query(tracer.output, "SELECT count(*) FROM process_note WHERE instr(text, ?)",
                 f"{copy} is damaged") == [(2,)]


def test_a_damaged_debug_file_does_not_keep_a_whole_one_from_being_used(tracer, copy):
    broken = tracer.directory / "broken.debug"
    broken.write_bytes(copy.read_bytes()[:-100])
    subprocess.run(["strip", copy], check=True)
    tracer.trace(copy, "peak", options=["--debug-dir", tracer.directory])
    memtrace("symbolize", "--debug-dir", broken, "--debug-dir", program("heap"), tracer.output)
    assert all("main" in functions(site) for site in tracer.profile().process.sites())


@pytest.fixture
def whole(tmp_path):
    return invented.everything(tmp_path / "whole.memtrace").save()


@pytest.mark.parametrize("harm", ["empty", "header only", "half", "last byte", "noise", "CRLF"])
def test_every_command_names_a_broken_profile_and_leaves_it_alone(tmp_path, whole, harm):
    data = whole.read_bytes()
    data = {"empty": b"", "header only": data[:100], "half": data[:len(data) // 2],
            "last byte": data[:-1], "noise": data[:100] + random.Random(1).randbytes(len(data)),
            "CRLF": data.replace(b"\n", b"\r\n")}[harm]
    broken = tmp_path / "broken.memtrace"
    broken.write_bytes(data)
    merged = tmp_path / "merged"
    for command in (["report"], ["diff", whole], ["symbolize"], ["report", whole],
                    ["merge", "-o", merged, whole]):
        assert str(broken) in memtrace(*command, broken, status=1).stderr
        assert broken.read_bytes() == data
    assert len(as_json("report", merged)["processes"]) == 2
    assert "broken.memtrace" in memtrace("report", merged).stdout


def test_a_profile_with_any_page_lost_is_refused_or_reads_as_before(tmp_path, whole):
    """As a crash of the file server leaves it: the length is right, and a block is zeros."""
    expected = memtrace("report", "--format", "json", whole).stdout
    broken = tmp_path / "broken.memtrace"
    for start in range(0, whole.stat().st_size, 4096):
        shutil.copy(whole, broken)
        spoil(broken, start, 4096, "zeros")
        run = subprocess.run([MEMTRACE, "report", "--format", "json", broken],
                             capture_output=True, text=True)
        assert (run.returncode, run.stdout) in [(0, expected), (1, "")], start
        assert run.returncode == 0 or str(broken) in run.stderr
