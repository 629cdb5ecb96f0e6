"""The resident peak, against /proc/self/status as the target read it at that peak."""

import os

import pytest

from support.host import parse_status
from support.tree import KIB, MIB, program

# The kernel's counters lag by up to a batch of pages on each processor.
SLACK = MIB + os.cpu_count() * 256 * KIB


@pytest.fixture
def two_peaks(tracer):
    # On a tmpfs the file's pages count as shared; the kernel's own split is the oracle either way.
    (tracer.directory / "data").write_bytes(bytes(8 * MIB))
    memtrace = tracer.launch(program("resident"), "two_peaks", "data").finish()
    status = {key: int(value.split()[0]) * KIB
              for key, value in parse_status(memtrace.stdout).items() if value.endswith(" kB")}
    return tracer.profile().process, status


@pytest.mark.kernels
def test_the_resident_peak_and_its_parts_are_the_kernels(two_peaks):
    process, status = two_peaks
    resident = process["resident"]
    parts = [resident[f"peak_{part}_bytes"] for part in ("anonymous", "file", "shared")]
    assert status["VmRSS"] >= (48 + 16 + 8) * MIB - SLACK
    assert parts == pytest.approx([status["RssAnon"], status["RssFile"], status["RssShmem"]],
                                  abs=SLACK)
    assert process.heap["peak_rss_bytes"] == sum(parts)
    assert sum(parts) == pytest.approx(status["VmHWM"], abs=SLACK)
    assert max(point["highest"] for point in resident["series"]) == sum(parts)


def test_each_peak_has_its_own_sites(two_peaks):
    process, _ = two_peaks
    assert process.by_function("peak_bytes") == {"never_touched": 256 * MIB}
    assert process.by_function("rss_peak_bytes") == {"touched_block": 48 * MIB}
    assert process.by_function("rss_peak_bytes", "mmap") == {"shared_mapping": 16 * MIB}
