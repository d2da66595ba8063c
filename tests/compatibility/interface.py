"""Lists the names that a build offers: flags, variables, symbols and those of its Python module."""

import json
import re


def flags_of(shell, command):
    """Whether each spelling of each option takes a value, by the command's --help."""
    text = shell.output_of(f"gemmrepro {command} --help")
    # As in "  -o,--out,--output DIR   Where ...". After a switch, "Excludes:" names no value.
    options = re.findall(r"^  (-[-\w,]+)( (?:[A-Z][A-Z,/]*|\{\S+\})(?=\s))?", text, re.M)
    return {name: bool(value) for names, value in options for name in names.split(",")}


def commands_of(shell):
    """The flags of each command, and under "" those of gemmrepro itself."""
    listing = shell.output_of("gemmrepro --help").split("Subcommands:")[1]
    names = re.findall(r"^  (\w+) ", listing, re.M)
    return {name: flags_of(shell, name) for name in ["", *names]}


def variables_of(shell):
    return sorted(set(re.findall(r"GEMMREPRO_\w+", shell.output_of("gemmrepro record --help"))))


def symbols_of(shell):
    """The versions under which libgemmrepro.so exports each function; "" stands for none."""
    versions = {}
    for line in shell.output_of('nm -D --defined-only "$BUILD/lib/libgemmrepro.so"').splitlines():
        _, kind, symbol = line.split()
        if kind == "T":
            name, _, version = symbol.replace("@@", "@").partition("@")
            versions.setdefault(name, []).append(version)
    return {name: sorted(versions[name]) for name in sorted(versions)}


def wrapped_of(shell):
    """The functions that the option file redirects, and that the archive has a wrapper for."""
    options = (shell.build / "lib/gemmrepro-wrap.txt").read_text()
    archive = shell.output_of('nm --defined-only "$BUILD/lib/libgemmrepro_wrap.a"')
    redirected = set(re.findall(r"--wrap=(\w+)", options))
    return sorted(redirected & set(re.findall(r" T __wrap_(\w+)", archive)))


def python_names_of(shell):
    return json.loads(shell.output_of('"$PYTHON" -m tests.compatibility.describe_module'))


def interface_of(shell):
    return {
        "commands": commands_of(shell),
        "variables": variables_of(shell),
        "symbols": symbols_of(shell),
        "wrapped": wrapped_of(shell),
        "python": python_names_of(shell),
    }
