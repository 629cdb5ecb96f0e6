"""The program's own anonymous mappings, by range. See tests/programs/mappings.c."""

import pytest

from support.tree import MIB, PAGE, program

LIVE_PAGES = {
    "partial_unmaps": {"map_ten_pages": 6},
    "fixed_over_old": {"map_ten_pages": 7, "map_over": 3},
    "unmap_across_two": {"map_ten_pages": 4, "map_over": 3},
    "file_over_old": {"map_ten_pages": 9},
    "failures": {"map_ten_pages": 10},
    "remaps": {"remap": 900},
}


@pytest.mark.parametrize("scenario", LIVE_PAGES)
def test_a_site_keeps_the_pages_that_are_still_mapped(tracer, variant, scenario):
    process = tracer.trace(program("mappings", variant), scenario).process
    expected = {function: pages * PAGE for function, pages in LIVE_PAGES[scenario].items()}
    assert process.by_function("live_bytes", "mmap") == expected
    assert process.totals() == (0, 0, 0)


@pytest.mark.kernels
def test_where_munmap_is_replaced_mappings_are_followed_through_syscall(tracer):
    process = tracer.trace_from_meeting(program("mappings"), "raw_system_calls").process
    assert process.by_function("live_bytes", "mmap") == {"raw_system_calls": 3 * PAGE,
                                                         "remap": 2 * PAGE}


def test_arenas_large_blocks_and_thread_stacks_are_not_mapping_sites(tracer):
    process = tracer.trace(program("mappings"), "library_mappings").process
    assert process.sites(kind="mmap") == []
    assert process.by_function("live_bytes")["allocate_much"] == 16 * MIB


def test_code_that_was_made_writable_takes_no_probe_and_the_profile_says_so(tracer):
    process = tracer.trace_from_meeting(program("mappings"), "writable_code").process
    assert any("libc.so.6, whose calls are not seen" in note for note in process["notes"])


def test_an_allocators_own_mmap_function_hides_no_mapping(tracer):
    process = tracer.trace(program("mappings"), "fixed_over_old",
                           env={"LD_PRELOAD": "libtcmalloc_minimal.so.4"}).process
    assert process.by_function("live_bytes", "mmap") == {"map_ten_pages": 7 * PAGE,
                                                         "map_over": 3 * PAGE}
