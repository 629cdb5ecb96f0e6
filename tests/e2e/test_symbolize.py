"""Names for a profile of a stripped program, added after the program has gone."""

import shutil
import subprocess

import pytest

from support.files import memtrace, query, record
from support.profile import Profile
from support.tree import marked_line, program

NAMED = {"grows": 1000, "shrinks": 3000, "stays": 700}


@pytest.fixture(scope="module")
def stripped(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stripped")
    subprocess.run(["strip", "-o", directory / "app", program("version-1")], check=True)
    profile = record(directory, directory / "app")
    (directory / "app").unlink()
    return profile


@pytest.fixture
def profile(stripped, tmp_path):
    (tmp_path / "debug/deep").mkdir(parents=True)
    return tmp_path / shutil.copy(stripped, tmp_path)


def names(profile):
    return Profile(profile).process.by_function("peak_bytes")


@pytest.mark.parametrize("copy", [["cp"], ["objcopy", "--only-keep-debug"]], ids=lambda c: c[0])
def test_a_file_with_the_build_id_gives_functions_and_lines(profile, tmp_path, copy):
    subprocess.run([*copy, program("version-1"), tmp_path / "debug/deep/any"], check=True)
    assert names(profile) == {None: 4700}
    memtrace("symbolize", "--debug-dir", tmp_path / "debug", profile)
    assert names(profile) == NAMED
    frame = Profile(profile).process.site("grows")["stack"][0]
    assert frame["line"] == marked_line("versions.c", "grows") and "malloc" in frame["source"]


def test_another_build_is_not_used_and_the_build_id_is_named(profile, tmp_path):
    shutil.copy(program("version-2"), tmp_path / "debug/app")
    query(profile, "UPDATE object SET path = ? WHERE path LIKE '%/app'", f"{tmp_path}/debug/app")
    before = profile.read_bytes()
    [(build_id,)] = query(profile, "SELECT build_id FROM object WHERE path LIKE '%/app'")
    assert build_id in memtrace("symbolize", "--debug-dir", tmp_path / "debug", profile).stdout
    assert profile.read_bytes() == before


def test_the_file_is_replaced_whole_and_keeps_its_owner_mode_and_links(profile, tmp_path):
    shutil.chown(profile, 1234, 1234)
    profile.chmod(0o640)
    (tmp_path / "link").symlink_to(profile)
    before = profile.read_bytes()
    with profile.open("rb") as reader:
        memtrace("symbolize", "--no-source", "--debug-dir", program("version-1"), tmp_path / "link")
        assert reader.read() == before
    assert (profile.stat().st_uid, profile.stat().st_mode & 0o777) == (1234, 0o640)
    assert names(profile) == NAMED
    assert Profile(profile).process.site("grows")["stack"][0]["source"] is None


def test_an_object_without_a_build_id_is_named_only_on_trust(profile):
    query(profile, "UPDATE object SET path = ?, build_id = NULL WHERE path LIKE '%/app'",
          str(program("version-1")))
    assert "--trust-paths" in memtrace("symbolize", profile).stdout
    assert names(profile) == {None: 4700}
    memtrace("symbolize", "--trust-paths", profile)
    assert names(profile) == NAMED


def test_a_missing_debug_directory_is_refused(profile, tmp_path):
    refusal = memtrace("symbolize", "--debug-dir", tmp_path / "no", profile, status=2)
    assert "No such" in refusal.stderr


def test_new_names_decide_whose_blocks_they_are(profile, tmp_path):
    subprocess.run(["objcopy", "--strip-debug", "--redefine-sym", "grows=MPI_Init",
                    program("version-1"), tmp_path / "debug/app"], check=True)
    assert {site["keeper"] for site in Profile(profile).process.sites()} == {"program"}
    memtrace("symbolize", "--debug-dir", tmp_path / "debug", profile)
    process = Profile(profile).process
    assert [process.site(name)["keeper"] for name in ("MPI_Init", "stays")] == ["mpi", "program"]
