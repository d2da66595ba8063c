"""`hunt DIR`: the sizes at which a recorded program's calls fail."""

import pytest

from tests.support.recordings import MATMUL
from tests.support.timing import quick_hangs

pytestmark = pytest.mark.simulated

TAIL_BUG = {"SIM_BUGS": "dropped_tail"}
HALF = {"a_type": "f16", "workspace": 4 << 20}


def step(tokens):
    """Two layers of different widths, and then their weights' gradients."""
    forward = {**HALF, "entry": MATMUL, "algo": "heuristic", "transa": "T", "n": tokens, "k": 16}
    gradient = {
        **HALF,
        "entry": "cublasGemmEx",
        "transb": "T",
        "m": 16,
        "k": tokens,
        "data": "ones",
    }
    return [{**forward, "m": 8}, {**forward, "m": 24}, {**gradient, "n": 24}, {**gradient, "n": 8}]


def drops_its_tail(k):
    """As the simulated heuristic splits it."""
    splits = min(9, k // 64)
    return k >= 512 and k % splits > 0 and k // splits % 64 == 0


@pytest.fixture(scope="module")
def recording(module_stack):
    fixed = {"entry": "cublasSgemm_v2", "m": 5, "n": 6, "k": 7}
    return module_stack.record([*step(520), *step(600), *step(550), fixed], "--all").out


def test_the_wrong_token_counts_are_listed_mapped_and_cured(stack, recording):
    report = stack.json("hunt", recording, "--html", "map.html", env=TAIL_BUG)
    [size] = report["sizes"]
    assert (size["recorded"], size["first"], size["last"]) == ([520, 550, 600], 1, 1024)
    wrong = [k for k in range(1, 1025) if drops_its_tail(k)]
    assert size["values"] == {"failing": wrong, "refused": [], "undecided": []}
    assert [(x["call"], x["values"]["failing"]) for x in size["calls"]] == [
        ("cublasLtMatmul TN f16, m=8 n=X k=16", []),
        ("cublasLtMatmul TN f16, m=24 n=X k=16", []),
        ("cublasGemmEx NT f16, m=16 n=24 k=X", wrong),
        ("cublasGemmEx NT f16, m=16 n=8 k=X", wrong),
    ]
    assert (report["exit_code"], report["unswept_calls"]) == (1, 1)
    assert [x["known_bug"]["id"] for x in report["kinds"]] == ["6580689"]
    assert (stack.folder / "map.html").read_text().count('title="577 to 584: fails"') == 3

    gradient = step(wrong[-1])[-1]
    guarded = stack.record([gradient], "--rules", report["rules"], env=TAIL_BUG)
    assert guarded.reports[0]["first"] == wrong[-1] and "rule" in guarded.process.stderr


def test_a_clean_sweep_passes_and_writes_no_rule(stack, recording):
    report = stack.json("hunt", recording, "--range", "8-600:8")
    assert (report["exit_code"], report["rules"], report["coverage"]["calls"]) == (0, "", 4 * 75)


def test_each_size_that_faults_is_listed(stack, recording):
    report = stack.json("hunt", recording, "--range", "1-40", env={"SIM_BUGS": "fault@k%16=5"})
    assert report["sizes"][0]["values"] == {"failing": [5, 21, 37], "refused": [], "undecided": []}


@pytest.mark.parametrize(("size", "calls"), [("600", 4), ("k", 5)])
def test_one_step_needs_its_size_named(stack, size, calls):
    """Layers that differ in width alone are not taken for a size that varies."""
    out = stack.record(
        [*step(600), {"entry": "cublasSgemm_v2", "m": 5, "n": 6, "k": 7}], "--all"
    ).out
    assert "--vary" in stack.gemmrepro("hunt", out).stderr
    [swept] = stack.json("hunt", out, "--vary", size, "--range", "576-590", env=TAIL_BUG)["sizes"]
    assert (len(swept["calls"]), swept["values"]["failing"]) == (calls, list(range(577, 585)))


def test_a_call_that_a_known_bug_says_may_hang_is_never_made(stack):
    fp8 = {"entry": MATMUL, "a_type": "e4m3", "transa": "T", "m": 16, "n": 48, "k": 32, "beta": 1}
    out = stack.record([{**fp8, "scales": {"a": 0, "b": 0, "c": 0}}], "--all").out
    report = stack.json("hunt", out, "--vary", "48", env={"SIM_BUGS": "abort"})
    assert (report["exit_code"], report["coverage"]["calls_excluded"]) == (125, 64)
    assert len(report["sizes"][0]["values"]["undecided"]) == 64


def test_a_fault_among_wrong_results_is_a_kind_of_its_own(stack, recording):
    env = {"SIM_BUGS": "wrong_element@n>30;fault@n=35"}
    report = stack.json("hunt", recording, "--range", "28-36", env=env)
    assert sorted(x["result"] for x in report["kinds"]) == ["device_fault", "wrong_result"]


def test_a_hang_while_a_failure_is_isolated_ends_the_hunt_and_loses_nothing(stack, recording):
    env = {"SIM_BUGS": "wrong_element@n=50;hang@n=64"} | quick_hangs(stack)
    report = stack.json("hunt", recording, "--range", "50-51", "--jobs", 1, env=env)
    assert [(x["result"], x["failures"]) for x in report["kinds"]] == [("hang", 1)]
    assert [x["call"]["n"] for x in report["unconfirmed"]] == [50]
    assert "--past-hangs" in report["cut_short"][0]


def test_a_flaky_failure_says_that_the_list_may_be_short(stack, recording):
    env = {"SIM_BUGS": "wrong_element@n>30,chance=50"}
    [kind] = stack.json("hunt", recording, "--range", "31-50", env=env)["kinds"]
    assert kind["is_flaky"]


def test_shards_of_a_sweep_give_the_whole_list(stack, recording):
    command = ["hunt", recording, "--range", "400-700", "--shard"]
    stack.json(*command, "0/2", env=TAIL_BUG)
    [half] = stack.json("hunt", "--merge")["sizes"]
    [whole] = stack.json(*command, "1/2", env=TAIL_BUG)["sizes"]
    assert half["values"]["undecided"] and not whole["values"]["undecided"]
    assert whole["values"]["failing"] == [k for k in range(400, 701) if drops_its_tail(k)]


@pytest.mark.parametrize("text", ["5", "9-3", "0-8", "1-8:0", ":", "1-8:2:2", "1-99999999"])
def test_a_bad_range_is_refused(stack, recording, text):
    process = stack.gemmrepro("hunt", recording, "--range", text)
    assert process.returncode == 2 and "--range" in process.stderr
