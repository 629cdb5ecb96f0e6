"""`make install` and `make uninstall`."""

import os

from support.profile import Profile
from support.tree import BUILD, TOP, program


def files_below(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_an_installed_tree_works_wherever_it_is_put_and_can_be_removed(tracer):
    stage = tracer.directory / "staging area"
    make = ["make", "-C", TOP, f"BUILD={os.path.relpath(BUILD, TOP)}", f"DESTDIR={stage}",
            "PREFIX=/opt/tools"]
    tracer.spawn(*make, "install").finish()
    assert files_below(stage) == {"opt/tools/bin/memtrace",
                                  "opt/tools/libexec/memtrace/memtrace-broker",
                                  "opt/tools/libexec/memtrace/libmemtrace-gate.so"}

    tracer.spawn(stage / "opt/tools/bin/memtrace", "-o", tracer.output, "--", program("heap"),
                 "peak").finish()
    assert Profile(tracer.output).process.totals() == (4, 60000, 59999)

    tracer.spawn(*make, "uninstall").finish()
    assert files_below(stage) == set()
