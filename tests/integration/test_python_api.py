"""gemmrepro.load(), replay(), bisect() and minimize()."""

import dataclasses
import html.parser
import importlib
import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import ROOT
from tests.support.cases import LT, NO_GPU, SGEMM, SMALL_TAIL
from tests.support.exchange import FAMILIES, HOSTILE, by_hand, edited, exported, recorded, save
from tests.support.python_module import commands, importable, install_module
from tests.support.recordings import started, wait_until
from tests.support.timing import hang_file

pytestmark = pytest.mark.simulated
BISECTED = ROOT / "corpus/bugs/dropped_tail_bisected.gemmrepro"
OLDEST_PYTHON = ROOT / ".deps/toolchain/bin/python3.7"
BUG = {"SIM_BUGS": "dropped_tail"}
AMPLE = 3600


@pytest.fixture(scope="module")
def prefix(module_stack):
    with importable(install_module(module_stack)) as folder:
        yield folder


@pytest.fixture
def gemmrepro(prefix, stack, monkeypatch):
    """The module in this process, over a stack with a bug. It must leave no temporary file."""
    monkeypatch.setattr(os, "environ", stack.environment(BUG))
    monkeypatch.chdir(stack.folder)
    (scratch := stack.folder / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    commands(prefix)
    yield importlib.import_module("gemmrepro")
    assert list(scratch.iterdir()) == []


@pytest.fixture(scope="module")
def tail(module_stack):
    """A call that meets the bug, with its operands, from a run that did not meet it."""
    return recorded(module_stack, SMALL_TAIL, "--operands")


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = {}, ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] = dict(attributes)

    def handle_data(self, text):
        self.text += text


def test_a_bundle_from_a_real_gpu(gemmrepro, stack):
    bundle = gemmrepro.load(BISECTED)
    call = bundle.call
    assert (call.m, call.n, call.k, call.batch) == (32, 32, 11528, 1)
    assert (call.transa, call.transb, call.alpha, call.beta) == ("T", "N", 1, 0)
    assert (call.a, call.d) == (gemmrepro.Matrix("f16", 11528, 0, "col", "strided"), None)
    assert (call.status, call.algorithm, bundle.calls) == ("SUCCESS", None, (call,))
    assert (bundle.verdict.cause, bundle.verdict.confidence) == ("library_bug", "certain")
    assert bundle.environment.gpus[0].name == "NVIDIA H200"
    assert bundle.environment.frameworks == {"torch": "2.11.0"}
    assert bundle.findings.known_bug.fixed_in == "13.8.0"
    assert bundle.findings.baseline.algorithm.split_k == 9
    assert bundle.findings.workaround.paste == "export CUBLAS_WORKSPACE_CONFIG=:32:1"
    assert repr(bundle) == "<Bundle of cublasGemmEx TN f16, m=32 n=32 k=11528: library_bug>"
    assert f"{bundle}\n" == stack.gemmrepro("inspect", BISECTED).stdout
    assert bundle.raw == stack.json("inspect", BISECTED)


def assert_only_optional_fields_are_none(value):
    """A field whose name the JSON does not have would be None in silence."""
    if isinstance(value, tuple):
        for element in value:
            assert_only_optional_fields_are_none(element)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            member = getattr(value, field.name)
            assert member is not None or field.type.endswith("| None"), (type(value), field.name)
            assert_only_optional_fields_are_none(member)


def test_every_bundle_of_the_corpus_and_each_golden_one_loads(gemmrepro):
    files = [*ROOT.glob("corpus/**/*.gemmrepro"), *ROOT.glob("tests/data/golden/**/*.gemmrepro")]
    assert len(files) > 60
    for file in files:
        assert_only_optional_fields_are_none(gemmrepro.load(file))


def test_scalars_groups_algorithms_and_places(gemmrepro, stack):
    calls = [
        FAMILIES["plain"],
        FAMILIES["grouped"],
        FAMILIES["gelu"],
        {**FAMILIES["array"], "alpha": -2},
        {**SGEMM, "entry": "cublasZgemm_v2", "alpha": 3},
        {**FAMILIES["int8"], "m": 32, "alpha": 2},
    ]
    loaded = [gemmrepro.load(path).call for path in stack.record(calls, "--all").bundles]
    by_entry = {(call.entry, call.a.type): call for call in loaded}
    plain, grouped = by_entry["cublasSgemm_v2", "f32"], by_entry["cublasSgemmGroupedBatched", "f32"]
    assert (plain.alpha, plain.beta, plain.c.ld) == (0.5, 1, 32)
    assert str(plain.place.user).startswith("job.py:")
    groups = [(x.size, x.m, x.transa, x.beta) for x in grouped.groups]
    assert groups == [(2, 24, "N", 0), (1, 8, "T", 1)]
    gelu = by_entry["cublasLtMatmul", "f16"]
    assert (gelu.epilogue, gelu.algorithm.id, gelu.d.type) == ("gelu_bias", 66, "f16")
    others = [("cublasHgemmBatched", "f16"), ("cublasZgemm_v2", "c64"), ("cublasLtMatmul", "i8")]
    assert [repr(by_entry[x].alpha) for x in others] == ["-2.0", "(3+0j)", "2"]


def test_operands(gemmrepro, stack, monkeypatch):
    bundle = gemmrepro.load(recorded(stack, {**SGEMM, "beta": 0}, "--operands"))
    arrays = bundle.operands()
    assert bundle.has_operands and arrays["a"].shape == (1, 30, 20) and arrays["d"].any()
    np.testing.assert_allclose(arrays["a"] @ arrays["b"], arrays["d"], rtol=1e-4, atol=1e-4)
    with pytest.raises(gemmrepro.CommandError, match="record with --operands"):
        gemmrepro.load(BISECTED).operands()
    monkeypatch.setitem(sys.modules, "numpy", None)
    with pytest.raises(ImportError, match="pip install numpy"):
        bundle.operands()


def test_every_form_of_a_bundle(gemmrepro, stack):
    for name in ("-", "--help", "[a,b] \udcff"):
        shutil.copy(BISECTED, name)
    assert stack.gemmrepro("share", BISECTED, "-o", "call.zip").returncode == 0
    post = save(stack, stack.gemmrepro("share", BISECTED).stdout)
    editable = save(stack, exported(stack, BISECTED, "json"))
    for path in ("-", "--help", "[a,b] \udcff", "call.zip", post, editable):
        assert gemmrepro.load(path).call.k == 11528

    pack = ROOT / "tests/data/golden/format-1/calls.gemmpack"
    os.chdir(pack.parent)
    member = gemmrepro.load("calls.gemmpack/2")
    os.chdir("/")
    assert member.call.m == 1002 and member.replay().passed
    with pytest.raises(gemmrepro.CommandError, match="it is a pack; load one of its calls"):
        gemmrepro.load(pack)


def test_what_is_no_bundle(gemmrepro, stack, tail):
    pasted = save(stack, "CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`")
    (cut := stack.folder / "cut").write_bytes(tail.read_bytes()[:-20])
    for path, words in [
        ("missing", "No such file"),
        (pasted, "gemmrepro import"),
        (BISECTED.parent, "it is a folder"),
        (cut, "cut"),
    ]:
        with pytest.raises(gemmrepro.CommandError, match=f"^/.*: .*{words}"):
            gemmrepro.load(path)


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("""echo '{"exit_code": 0}'""", "not one"),
        ("""echo '{"exit_code": 0}'; echo 'gemmrepro: disk full' >&2; exit 2""", "^disk full$"),
        ("kill -9 $$", "killed by signal 9"),
        ("true", "printed no report"),
    ],
)
def test_an_answer_that_is_no_report_on_a_call(gemmrepro, stack, monkeypatch, script, words):
    (program := stack.folder / "program").write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setattr("gemmrepro._files.program", lambda: program)
    for function in (gemmrepro.load, gemmrepro.replay):
        with pytest.raises(gemmrepro.CommandError, match=words):
            function(BISECTED)


def test_a_replay_fails_passes_or_cannot_tell(gemmrepro, stack, prefix, tail):
    result = gemmrepro.replay(tail, repeat=3, device=0, timeout=None)
    assert (result.passed, result.failed, result.undecided) == (False, True, False)
    assert (result.outcome.result, result.repeats.failures) == ("wrong_result", 3)
    bad = result.outcome.judgement.first_bad
    assert (bad.got, bad.expected, result.machine.cublas_version) == (1152, 1160, 130100)
    assert repr(result) == "<Replay of cublasGemmEx TN f16, m=8 n=4 k=1160: failed>"
    for words in (result.verdict.summary, "is 1152 and should be 1160", "3 of 3 runs failed"):
        assert words in str(result)
    assert Page(result._repr_html_()).text == str(result)
    assert len(commands(prefix)) == 1
    assert_only_optional_fields_are_none(result)
    with pytest.raises(TypeError, match=r"\.passed"):
        bool(result)

    assert gemmrepro.load(tail).replay(cublas=stack.build / "sim12").passed

    os.environ.update(NO_GPU)
    call = gemmrepro.load(BISECTED)
    for result in (call.replay(), call.bisect(), call.minimize("small.gemmrepro")):
        assert (result.passed, result.failed, result.undecided) == (False, False, True)
        assert "undecided" in str(result) and result.machine.no_gpu[:30] in str(result)
    assert result.output is None and "nothing was written" in str(result)


def test_a_variable_that_only_the_replay_has_is_a_difference(gemmrepro, tail):
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":16:8"
    assert "CUBLAS_WORKSPACE_CONFIG: was none; is :16:8" in str(gemmrepro.replay(tail))


def test_bad_options(gemmrepro, tail):
    for options, words in [
        ({"colour": 1}, "--colour"),
        ({"budget": "soon"}, "--budget"),
        ({"cublas": "-nowhere"}, "-nowhere: no libcublas"),
        ({"out": tail}, "overwrite the input"),
        ({"out": "a", "output": "b"}, "--out"),
    ]:
        with pytest.raises(gemmrepro.CommandError, match=words):
            gemmrepro.bisect(tail, **options)


def test_a_bisection_runs_once_for_all_of_its_renderings(gemmrepro, prefix, tail):
    result = gemmrepro.bisect(tail, budget=AMPLE)
    assert result.failed and result.findings.algorithm_trigger.startswith("algorithm 66")
    assert str(result).startswith("The call gives a wrong result. The trigger is algorithm 66")
    assert f"\n{'':13}{result.findings.workaround.paste}\n" in str(result)
    assert "\nVerdict      library_bug (certain)\n" in str(result)
    assert str(result).endswith(f"\nNext: gemmrepro minimize {tail} -o small.gemmrepro")
    page = Page(result._repr_html_())
    assert page.tags["iframe"]["srcdoc"] == result.page and "sandbox" in page.tags["iframe"]
    assert "<table" in result.page
    assert "scratch" not in str(result) + result.page + json.dumps(result.raw)
    assert [line.split()[0] for line in commands(prefix)] == ["bisect"]
    assert_only_optional_fields_are_none(result)


def test_a_bisection_writes_its_files_and_compares_releases(gemmrepro, stack):
    bundle = gemmrepro.load(by_hand(stack, "--m", 8, "--n", 8, "--k", 8))
    os.environ["SIM_BUGS"] = "wrong_element@m=8,version>130000"
    result = bundle.bisect(budget=AMPLE, output="-found.gemmrepro", html="found.html")
    assert gemmrepro.load("-found.gemmrepro").findings == result.findings
    assert (stack.folder / "found.html").read_text() == result.page
    assert "<table" in bundle.bisect(budget=AMPLE, html=False).page
    result = bundle.bisect(versions=True, cublas=[stack.build / "sim", stack.build / "sim12"])
    assert (result.findings, result.versions.first_failing) == (None, "13.1.0")
    assert "last passing before: 12.4.5" in str(result)
    assert_only_optional_fields_are_none(result)


def test_the_text_of_a_bisection_is_about_this_run(gemmrepro, stack):
    bundle = ROOT / "corpus/bugs/huge_ld.gemmrepro"
    os.environ["SIM_GPUS"] = "Small:90:132:100"
    result = gemmrepro.bisect(bundle)
    printed = stack.gemmrepro("bisect", bundle, env=os.environ).stdout
    assert result.undecided and str(result).split("\n\n")[0] == printed.split("\n\n")[0]


def test_minimize(gemmrepro, tail):
    result = gemmrepro.load(tail).minimize("small.gemmrepro", budget=AMPLE)
    assert result.failed and result.changes and result.call.k < result.original.k == 1160
    assert gemmrepro.load(result.output).call == result.call


def test_a_strangers_text_stays_text(gemmrepro, stack):
    def change(manifest, _):
        manifest["environment"] = {"gpus": [{"name": HOSTILE}]}
        line = {"file": HOSTILE, "line": 1, "function": "$f$"}
        manifest["events"][0]["observed"].update(label=HOSTILE, place={"user": line})

    bundle = gemmrepro.load(edited(stack, by_hand(stack, "--m", 8, "--n", 8, "--k", 8), change))
    assert bundle.call.label == HOSTILE and str(bundle.call.place.user).isprintable()
    for shown in (bundle, bundle.replay()):
        page = Page(shown._repr_html_())
        assert page.tags.keys() == {"pre", "b"} and page.text == str(shown)
        assert "<script>" in page.text and "\x1b" not in page.text


def test_cublas_is_found_in_an_environment_that_is_not_activated(gemmrepro, stack, monkeypatch):
    (stack.folder / "venv").mkdir()
    (stack.folder / "venv/lib").symlink_to(stack.build / "sim12")
    (stack.folder / "driver").mkdir()
    (stack.folder / "driver/libcuda.so.1").symlink_to(stack.build / "sim/libcuda.so.1")
    os.environ["LD_LIBRARY_PATH"] = str(stack.folder / "driver")
    monkeypatch.setattr(sys, "prefix", str(stack.folder / "venv"))
    result = gemmrepro.replay(by_hand(stack, "--m", 8, "--n", 8, "--k", 8))
    assert result.machine.cublas_path.startswith(sys.prefix)


def children_of(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def test_ctrl_c_ends_the_command_and_its_worker(stack, prefix, tail):
    code = """
import gemmrepro, os, sys
try:
    gemmrepro.bisect(sys.argv[1], timeout=3600)
except KeyboardInterrupt:
    print("children:", open(f"/proc/self/task/{os.getpid()}/children").read())
"""
    env = {"PYTHONPATH": prefix, "SIM_BUGS": "hang", "SIM_HANG_FILE": hang_file(stack)}
    with started(stack, sys.executable, "-c", code, tail, env=env) as process:
        wait_until(hang_file(stack).exists)
        [command] = children_of(process.pid)
        workers = children_of(command)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[0] == "children: \n"
    assert workers
    wait_until(lambda: not any(os.path.exists(f"/proc/{x}/exe") for x in workers))


@pytest.mark.parametrize("how", ["enable", "record", "record from a path with a space"])
def test_a_replay_is_not_recorded(stack, prefix, how):
    bundle = recorded(stack, LT)
    launcher = [] if how == "enable" else [stack.program, "record", "--all", "--"]
    if "space" in how:
        (folder := stack.folder / "a space").mkdir()
        launcher[0] = shutil.copy(stack.program, folder)
        shutil.copy(stack.library, folder)
    code = "import gemmrepro as g, sys; g.enable(all=True); print(g.replay(sys.argv[1]).passed)"
    process = stack.run(*launcher, sys.executable, "-c", code, bundle, env={"PYTHONPATH": prefix})
    assert process.stdout == "True\n", process.stderr
    assert list(stack.folder.glob("gemmrepro-out/*")) == []


@pytest.mark.simulated
def test_a_replay_stays_out_of_the_log_of_a_recording(stack, prefix):
    code = "import gemmrepro as g, sys; print(g.replay(sys.argv[1]).passed)"
    command = [sys.executable, "-c", code, recorded(stack, LT)]
    recording = stack.record_command(command, "--log", "--all", env={"PYTHONPATH": prefix})
    assert (recording.process.stdout, recording.bundles) == ("True\n", [])


def test_the_import_is_light_and_every_name_is_there(stack, prefix):
    code = """
import sys, gemmrepro
print(*[x for x in sys.modules if x.startswith("gemmrepro.")], "load" in dir(gemmrepro))
from gemmrepro import *
print("numpy" in sys.modules, "pytest" in sys.modules, hasattr(gemmrepro, "json"))
"""
    process = stack.run(sys.executable, "-c", code, env={"PYTHONPATH": prefix})
    assert process.stdout == "True\nFalse False False\n", process.stderr


@pytest.mark.skipif(not OLDEST_PYTHON.exists(), reason="`tools/setup package` installs Python 3.7")
def test_the_oldest_python(stack, prefix, tail):
    code = """
import sys
from gemmrepro import *
print(load(sys.argv[1]).findings.runs, load(sys.argv[2]).replay())
"""
    env = {"PYTHONPATH": prefix, **BUG}
    process = stack.run(OLDEST_PYTHON, "-c", code, BISECTED, tail, env=env)
    assert process.stdout.startswith("20 cublasGemmEx TN f16, m=8 n=4 k=1160: failed.")
