"""No output goes through a symbolic link that another user has planted."""

import os

import pytest

from support.site import ALICE, BOB

NO_PROCESS = str(2 ** 22)  # beyond the largest pid_max
WRITERS = {
    "trace": ["-o", "{}", "--", "true"],
    "report": ["report", "-o", "{}", "out.memtrace"],
    "csv": ["report", "--format", "csv", "-o", "{}", "out.memtrace"],
    "diff": ["diff", "-o", "{}", "out.memtrace", "out.memtrace"],
    "merge": ["merge", "-o", "{}", "out.memtrace"],
    "snapshot": ["snapshot", "-p", NO_PROCESS, "--duration", "10ms", "-o", "{}"],
}


@pytest.fixture
def common(site):
    """A folder in which everybody may write. It is not sticky, so the kernel protects nothing."""
    site.launch(ALICE, "true", options=["--collect", "heap"]).finish()
    folder = site.root / "common"
    folder.mkdir()
    folder.chmod(0o777)
    return folder


def link(path, target, owner):
    path.symlink_to(target)
    os.lchown(path, owner, owner)
    return path


def write(site, user, writer, path):
    command = [site.memtrace, *(word.format(path) for word in WRITERS[writer])]
    if user == ALICE:
        return site.spawn(ALICE, *command)
    return site.tracer.spawn(*command, cwd=site.home(ALICE))


@pytest.mark.parametrize("user", [ALICE, 0])
def test_a_planted_link_is_refused_wherever_it_stands_in_the_path(site, common, user):
    home = site.home(ALICE)
    (home / "thesis").write_text("years of work")
    os.chown(home / "thesis", ALICE, ALICE)
    to_folder = link(common / "folder", home, BOB)
    paths = [link(common / "file", home / "thesis", BOB), link(common / "new", home / "new", BOB),
             to_folder, to_folder / "thesis", f"{to_folder}/deeper/",
             link(common / "own", "folder", user) / "thesis"]
    for writer in WRITERS:
        for path in paths:
            run = write(site, user, writer, path).finish(125 if writer == "trace" else 1)
            assert "symbolic link" in run.stderr or "exists" in run.stderr, (writer, path)
    assert sorted(os.listdir(home)) == ["out.memtrace", "thesis"]
    assert (home / "thesis").read_text() == "years of work"


def test_a_users_own_links_and_a_colleagues_link_to_a_folder_are_followed(site, common):
    home = site.home(ALICE)
    write(site, ALICE, "report", link(common / "own", home / "a.txt", ALICE)).finish()
    common.chmod(0o775)
    write(site, ALICE, "report", link(common / "project", home, BOB) / "b.txt").finish()
    assert "true" in (home / "a.txt").read_text() == (home / "b.txt").read_text()


def test_a_loop_of_links_is_an_error(site, common):
    loop = link(common / "loop", "loop", ALICE)
    assert "Too many levels" in write(site, ALICE, "report", loop).finish(1).stderr
