"""Writes a release's fixtures: python -m tests.compatibility.make_fixtures BUILD OUTFOLDER

BUILD is a build of that release with its tests, and the checkout that it was made from must still
be there. OUTFOLDER must be new.
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support.exchange import PASTED

from . import inputs
from .command_lines import TOPICS
from .interface import interface_of
from .promises import fields_of, select
from .shell import Shell

# A manifest has the same form whoever prints it, so only these topics list its many fields.
SHOW_MANIFESTS = ("inspect", "doctor")


def source_of(build):
    cache = (build / "CMakeCache.txt").read_text()
    return Path(re.search("^CMAKE_HOME_DIRECTORY:INTERNAL=(.*)", cache, re.M)[1])


def write_json(path, entries):
    """One line for each key of `entries`, which keeps the file both small and searchable."""
    lines = (f"{json.dumps(key)}: {compact(value)}" for key, value in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def write_given_files(source, folder):
    for name in ("bundles", "calls", "commands", "shared", "texts"):
        (folder / name).mkdir(parents=True)
    shutil.copytree(source / "capture/include", folder / "include")
    shutil.copytree(Path(__file__).parent / "programs", folder / "programs")
    recorded_calls = {name: recorded.calls for name, recorded in inputs.RECORDED.items()}
    for name, calls in (recorded_calls | inputs.OTHER_CALLS).items():
        (folder / f"calls/{name}.json").write_text(json.dumps(calls) + "\n")
    for name, count in inputs.TEXTS.items():
        lines = (PASTED / name).read_text().splitlines(keepends=True)
        (folder / "texts" / name).write_text("".join(lines[:count]))


def write_bundles(shell):
    def keep(name, line):
        process = shell.run(f"{inputs.variables_of(name)} {line}")
        bundles = shell.written_bundles()
        if len(bundles) > 1:  # With --all, the query for an algorithm has a bundle of its own.
            bundles = [path for path in bundles if "Heuristic" not in path.name]
        assert len(bundles) == 1, (name, bundles, process.stderr)
        bundles[0].rename(shell.folder / f"bundles/{name}.gemmrepro")

    for name, recorded in inputs.RECORDED.items():
        keep(name, f"gemmrepro record --out out {recorded.options} -- client {name}")
    for name, (_, line) in inputs.DERIVED.items():
        keep(name, line)


def write_promises(shell):
    fields = {}
    for topic, lines in TOPICS.items():
        rows, printed = [], set()
        for line in lines:
            seen = shell.observe(line.text)
            rows.append({"line": line.text, "promised": select(seen, ["status", *line.values])})
            if line.promises_fields:
                printed |= fields_of(seen.get("json"))
        text = "".join(compact(row) + "\n" for row in rows)
        (shell.folder / f"commands/{topic}.jsonl").write_text(text)
        if topic not in SHOW_MANIFESTS:
            printed = {field for field in printed if not field.startswith("manifest.")}
        fields[topic] = sorted(printed)
    write_json(shell.folder / "fields.json", fields)


def remove_unused_calls(folder):
    """Most were needed only to record the bundles."""
    lines = "\n".join(line.text for topic in TOPICS.values() for line in topic)
    used = re.findall(r"client (\w+)", lines)
    for path in (folder / "calls").iterdir():
        if path.stem not in used:
            path.unlink()


def check_coverage(interface):
    """Every flag and variable of the release must be at work in some line."""
    lines = [line.text for topic in TOPICS.values() for line in topic]
    unused = [name for name in interface["variables"] if not any(f"{name}=" in x for x in lines)]
    for command, flags in interface["commands"].items():
        words = {word for x in lines if f"gemmrepro {command}" in x for word in x.split()}
        unused += [f"{command} {flag}" for flag in flags.keys() - words - {"-h", "--help"}]
    assert not unused, f"command_lines.py has no line with {unused}"


def check_privacy(folder, *own_folders):
    for path in filter(Path.is_file, folder.rglob("*")):
        for own in own_folders:
            assert bytes(own) not in path.read_bytes(), f"{path} names {own}"


def main(build, destination):
    source = source_of(build)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        folder = scratch / "release"
        write_given_files(source, folder)
        shell = Shell(source, build, folder, scratch)
        interface = interface_of(shell)
        check_coverage(interface)
        write_json(folder / "interface.json", interface)
        write_bundles(shell)
        for line in inputs.OTHER_FILES:
            process = shell.run(line)
            assert process.returncode in (0, 1), (line, process.stderr)
        write_promises(shell)
        remove_unused_calls(folder)
        shutil.rmtree(folder / "out")
        check_privacy(folder, build, source, scratch)
        shutil.copytree(folder, destination)


if __name__ == "__main__":
    if len(sys.argv) != 3 or Path(sys.argv[2]).exists():
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
