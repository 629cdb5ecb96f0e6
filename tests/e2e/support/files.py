"""Runs the commands that read profiles, and makes profiles for them from real ones."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess

from support.host import need
from support.tracer import Tracer
from support.tree import MEMTRACE


def memtrace(*arguments, status=0, **options):
    run = subprocess.run([MEMTRACE, *map(str, arguments)], capture_output=True, text=True,
                         **options)
    assert run.returncode == status, run.stderr
    return run


def as_json(*arguments, **options):
    return json.loads(memtrace(*arguments, "--format", "json", **options).stdout)


def record(directory, *command, options=()):
    """Traces a command for a fixture that outlives one test, and returns the profile's path."""
    need(os.geteuid() == 0, "root")
    with contextlib.closing(Tracer(directory)) as tracer:
        tracer.launch(*command, options=options).finish()
    return tracer.output


def query(path, sql, *values):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("PRAGMA synchronous = OFF")
        return database.execute(sql, values).fetchall()


def edited(source, target, *statements):
    shutil.copy(source, target)
    for sql in statements:
        query(target, sql)
    return target


def as_rank(source, target, rank, *statements):
    return edited(source, target, f"UPDATE process SET rank = {rank}, pid = {1000 + rank}",
                  *statements)


HOSTILE = b'a"b\'c\\ # %d\n</script>\r\x1b[31m\xff\xfe;,\t' + b"x" * 5000


def with_hostile_text(source, target):
    shutil.copy(source, target)
    for table, column in [("run", "host"), ("run", "command"), ("process", "command"),
                          ("thread", "name"), ("object", "path"), ("location", "function"),
                          ("location", "file")]:
        query(target, f"UPDATE {table} SET {column} = CAST(? AS TEXT)", HOSTILE)
    return target


def is_plain_text(text):
    return all(character.isprintable() or character == "\n" for character in text)
