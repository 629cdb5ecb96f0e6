"""The JSON report, with the look-ups that tests need."""

import json
import subprocess
from pathlib import Path

from support.tree import MEMTRACE


def report(*arguments):
    return subprocess.run([MEMTRACE, "report", *arguments], stdout=subprocess.PIPE, text=True,
                          check=True).stdout


def functions(site):
    return [frame["function"] for frame in site["stack"]]


class Process(dict):
    @property
    def heap(self):
        return self["heap"]

    def sites(self, function=None, kind="heap"):
        """Those whose innermost frame is `function`."""
        return [site for site in self.heap["sites"] if site["kind"] == kind
                and (function is None or functions(site)[:1] == [function])]

    def site(self, function, kind="heap"):
        [site] = self.sites(function, kind)
        return site

    def by_function(self, key, kind="heap"):
        """The sum of the sites' `key` by innermost function, without the sums of 0."""
        sums = {}
        for site in self.sites(kind=kind):
            function = next(iter(functions(site)), None)
            sums[function] = sums.get(function, 0) + site[key]
        return {function: value for function, value in sums.items() if value}

    def totals(self):
        return self.heap["allocations"], self.heap["peak_bytes"], self.heap["live_bytes"]

    def routines(self, key):
        return {routine["name"]: routine[key] for routine in self["mpi"]["routines"]}


class Profile(dict):
    def __init__(self, *paths):
        super().__init__(json.loads(report("--format", "json", *paths)))
        self.processes = [Process(process) for process in self["processes"]]

    @property
    def run(self):
        [run] = self["runs"]
        return run

    @property
    def process(self):
        [process] = self.processes
        return process

    def running(self, name):
        """The processes whose executable has that name."""
        return [process for process in self.processes if Path(process["executable"]).name == name]

    def with_pid(self, pid):
        return [process for process in self.processes if process["pid"] == pid]
