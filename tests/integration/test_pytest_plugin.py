"""The pytest plugin, in a project of its own."""

import os
import shutil
import sys
import xml.etree.ElementTree as ET
from dataclasses import dataclass

import pytest

from tests.conftest import ROOT
from tests.support.cases import NO_GPU
from tests.support.corpora import corpus_of, expect
from tests.support.python_module import commands, importable, install_module

pytestmark = pytest.mark.simulated
BUGS = {"SIM_BUGS": "wrong_element@m=16;wrong_element@m=24,id=21", "SIM_GPUS": "Small:90:132:100"}
WRONG = '[[expect]]\nresult = "wrong_result"\n'
STANDINGS = {
    "avoided": "xfailed",
    "build/right": "passed",
    "damaged": "failed",
    "fixed": "failed",
    "known": "xfailed",
    "link": "failed",
    "regressed": "failed",
    "right": "passed",
    "right [1]\\x01\u00e9": "passed",
    "skipped": "skipped",
    "too_large": "failed",
}


@pytest.fixture(scope="module")
def prefix(module_stack):
    with importable(install_module(module_stack)) as folder:
        yield folder


@pytest.fixture(scope="module")
def corpus(module_stack):
    sizes = {"right": 8, "known": 16, "regressed": 16, "fixed": 8, "skipped": 8, "avoided": 24}
    folder = corpus_of(module_stack, **sizes, too_large=2**24)
    expect(folder, "known", WRONG)
    expect(folder, "fixed", WRONG)
    expect(folder, "avoided", WRONG + "algorithm = { id = 21 }\n")
    expect(folder, "skipped", '[[expect]]\nskip = "too slow here"\n')
    (folder / "build").mkdir()
    for name in ("build/right", "right [1]\x01\u00e9"):
        shutil.copy(folder / "right.gemmrepro", folder / f"{name}.gemmrepro")
    (folder / "damaged.gemmrepro").write_text("nothing")
    (folder / "link").symlink_to("nowhere")
    return folder


@dataclass
class Run:
    status: int
    printed: str
    # By the test's name: what pytest made of it, and the text in the report.
    results: dict
    texts: dict
    replays: list


def result_of(case):
    for child in case:
        if child.tag == "skipped":
            return "xfailed" if child.get("type") == "pytest.xfail" else "skipped"
        if child.tag in ("failure", "error"):
            return "failed" if child.tag == "failure" else "error"
    return "passed"


@pytest.fixture
def run(stack, prefix, corpus, monkeypatch, capsys):
    """Runs pytest in a project with one test of its own, and the corpus in `regressions`."""
    shutil.copytree(corpus, stack.folder / "regressions", symlinks=True)
    (stack.folder / "own").mkdir()
    (stack.folder / "own/test_own.py").write_text("def test_own():\n    pass\n")
    ini = "[pytest]\ntestpaths = own\ngemmrepro_corpus = regressions\n"
    (stack.folder / "pytest.ini").write_text(ini)

    monkeypatch.chdir(stack.folder)

    def start(arguments, env, python):
        if python:
            process = stack.run(sys.executable, *python, *arguments, env=env)
            return process.returncode, process.stdout + process.stderr
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", stack.environment(env))
            status = pytest.main([*arguments, "--import-mode=importlib", "--assert=plain"])
        sys.modules.pop("own.test_own", None)
        return status, "".join(capsys.readouterr())

    def run(*arguments, env=None, python=()):
        """In this process, unless `python` gives the arguments of another."""
        commands(prefix)
        env = {"PYTHONPATH": prefix, "PYTEST_ADDOPTS": None, **BUGS, **(env or {})}
        options = ["--junit-xml=results.xml", "--basetemp=.temp", "--strict-markers", "-Werror"]
        status, printed = start([*options, *arguments], env, python)
        assert (stack.folder / "results.xml").exists(), printed
        cases = {x.get("name"): x for x in ET.parse(stack.folder / "results.xml").iter("testcase")}
        os.remove(stack.folder / "results.xml")
        return Run(
            status,
            printed,
            {name: result_of(case) for name, case in cases.items()},
            {name: "".join(x.text or x.get("message") for x in c) for name, c in cases.items()},
            [line for line in commands(prefix) if "--check" not in line],
        )

    return run


def test_each_standing_and_then_the_last_failed(run):
    # Under srun, the command by itself would take a shard.
    first = run(env={"SLURM_PROCID": 1, "SLURM_STEP_NUM_TASKS": 4})
    assert (first.status, first.results) == (1, {"test_own": "passed", **STANDINGS})
    assert len(first.replays) == 1
    for name, words in {
        "regressed": "gives a wrong result; expected passed",
        "fixed": "passes; expected wrong_result",
        "known": "known_failure: ",
        "avoided": "passes with another algorithm",
        "skipped": "too slow here",
        "too_large": "undecided: ",
        "damaged": "not a gemmrepro bundle",
        "link": "leads nowhere",
    }.items():
        assert words in first.texts[name]
    assert "library_bug" in first.texts["regressed"]
    assert "FAILED regressions::regressed" in first.printed
    again = run("--last-failed")
    assert again.results == {name: x for name, x in STANDINGS.items() if x == "failed"}


def test_the_workers_of_xdist_share_one_replay(run):
    result = run("-n", "2", "-m", "gemmrepro", python=("-m", "pytest"))
    assert (result.status, result.results, len(result.replays)) == (1, STANDINGS, 1)


def test_k_replays_only_what_it_selects(run, stack):
    result = run("-k", "right and not build")
    assert (result.status, result.results.keys()) == (0, {"right", "right [1]\\x01\u00e9"})
    [command] = result.replays
    first_filter = next(word for word in command.split() if word.startswith("--filter"))
    replayed = stack.json("corpus", "regressions", first_filter)
    assert [case["name"] for case in replayed["cases"]] == ["right"]


def test_paths_and_ids_select(run):
    chosen = ["regressions::known", "regressions/right.gemmrepro", "regressions/build"]
    result = run(*chosen, "--runxfail")
    assert result.results == {"known": "failed", "right": "passed", "build/right": "passed"}
    assert run("own").results == {"test_own": "passed"}
    mistyped = run("regressions::rihgt")
    assert (mistyped.status, mistyped.results) == (pytest.ExitCode.USAGE_ERROR, {})


def test_ignore_leaves_bundles_out(run):
    assert run("--ignore=regressions").results == {"test_own": "passed"}
    names = run("regressions", "--ignore=regressions/build").results
    assert "right" in names and "build/right" not in names


def test_no_gpu_is_no_all_clear(run):
    result = run("regressions", env=NO_GPU)
    assert (result.status, set(result.results.values())) == (1, {"failed"})
    assert "--gemmrepro-skip-undecided" in result.texts["right"]
    result = run("regressions", "--gemmrepro-skip-undecided", env=NO_GPU)
    assert {name for name, x in result.results.items() if x != "skipped"} == {"damaged", "link"}


def test_the_worst_of_two_kinds_of_gpu_counts(run):
    env = {"SIM_GPUS": "Good:90:132,Bad:80:108", "SIM_BUGS": "wrong_element@device=1"}
    result = run("regressions::right", env=env)
    assert result.results == {"right": "failed"} and "(on Bad)" in result.texts["right"]
    assert run("regressions::right", "--gemmrepro-device=0", env=env).status == 0


def test_a_pack_and_a_recording_that_was_cut_short(run, stack):
    (stack.folder / "out").mkdir()
    shutil.copy(ROOT / "tests/data/golden/format-1/calls.gemmpack", stack.folder / "out")
    (stack.folder / "out/cut-short-1.txt").write_text("2 calls were lost\n")
    result = run("--gemmrepro-corpus=out", "own", "-k", "gemmpack or whole or own")
    assert result.results.pop("(the recording is whole)") == "failed"
    assert list(result.results.values()) == ["passed"] * 4


def test_a_missing_corpus_and_a_bad_option(run):
    result = run("--gemmrepro-corpus=mistyped")
    assert result.status != 0 and "mistyped: no such folder" in result.printed
    result = run("regressions", "--gemmrepro-cublas=nowhere")
    assert (set(result.results.values()), len(result.replays)) == ({"failed"}, 1)
    assert "nowhere: no libcublas" in result.texts["right"]


def test_a_project_that_does_not_ask_gets_nothing(run, stack):
    (stack.folder / "pytest.ini").write_text("[pytest]\n")
    code = """
import gemmrepro, pytest, sys
pytest.main(sys.argv[1:])
print("loaded:", [x for x in sys.modules if x.startswith("gemmrepro.")])
"""
    result = run(python=("-c", code))
    assert result.results == {"test_own": "passed"}
    assert result.printed.endswith("loaded: ['gemmrepro._pytest_plugin']\n")
