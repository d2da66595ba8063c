"""GEMMs on several streams: a race is named and replays as one, and the rest raise no alarm."""

import json
import random

import pytest

from tests.support.scripts import Script, verbs, verdict_of

ASYNC = {"SIM_ASYNC": 1}
TWO_STREAMS = """
    first, second, shared = stream(), stream(), allocate(4 * MIB)
    one, two, small = Gemm(ROLE=shared), Gemm(ROLE=shared), Gemm(8, k=8)
    sync()
"""


def script_of(stack, rest, role="workspace"):
    return Script(stack, TWO_STREAMS.replace("ROLE", role) + rest)


RACE = """
    one(first)  # one
    small(second)
    wait(first, mark(second))
    two(second)  # two
    sync()
"""


@pytest.mark.parametrize(
    ("role", "cause"), [("workspace", "workspace_lifetime"), ("c", "stream_race")]
)
@pytest.mark.long
def test_a_race_is_named_and_replays_on_both_streams(stack, role, cause):
    script = script_of(stack, RACE, role)
    recording = script.record("--error-exitcode", 9)
    [bundle] = recording.bundles
    report = stack.json("inspect", bundle)
    assert (recording.process.returncode, verdict_of(report)) == (9, (cause, "likely"))
    for marker in ("one", "two"):
        assert f"train.py:{script.line(marker)} in" in report["verdict"]["evidence"][0]
    actions = [(x["verb"], x["stream"]) for x in report["manifest"]["sequence"]]
    assert actions == [("call", 1), ("call", 2), ("mark", 2), ("wait", 1), ("call", 2)]

    replay = stack.json("replay", bundle, env=ASYNC)
    assert (replay["outcome"]["result"], verdict_of(replay)) == ("wrong_result", (cause, "certain"))
    assert [x["result"] for x in replay["outcomes"]] == ["passed"] * 3

    small = stack.json("minimize", bundle, "-o", "small.gemmrepro", env=ASYNC)
    assert (verbs(small["manifest"]), verdict_of(small)) == (["call", "call"], (cause, "certain"))


@pytest.mark.parametrize("role", ["workspace", "c"])
def test_the_advised_wait_cures_the_replay(stack, role):
    bundle = script_of(stack, "    one(first)\n    two(second)\n    sync()", role).bundle()
    stack.gemmrepro("export", bundle, "--to", "json", "-o", "edit.json")
    path = stack.folder / "edit.json"
    edited = json.loads(path.read_text())
    edited["sequence"][1:1] = [
        {"verb": "mark", "stream": 1, "target": 1},
        {"verb": "wait", "stream": 2, "target": 1},
    ]
    path.write_text(json.dumps(edited))
    report = stack.json("replay", path, env=ASYNC)
    assert (report["exit_code"], report["verdict"]["cause"]) == (0, "undetermined")
    assert "are ordered in this sequence" in report["verdict"]["summary"]

    edited["sequence"][2]["target"] = 5
    path.write_text(json.dumps(edited))
    assert "action 3 waits for a mark" in stack.gemmrepro("replay", path).stderr


@pytest.mark.simulated
@pytest.mark.long
def test_a_race_that_does_not_collide_in_a_replay_is_not_called_cured(stack):
    report = stack.json("replay", script_of(stack, RACE).bundle())
    assert (report["outcome"]["result"], verdict_of(report)) == (
        "passed",
        ("workspace_lifetime", "likely"),
    )


IN_ONE_GRAPH = """
    with Graph().capture(first) as graph:
        wait(second, mark(first))
        one(first)
        ORDER
        two(second)
        wait(first, mark(second))
    graph.launch(first)
    assert sync() == 0
"""
IN_TWO_GRAPHS = """
    with Graph().capture(first) as a:
        one(first)
    with Graph().capture(first) as b:
        two(first)
    a.launch(first)
    ORDER
    b.launch(second)
    assert sync() == 0
"""


@pytest.mark.parametrize("graphs", [1, 2])
@pytest.mark.long
def test_races_in_and_between_graphs(stack, graphs):
    code = {1: IN_ONE_GRAPH, 2: IN_TWO_GRAPHS}[graphs]
    script_of(stack, code.replace("ORDER", "wait(second, mark(first))")).assert_quiet()
    report = stack.json(
        "replay", script_of(stack, code.replace("ORDER", "pass")).bundle(), env=ASYNC
    )
    assert report["verdict"]["cause"] == "workspace_lifetime"
    assert verbs(report["manifest"]).count("launch") == graphs
    assert report["outcome"]["result"] in ("passed", "wrong_result")


@pytest.mark.parametrize(
    "order",
    [
        "wait(second, mark(first))",
        "third = stream(); wait(third, mark(first)); wait(second, mark(third))",
        "sync(first)",
        "sync()",
        "call('cuEventSynchronize', mark(first))",
        "while attempt('cuStreamQuery', first): pass",
        "call('cuMemcpyDtoHAsync_v2', byref(c_int()), shared, 4, first)",
        "call('cuLaunchHostFunc', first, ctypes.CDLL(None).getpid, None)",
        "free(allocate())",
    ],
)
def test_whatever_orders_two_gemms_raises_no_alarm(stack, order):
    script_of(stack, f"    one(first)\n    {order}\n    two(second)\n    sync()").assert_quiet()


def test_the_default_stream_orders_blocking_streams_only(stack):
    code = "    first, second = stream(B), stream(B)\n    one(first)\n    mark(0)\n    two(second)"
    script_of(stack, code.replace("(B)", "(blocking=True)")).assert_quiet()
    script_of(stack, code.replace("(B)", "()")).bundle()


def test_a_workspace_that_no_algorithm_uses_and_tiles_of_one_output_raise_no_alarm(stack):
    code = """
    left, right = Gemm(k=64, workspace=shared), Gemm(k=64, workspace=shared)
    right.memory["c"] = left.memory["c"] + 32 * 32 * 2
    for _ in range(3):
        left(first), right(second)
    """
    script_of(stack, code).assert_quiet()


def test_a_race_is_found_among_calls_that_repeat(stack):
    code = """
    for ordered in [True] * 5 + [False]:
        one(first)
        if ordered:
            sync()
        two(second)
        sync()
    """
    manifest = script_of(stack, code).manifest()
    assert [event["observed"]["sequence"] for event in manifest["events"]] == [11, 12]


@pytest.mark.parametrize("options", [["--sync"], ["--culprit"], ["--verify"]])
def test_the_recorders_own_waits_hide_no_race(stack, options):
    assert script_of(stack, RACE).manifest(*options)["trigger"] == "race"


def random_schedule(rng):
    """Lines of a script, and whether a GEMM in them may start while the last one still runs."""
    lines, after, marks, last, races = [], [set() for _ in range(3)], [], None, False
    for step in range(rng.randint(4, 16)):
        on, kind = rng.randrange(3), rng.choices(["gemm", "mark", "wait", "sync"], [2, 3, 4, 1])[0]
        if kind == "gemm":
            races |= last is not None and last not in after[on]
            after[on].add(last := step)
            lines.append(f"gemm(streams[{on}])")
        elif kind == "mark":
            marks.append((step, set(after[on])))
            lines.append(f"event{step} = mark(streams[{on}])")
        elif kind == "wait" and marks:
            name, seen = rng.choice(marks[-2:])
            after[on] |= seen
            lines.append(f"wait(streams[{on}], event{name})")
        elif kind == "sync":
            after = [x | after[on] for x in after]
            lines.append(f"sync(streams[{on}])")
    return lines, races


@pytest.mark.simulated
def test_random_schedules_are_named_exactly_where_they_race(stack):
    schedules = {m: random_schedule(random.Random(m)) for m in range(1, 31)}
    code = "streams = [stream() for _ in range(3)]\n" + "".join(
        f"sync()\ngemm = Gemm({m}, k=8)\n" + "".join(f"{x}\n" for x in lines)
        for m, (lines, _) in schedules.items()
    )
    racing = {m for m, (_, races) in schedules.items() if races}
    named = {int(x.name.split("-")[1].split("x")[0]) for x in Script(stack, code).record().bundles}
    assert 5 < len(racing) < 25
    assert named == racing


@pytest.mark.simulated
def test_a_race_for_an_output_is_not_hidden_by_one_for_a_workspace(stack):
    code = """
    first, second, shared = stream(), stream(), allocate(4 * MIB)
    for role in ("workspace", "c"):
        one, two = Gemm(**{role: shared}), Gemm(**{role: shared})
        one(first), two(second), sync()
    """
    causes = {verdict_of(stack.json("inspect", x))[0] for x in Script(stack, code).record().bundles}
    assert causes == {"workspace_lifetime", "stream_race"}


@pytest.mark.simulated
def test_a_replay_that_is_refused_does_not_hide_the_race(stack):
    bundle = script_of(stack, RACE).bundle()
    verdict = stack.json("replay", bundle, env={"SIM_BUGS": "status:15"})["verdict"]
    assert (verdict["cause"], len(verdict["other_problems"])) == ("workspace_lifetime", 1)
