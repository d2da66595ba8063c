"""`hunt` with random calls: what it finds, and what it makes of that."""

import os
import random

import pytest

from tests.support.corpora import junit_cases, results
from tests.support.exchange import compiled
from tests.support.hunts import hunt, hunt_arguments, kinds
from tests.support.timing import quick_hangs

pytestmark = pytest.mark.simulated

EFFECTS = ["wrong_element", "wrong_tile", "drop_k", "double_k", "unwritten", "nan", "bit_flip"]
EFFECTS += ["write_past", "fault", "misaligned", "assert", "segv", "status:13", "status:14"]
WHERE = ["id=0", "id=16", "id=21", "id=66", "type=0", "type=1", "type=2", "type=14", "compute=77"]
WHEN = ["m%16=1", "n%8=7", "k%64=1", "k>256", "m>200", "n=1", "batch>2", "workspace>2000000"]
WHEN += ["sm_target>0", "lda>150", "ldb%32=0"]
SPECIAL = ["dropped_tail", "misaligned@ld_gap>1,id=16", "no_bias@id=21,type=14", "wrong_aux@m>64"]
SPECIAL += ["wrong_gradient@epilogue=512", "wrong_batch@id=66", "wrong_amax", "fault@ldc=0"]
SPECIAL += ["write_padding@ldd%2=1", "drop_k@align_a<16,type=2"]


def planted_bug(seed):
    """Each fourth is one of the special ones, and the others have two random conditions."""
    if seed % 4 == 0:
        return SPECIAL[seed // 4 % len(SPECIAL)]
    rng = random.Random(seed)
    return f"{rng.choice(EFFECTS)}@{rng.choice(WHERE)},{rng.choice(WHEN)}"


@pytest.mark.parametrize("seed", range(1, 1 + int(os.environ.get("GEMMREPRO_HUNTED", "4"))))
@pytest.mark.long
def test_a_planted_bug_is_found(stack, seed):
    """The hunt goes on a batch at a time, until it has something."""
    bug = planted_bug(seed)
    for turn in range(24):
        out = f"found{turn}"
        report = hunt(stack, bug, largest=1024, seed=100 * seed + turn, out=out)
        if report["kinds"]:
            break
    assert (report["exit_code"], report["unconfirmed"]) == (1, []), bug
    # Each bundle fails with the bug, and only with it.
    assert set(results(stack.json("corpus", out, env={"SIM_BUGS": bug})).values()) == {
        "known_failure"
    }
    assert set(results(stack.json("corpus", out)).values()) == {"fixed"}


@pytest.mark.long
def test_a_clean_stack_has_no_finding_and_is_covered(stack):
    calls = 16384 if "GEMMREPRO_HUNTED" in os.environ else 2048
    report = hunt(stack, "", "--junit", "hunt.xml", calls=calls)
    assert (report["exit_code"], report["kinds"], report["unconfirmed"]) == (0, [], [])
    coverage = report["coverage"]
    assert coverage["calls"] == calls < coverage["runs_checked"]
    assert coverage["runs_refused"] < calls / 10 and coverage["runs_undecided"] == 0
    missed = {
        x["name"] for part in ("epilogues", "traits") for x in coverage[part] if not x["runs"]
    }
    assert missed == {"split_k", "narrow_reduction"}  # The simulated heuristic needs a longer k.
    assert sum(x["runs"] > 0 for x in coverage["entry_points"]) > 50
    assert len(junit_cases(stack.folder / "hunt.xml")) == 1


@pytest.mark.long
def test_each_kind_gets_one_bundle_and_is_steered_around(stack):
    bugs = "misaligned@ld_gap>1,id=16;no_bias@id=21;segv@sm_target>0,id=66"
    report = hunt(stack, bugs, "--junit", "hunt.xml", calls=1536)
    assert [(result, needs[-1]) for result, *needs in kinds(report)] == [
        ("crash", "sm_target"),
        ("device_fault", "unaligned_ldd"),
        ("wrong_result", "bias"),
    ]
    assert len(list(stack.folder.glob("found/*.gemmrepro"))) == 3
    assert report["coverage"]["runs_avoided"] > 3 * report["coverage"]["workers_lost"]
    assert (stack.folder / "hunt.xml").read_text().count('type="not_listed"') == 3
    assert stack.json("corpus", "found", "--check")["exit_code"] == 0


def test_a_finding_is_minimized_bisected_and_fit_to_send(stack):
    env = {"SIM_BUGS": "no_bias@id=21"}
    [kind] = hunt(stack, env["SIM_BUGS"], budget=3600)["kinds"]
    assert kind["call"]["m"] * kind["call"]["n"] * kind["call"]["k"] <= 64
    assert "The trigger is algorithm 21" in kind["trigger"] and "heuristic" in kind["origin"]
    assert "known_bug" not in kind

    post = stack.gemmrepro("share", kind["file"]).stdout
    assert "The trigger is algorithm 21" in post and "of the heuristic" in " ".join(post.split())
    source = post.split("```cpp\n")[1].split("```")[0]
    assert source == stack.gemmrepro("export", kind["file"], "--to", "cuda").stdout
    program = compiled(stack, kind["file"])
    assert [stack.run(program, env=x).returncode for x in (env, {})] == [1, 0]
    assert stack.gemmrepro("replay", "-", input=post, env=env).returncode == 1


def test_the_same_seed_makes_the_same_calls(stack):
    def covered(seed, out):
        return hunt(stack, "", calls=200, largest=32, seed=seed, out=out)["coverage"]["traits"]

    assert covered(5, "a") == covered(5, "b") != covered(6, "c")


def test_only_a_wider_hunt_runs_what_the_heuristic_does_not_offer(stack):
    bug, sizes = "drop_k@id=21,swizzle=1", {"calls": 128, "largest": 32}
    assert hunt(stack, bug, **sizes)["kinds"] == []
    [kind] = hunt(stack, bug, "--all-algorithms", out="wider", **sizes)["kinds"]
    assert "did not offer" in kind["origin"]


def test_a_failure_that_does_not_come_back_is_no_finding_and_no_pass(stack):
    report = hunt(stack, "wrong_element@call=2000", calls=1024, largest=16)
    assert (report["exit_code"], report["kinds"], len(report["unconfirmed"])) == (125, [], 1)


def test_the_first_hang_ends_the_hunt_and_is_not_run_again(stack):
    report = hunt(stack, "hang@call=40", "--jobs", 1, env=quick_hangs(stack), budget=3600)
    assert (kinds(report), report["coverage"]["workers_lost"]) == ([("hang",)], 1)
    assert "--past-hangs" in report["cut_short"][0] and report["coverage"]["calls"] < 40
    assert set(results(stack.json("corpus", "found")).values()) == {"skipped"}


@pytest.mark.parametrize("status", [3, 7])
def test_a_hunt_that_could_check_little_is_no_pass(stack, status):
    assert hunt(stack, f"status:{status}@m>4", largest=32)["exit_code"] == 125


def test_with_no_gpu_nothing_is_claimed(stack):
    report = hunt(stack, "", "--junit", "hunt.xml", env={"SIM_GPUS": "none"})
    assert (report["exit_code"], len(report["cut_short"])) == (125, 1)
    assert "<error" in (stack.folder / "hunt.xml").read_text()


@pytest.mark.parametrize(
    "options",
    [
        ["--vary", "k"],
        ["--calls", "0"],
        ["--seed", "-1"],
        ["--merge"],
        ["--shard", "3/2"],
        ["gone"],
    ],
)
def test_bad_usage_is_refused_and_leaves_nothing(stack, options):
    process = stack.gemmrepro("hunt", *options)
    assert (process.returncode, process.stdout, list(stack.folder.iterdir())) == (2, "", [])


def test_a_damaged_state_is_named(stack):
    hunt(stack, "", calls=8)
    (stack.folder / "found/.hunt").write_text("rubbish")
    process = stack.gemmrepro(*hunt_arguments(calls=8), "--resume")
    assert process.returncode == 2 and "damaged" in process.stderr
