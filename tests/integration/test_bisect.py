"""`bisect` and `minimize` on bugs planted in the simulated stack."""

import json
import shutil
import signal

import pytest

from tests.gpu.helpers import rule_of
from tests.support.cases import (
    FP8_SCALE,
    HUGE_LD,
    INT8_REFUSED,
    LT,
    OVERFLOW,
    SGEMM,
    SMALL_TAIL,
)
from tests.support.recordings import started, wait_until
from tests.support.timing import AMPLE_BUDGET, hang_file, quick_hangs

pytestmark = pytest.mark.simulated


def bisect(stack, call, bugs, *options):
    env = {"SIM_BUGS": bugs}
    [bundle] = stack.record(call, "--all").bundles
    return stack.json("bisect", bundle, *AMPLE_BUDGET, *options, env=env)


def test_record_replay_bisect_and_minimize(stack):
    env = {"SIM_BUGS": "dropped_tail"}
    recording = stack.record(SMALL_TAIL, "--all", env=env)
    assert recording.reports[0]["first"] == 1152
    [bundle] = recording.bundles
    assert stack.json("replay", bundle, env=env)["outcome"]["result"] == "wrong_result"
    report = stack.json("bisect", bundle, *AMPLE_BUDGET, "-o", "found", env=env)
    findings = report["findings"]
    bad = [s for s in findings["algorithms"]["split_k_tried"] if 1160 % s and 1160 // s % 64 == 0]
    assert rule_of(report) == [{"id": [66], "split_k": bad}]
    assert findings["algorithms"]["via_cublaslt"]
    edge = 8 * 4 * 4 * 9 + 16
    assert [
        (x["first"], x["outcome"]["result"], x["confirmed"]) for x in findings["workspace"]
    ] == [(0, "passed", True), (edge, "wrong_result", True)]
    assert (report["verdict"]["cause"], findings["known_bug"]["id"]) == ("library_bug", "6580689")
    assert stack.record({**SMALL_TAIL, "workspace": 1024}, env=env).reports[0]["first"] == 1160
    assert (
        "The trigger is algorithm 66"
        in stack.gemmrepro("inspect", "found", env={"SIM_GPUS": "none"}).stdout
    )

    small = stack.json("minimize", bundle, *AMPLE_BUDGET, "-o", "small", env=env)
    assert [small["call"][x] for x in "mnk"] == [8, 1, 584]
    assert stack.json("replay", "small", env=env)["exit_code"] == 1
    assert stack.json("replay", "small")["exit_code"] == 0


@pytest.mark.parametrize(
    ("effect", "result"), [("fault", "device_fault"), ("segv", "crash"), ("hang", "hang")]
)
def test_a_lost_worker_costs_only_itself(stack, effect, result):
    # Algorithm 16 has only two configurations, so the search loses few workers.
    call = {**LT, "m": 16, "n": 8, "k": 16, "transa": "T", "algo": {"id": 16, "tile": 15}}
    [bundle] = stack.record(call, "--all").bundles
    env = {"SIM_BUGS": f"{effect}@id=16,m=16,n=8,k=16", **quick_hangs(stack)}
    # Each hang counts as a minute or more of the budget, so it gets the largest there is.
    report = stack.json("bisect", bundle, "--budget", 86400, "--timeout", 60, env=env)
    assert (report["outcome"]["result"], rule_of(report)) == (result, [{"id": [16]}])
    ids = {x["id"]: x for x in report["findings"]["algorithms"]["ids"]}
    assert [ids[i]["passed"] > 0 for i in (0, 21, 66)] == [True] * 3
    assert ids[31]["listed"] == 0


@pytest.mark.long
def test_the_boundary_of_a_huge_leading_dimension(stack):
    findings = bisect(stack, {**HUGE_LD, "m": 8}, "fault@id=66,lda>=5000000")["findings"]
    assert findings["boundaries"] == [{"argument": "lda", "failing": 5000000, "passing": 4999992}]


def test_workspace_outcomes_need_not_be_monotonic(stack):
    findings = bisect(
        stack, {**LT, "workspace": 100000}, "drop_k@workspace>70001,workspace<900003"
    )["findings"]
    edges = [(x["first"], x["outcome"]["result"]) for x in findings["workspace"]]
    assert edges == [(0, "passed"), (70002, "wrong_result"), (900003, "passed")]


def test_a_right_call(stack):
    report = bisect(stack, SGEMM, "", "--exhaustive")
    algorithms = report["findings"]["algorithms"]
    assert (report["exit_code"], algorithms["rule"], algorithms["tried"]) == (
        0,
        [],
        algorithms["listed"],
    )
    report = bisect(stack, {**LT, "transa": "T"}, "wrong_tile@id=21,swizzle=1")
    assert (report["exit_code"], rule_of(report)) == (0, [{"id": [21], "swizzle": [1]}])


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("cublasSgemm_v2", "and so did every variation tried"),
        ("cublasSgemmGroupedBatched", "but no other algorithm was tried"),
    ],
)
def test_a_pass_says_whether_other_algorithms_were_tried(stack, entry, words):
    [bundle] = stack.record({**SGEMM, "entry": entry}, "--all").bundles
    assert words in stack.gemmrepro("bisect", bundle, *AMPLE_BUDGET).stdout


def test_a_flaky_failure_has_a_rate(stack):
    report = bisect(stack, {**LT, "m": 8, "n": 8, "transa": "T"}, "wrong_element@id=66,chance=60")
    assert rule_of(report) == [{"id": [66]}]
    assert 0.3 < report["findings"]["algorithms"]["failure_rate"] < 0.9


def test_a_flaky_failure_is_minimized(stack):
    [bundle] = stack.record({**SGEMM, "m": 40}, "--all").bundles
    env = {"SIM_BUGS": "wrong_element@m>=8,chance=50"}
    small = stack.json("minimize", bundle, *AMPLE_BUDGET, "-o", "small", env=env)
    assert small["output"] == "small"
    assert small["call"]["m"] * small["call"]["n"] * small["call"]["k"] <= 512


def test_an_algorithm_gets_no_credit_for_its_larger_workspace(stack):
    call = {**LT, "m": 32, "n": 32, "k": 1024, "workspace": 8192}
    report = bisect(stack, call, "wrong_element@workspace<65536")
    assert "nearest_passing" not in report["findings"]["algorithms"]
    assert report["findings"]["workaround"]["change"] == "a workspace of 64 KiB"


def test_refusals_get_an_accepted_neighbour(stack):
    report = bisect(stack, FP8_SCALE, "")
    assert (report["verdict"]["cause"], report["findings"]["workaround"]["change"]) == (
        "misaligned",
        "A's scale aligned to 16 bytes",
    )
    assert "64" in bisect(stack, INT8_REFUSED, "")["findings"]["workaround"]["change"]


def test_an_overflow_is_no_library_bug(stack):
    algorithm = {"id": 21, "tile": 15, "stages": 9, "split_k": 4, "reduction": 1}
    call = {**OVERFLOW, "m": 8, "n": 2, "k": 16384, "algo": algorithm}
    [bundle] = stack.record(call, "--all", "--operands").bundles
    report = stack.json("bisect", bundle, *AMPLE_BUDGET)
    assert (report["verdict"]["cause"], report["findings"]["workaround"]["change"]) == (
        "numerics",
        "reduction compute_type",
    )
    small = stack.json("minimize", bundle, *AMPLE_BUDGET, "-o", "small")
    assert small["outcome"]["result"] == "non_finite"
    assert 0 < sum(x["bytes"] for x in small["manifest"]["operands"]) < 16384 * 10 * 2


def test_another_library_is_an_axis(stack):
    libraries = ["--cublas", stack.build / "sim", "--cublas", stack.build / "sim12"]
    report = bisect(stack, SGEMM, "drop_k@version=130100", *libraries)
    assert report["findings"]["workaround"]["change"] == "cuBLAS 12.4.5"


def test_minimize_drops_operands_that_are_not_needed_and_spares_its_input(stack):
    env = {"SIM_BUGS": "wrong_element@n>=20"}
    [bundle] = stack.record({**LT, "epilogue": 4, "batch": 2}, "--all", "--operands").bundles
    small = stack.json("minimize", bundle, *AMPLE_BUDGET, "-o", "small", env=env)
    assert (small["call"]["n"], small["manifest"]["operands"], "epilogue" in small["call"]) == (
        20,
        [],
        False,
    )
    assert stack.gemmrepro("minimize", bundle, "-o", bundle, env=env).returncode == 2


def test_ctrl_c_prints_what_is_known(stack):
    [bundle] = stack.record({**LT, "transa": "T"}, "--all").bundles
    env = {"SIM_BUGS": "wrong_element@id=66;hang@id=21", "SIM_HANG_FILE": hang_file(stack)}
    command = [stack.program, "bisect", bundle, "--json", *AMPLE_BUDGET, "--timeout", "600"]
    with started(stack, *command, env=env) as process:
        wait_until(hang_file(stack).exists)
        process.send_signal(signal.SIGINT)
        findings = json.loads(process.communicate(timeout=60)[0])["findings"]
    assert (findings["interrupted"], findings["baseline"]["result"]) == (True, "wrong_result")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_renders_in_a_browser(stack):
    bisect(stack, SMALL_TAIL, "dropped_tail", "--html", "page.html")
    page = stack.folder / "page.html"
    assert "http" not in page.read_text().replace("http-equiv", "")
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        f"--user-data-dir={stack.folder}/profile",
    ]
    dom = stack.run(
        "chromium", *flags, "--dump-dom", page.as_uri(), env={"LD_LIBRARY_PATH": None}
    ).stdout
    assert 'class="fail" title="algorithm 66, split-K 9:' in dom
    assert dom.split('id="strip"')[1].split("<h2>")[0].count("<div") == 2
    assert dom.split('id="map"')[1].split("</div>")[0].count('<i class="fail">') == 8 * 4
