from spack.package import *


class D3(Package):
    """The script that draws the charts of memtrace's HTML report."""

    git = "https://github.com/d3/d3.git"

    version("3.5.17", tag="v3.5.17")

    def install(self, spec, prefix):
        mkdirp(prefix.share)
        install("d3.min.js", prefix.share)
