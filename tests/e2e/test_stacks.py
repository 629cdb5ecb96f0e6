"""Whole stacks and their names. In tests/programs/stacks.c, a block's size tells its path."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.profile import functions, report
from support.tree import TOP, marked_line, program

FROM_MAIN = ["hard_frames", "run_scenario", "main"]
PATHS = {
    2001: ["recurse"] * 150,
    2002: ["with_megabytes_of_locals"],
    2003: ["with_alloca"],
    2004: ["with_realigned_stack"],
    2005: ["inner_inline", "outer_inline", "with_inlined_calls"],
    2006: ["on_signal", "interrupted"],
    2007: ["on_signal", "interrupted"],
    2008: ["compare", "through_qsort"],
}


def site_of_size(process, size):
    [site] = [site for site in process.sites()
              if site["allocated_bytes"] == size * site["allocations"]]
    return site


def own_functions(site):
    return [frame["function"] for frame in site["stack"]
            if Path(frame["object"] or "").name == "stacks" and frame["function"] != "_start"]


def check_paths(process, outer, allocations):
    expected = {size: ["allocate", *path, *outer] for size, path in PATHS.items()}
    expected[2009] = ["allocate", "in_thread"]
    sites = {size: site_of_size(process, size) for size in expected}
    assert {size: own_functions(site) for size, site in sites.items()} == expected
    assert [size for size, site in sites.items() if site["truncated"]] == []
    assert {site["allocations"] for site in sites.values()} == {allocations}


def test_a_call_made_once_has_its_whole_stack(trace_either_way, variant):
    check_paths(trace_either_way(program("stacks", variant), "hard_frames").process, FROM_MAIN, 1)


@pytest.mark.kernels
def test_a_repeated_call_has_the_same_stack_each_time(trace_either_way):
    process = trace_either_way(program("stacks"), "repeated").process
    check_paths(process, ["hard_frames", "repeated", "run_scenario", "main"], 5)


def test_a_stack_too_deep_to_keep_says_so(tracer):
    site = tracer.trace(program("stacks"), "bottomless").process.site("allocate")
    assert site["truncated"]
    assert functions(site)[:128] == ["allocate"] + ["recurse"] * 127
    assert "truncated" in report(tracer.output)


def check_lines(process):
    names = ["allocate", *PATHS[2005]]
    frames = site_of_size(process, 2005)["stack"][:len(names)]
    assert [(frame["function"], frame["line"]) for frame in frames] == [
        (name, marked_line("stacks.c", name)) for name in names]
    assert {Path(frame["file"]) for frame in frames} == {TOP / "tests/programs/stacks.c"}


def test_each_frame_has_the_line_of_its_call(tracer, variant):
    check_lines(tracer.trace(program("stacks", variant), "hard_frames").process)


@pytest.mark.parametrize("options, is_kept", [([], True), (["--no-source"], False)])
def test_source_text_is_stored_unless_declined(tracer, options, is_kept):
    tracer.trace(program("stacks"), "hard_frames", options=options)
    assert (b"return keep(malloc(size));" in tracer.output.read_bytes()) == is_kept


@pytest.fixture
def stripped(tracer):
    subprocess.run(["strip", "-o", tracer.directory / "stacks", program("stacks")], check=True)
    return tracer.directory / "stacks"


def test_a_debug_file_is_found_by_build_id(tracer, stripped):
    notes = subprocess.check_output(["readelf", "--notes", stripped], text=True)
    folder, name = re.search(r"Build ID: (\w\w)(\w+)", notes).groups()
    debug_file = tracer.directory / "debug/.build-id" / folder / f"{name}.debug"
    debug_file.parent.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", program("stacks"), debug_file], check=True)
    own_debug_folder = ["unshare", "--mount", "sh", "-c",
                        'mount --bind debug /usr/lib/debug && exec "$@"', "sh"]
    check_lines(tracer.trace(stripped, "hard_frames", under=own_debug_folder).process)


def test_a_stripped_object_shows_offsets_that_addr2line_takes(tracer, stripped):
    site = site_of_size(tracer.trace(stripped, "hard_frames").process, 2002)
    frames = site["stack"][:3]
    assert {(frame["function"], frame["object"]) for frame in frames} == {(None, str(stripped))}
    offsets = [hex(frame["offset"]) for frame in frames]
    names = subprocess.check_output(["addr2line", "-fe", program("stacks"), *offsets], text=True)
    assert names.splitlines()[::2] == ["allocate", "with_megabytes_of_locals", "hard_frames"]
    assert f"stacks+{offsets[0]}" in report(tracer.output)


def test_a_report_needs_no_binary(tracer):
    copy = Path(shutil.copy(program("stacks"), tracer.directory))
    tracer.trace(copy, "hard_frames")
    copy.unlink()
    check_lines(tracer.profile().process)
