"""Records small Python scripts that use framework.py, and finds their marked lines."""

import shutil
import sys
import textwrap
from pathlib import Path

from .recordings import only_manifest

PRELUDE = "from framework import *\n"


def marked_line(text, marker):
    """The number of the line that ends in `# MARKER`."""
    [number] = [i for i, x in enumerate(text.splitlines(), 1) if x.endswith(f"# {marker}")]
    return number


class Script:
    def __init__(self, stack, code, name="train.py"):
        self.stack, self.path = stack, stack.new_path("project") / name
        self.text = PRELUDE + textwrap.dedent(code)
        self.path.parent.mkdir()
        self.path.write_text(self.text)
        self.packages = self.path.parent / "site-packages"
        self.packages.mkdir()
        shutil.copy(Path(__file__).with_name("framework.py"), self.packages)

    def line(self, marker):
        return marked_line(self.text, marker)

    def record(self, *options, env=None, python=sys.executable):
        env = {"PYTHONPATH": self.packages, **(env or {})}
        return self.stack.record_command([python, self.path], *options, env=env)

    def manifest(self, *options, **how):
        return only_manifest(self.stack, self.record(*options, **how))

    def bundle(self, *options, **how):
        recording = self.record(*options, **how)
        assert len(recording.bundles) == 1, recording.process.stderr
        return recording.bundles[0]

    def assert_quiet(self, *options, **how):
        recording = self.record(*options, **how)
        assert (recording.process.returncode, recording.bundles) == (0, []), (
            recording.process.stderr
        )


def suspects(manifest):
    """The kernel and the user's line of each launch that may have faulted."""
    return [(x["kernel"], x["place"]["user"]["line"]) for x in manifest["launches"]["suspects"]]


def verdict_of(report):
    return report["verdict"]["cause"], report["verdict"]["confidence"]


def verbs(manifest):
    return [action["verb"] for action in manifest["sequence"]]
