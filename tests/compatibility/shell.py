"""Runs the shell lines of the fixtures against one build, over the simulated stack."""

import json
import os
import shutil
import sys
from pathlib import Path

from tests.conftest import Stack

# `client NAME` makes the cuBLAS calls of calls/NAME.json. It is a program, so `record` can run it.
CLIENT = '#!/bin/sh\nexec "$PYTHON" -m tests.support.client "calls/$1.json" >&2\n'


def install_python_module(source, build, prefix):
    """Lays the module out as pip does, with the program and the library where it seeks them."""
    shutil.copytree(source / "capture/python", prefix)
    (prefix / "libexec").mkdir()
    (prefix / "bin").symlink_to(build / "bin")
    (prefix / "libexec/gemmrepro").symlink_to(build / "lib")


class Shell:
    """A line runs in `folder`, and may use `gemmrepro`, `client`, $BUILD and $PYTHON.

    `source` is the checkout that `build` was made from, and `scratch` an empty folder.
    """

    def __init__(self, source, build, folder, scratch):
        self.build, self.folder = build, folder
        self._stack = Stack(folder)
        (scratch / "client").write_text(CLIENT)
        (scratch / "client").chmod(0o755)
        install_python_module(source, build, scratch / "prefix")
        self._variables = {
            "BUILD": build,
            "PYTHON": sys.executable,
            "PATH": f"{build}/bin:{scratch}:{os.environ['PATH']}",
            "PYTHONPATH": f"{scratch}/prefix:{Path(__file__).resolve().parents[2]}",
            "LD_LIBRARY_PATH": f"{build}/sim:{build}/lib",
        }

    def run(self, line):
        """A line writes only into the folder `out`, which starts empty."""
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        (self.folder / "out").mkdir()
        return self._stack.run("sh", "-c", line, env=self._variables)

    def output_of(self, line):
        process = self.run(line)
        assert process.returncode == 0, (line, process.stderr)
        return process.stdout

    def observe(self, line):
        """All that a line does: its exit status, the JSON it prints and the bundles it writes."""
        process = self.run(line)
        seen = {"status": process.returncode, "stderr": process.stderr}
        if process.stdout.startswith("{"):
            seen["json"] = json.loads(process.stdout)
        seen["written"] = [self._manifest_of(path) for path in self.written_bundles()]
        return seen

    def written_bundles(self):
        return sorted((self.folder / "out").rglob("*.gemmrepro"))

    def _manifest_of(self, bundle):
        process = self._stack.run(self.build / "bin/gemmrepro", "inspect", "--json", bundle)
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout)["manifest"]
