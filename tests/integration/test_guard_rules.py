"""The file of `record --rules` and `bisect --rules`."""

import pytest

from tests.support.jobs import summary_of
from tests.support.recordings import MATMUL, only_manifest, subject
from tests.support.scripts import Script

pytestmark = pytest.mark.simulated

CALL = {"entry": MATMUL, "a_type": "f16", "m": 48, "n": 40, "k": 640, "algo": "heuristic"}
RULE = """# Café
[[rule]]
gpu = "9.0"
cublas_from = "13.0.0"
cublas_through = "13.1.99"
calls = "type=f16, k>=512, lda=48"
avoid = [{ id = 66 }]
"""


def steered(stack, text, call=CALL, encoding="utf-8"):
    (stack.folder / "rules.toml").write_bytes(text.encode(encoding))
    command = ["sh", "-c", 'cd / && exec "$@"', "sh", *stack.client([call])]
    recording = stack.record_command(command, "--rules", "rules.toml", "--summary", "summary.json")
    assert recording.process.returncode == 0, recording.process.stderr
    return summary_of(stack)["checks"]["steered"]


def test_a_rule_holds_only_for_its_calls_gpu_and_versions(stack):
    assert steered(stack, RULE) == 1
    assert steered(stack, RULE, {**CALL, "k": 504}) == 0
    assert steered(stack, RULE.replace('"9.0"', '"8.0"')) == 0
    assert steered(stack, RULE.replace("13.1.99", "13.0.99")) == 0
    assert steered(stack, RULE.replace("id = 66", "id = 21")) == 0


@pytest.mark.parametrize("entry", [MATMUL, "cublasGemmEx"])
def test_a_call_that_would_not_get_the_algorithm_is_left_alone(stack, entry):
    call = {**{key: value for key, value in CALL.items() if key != "algo"}, "entry": entry}
    assert (steered(stack, RULE, call), steered(stack, RULE.replace("66", "0"), call)) == (1, 0)


@pytest.mark.parametrize(
    ("free", "error", "said"), [(64, 0, "could not be tested"), (16, 700, "runs as it is")]
)
def test_on_a_full_gpu_a_rule_holds_or_is_said_not_to(stack, free, error, said):
    (stack.folder / "rules.toml").write_text(RULE.replace(", lda=48", ""))
    code = f"""
    gemm, free, total = Gemm(k=640), c_uint64(), c_uint64()
    call("cuMemGetInfo_v2", byref(free), byref(total))
    allocate(free.value - {free} * MIB)
    gemm()
    print(sync())"""
    env = {"SIM_BUGS": "fault@id=66", "SIM_GPUS": "Small:90:132:512"}
    process = Script(stack, code).record("--rules", "rules.toml", env=env).process
    assert int(process.stdout) == error and said in process.stderr


def test_a_file_as_windows_saves_it_is_read_or_its_encoding_is_named(stack):
    assert steered(stack, RULE.replace("\n", "\r\n"), encoding="utf-8-sig") == 1
    (stack.folder / "wide.toml").write_bytes(RULE.encode("utf-16"))
    assert "UTF-16" in stack.gemmrepro("record", "--rules", "wide.toml", "true").stderr


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"9.0"', "9.0", "line 3: gpu: its value must be in quotes"),
        ('"9.0"', "“9.0”", "line 3:"),
        ("13.0.0", "13", "line 4: cublas_from:"),
        ("13.0.0", "13.2.0", "line 2: cublas_through lies before"),
        ("k>=512", "q=1", "line 6: calls:"),
        ("k>=512", "seq=1", "line 6: calls: seq and label"),
        ("id = 66", "workspace = 0", "line 7: workspace: an algorithm has only"),
        ("id = 66", "id = -1", "line 7: id:"),
        ("{ id = 66 }", "{}", "line 7: avoid: an empty table"),
        ("avoid", "alpha", "line 7: alpha: a rule has only"),
        ('gpu = "9.0"', "", "line 2: this rule lacks gpu"),
        ("[[rule]]", "[rule]", "line 2: rule: each rule must begin"),
    ],
)
def test_a_bad_file_gets_an_error_with_its_line_and_nothing_runs(stack, old, new, said):
    (stack.folder / "rules.toml").write_text(RULE.replace(old, new))
    process = stack.gemmrepro("record", "--rules", "rules.toml", "touch", "ran")
    assert process.returncode == 2 and f"rules.toml: {said}" in process.stderr
    assert not (stack.folder / "ran").exists()


@pytest.mark.long
def test_bisect_adds_its_rule_once_and_keeps_the_others(stack):
    env = {"SIM_BUGS": "wrong_tile@id=66"}
    [bundle] = stack.record([CALL], "--verify", env=env).bundles
    path = stack.folder / "rules.toml"
    path.write_text(RULE.replace("f16", "f64"))
    for _ in range(2):
        stack.gemmrepro("bisect", bundle, "--rules", path, env=env)
    text = path.read_text()
    assert text.startswith("# Café") and text.count("[[rule]]") == 2
    assert 'calls = "type=f16, m=48, n=40, k=640, lda=48, ldb=640, ldc=48, ldd=48"' in text
    assert stack.record([CALL], "--rules", path, env=env).bundles == []


def test_bisect_never_spoils_a_file_of_rules(stack):
    env = {"SIM_BUGS": "wrong_tile@id=66"}
    [bundle] = stack.record([CALL], "--verify", env=env).bundles
    text = "rule = [{" + ", ".join(RULE.splitlines()[2:]) + "}]\n"
    (stack.folder / "rules.toml").write_text(text)
    process = stack.gemmrepro("bisect", bundle, "--rules", "rules.toml", env=env)
    assert (
        "no rule was written" in process.stderr
        and (stack.folder / "rules.toml").read_text() == text
    )


def test_bisect_writes_no_rule_where_no_algorithm_cures(stack):
    env = {"SIM_BUGS": "drop_k@k=640"}
    recording = stack.record([CALL], "--verify", env=env)
    assert subject(only_manifest(stack, recording))["observed"]["guarding"] == "none"
    process = stack.gemmrepro("bisect", recording.bundles[0], "--rules", "rules.toml", env=env)
    assert "no rule was written" in process.stderr and not (stack.folder / "rules.toml").exists()


def test_bisect_leaves_a_file_alone_that_holds_no_rules(stack):
    [bundle] = stack.record([CALL], "--all").bundles
    (stack.folder / "notes.txt").write_text("my notes\n")
    process = stack.gemmrepro("bisect", bundle, "--rules", "notes.txt")
    assert process.returncode == 2 and (stack.folder / "notes.txt").read_text() == "my notes\n"
