"""Random jobs, each run bare and recorded. They see the same signals and end in the same way, each
fatal failure has its bundle, and no healthy job has one."""

import contextlib
import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from signal import SIGABRT, SIGHUP, SIGINT, SIGKILL, SIGRTMIN, SIGSEGV, SIGTERM, SIGUSR1, SIGWINCH

import pytest

from tests.conftest import Stack
from tests.support.jobs import await_tidy, family_of, go_on, hidden_in, job, kinds_in, recorded
from tests.support.recordings import started, wait_until

pytestmark = pytest.mark.simulated
JOBS, BATCHES = int(os.environ.get("GEMMREPRO_JOBS", "240")), 8
CRASHING_CHILD, CRASHING, FAULTING, FATALLY_REFUSED = 776, 777, 778, 779
ENVIRONMENT = {
    "SIM_BUGS": f"segv@m={CRASHING_CHILD};segv@m={CRASHING};fault@m={FAULTING}",
    "SIM_HOLD_MEMORY": 1,
    "JOB_FOLDER": "out",
}
STOPPING = [SIGTERM, SIGINT, SIGHUP, SIGUSR1]


@dataclass
class Plan:
    steps: list = field(default_factory=list)
    options: list = field(default_factory=list)
    # For each "await": the signal, to whom it is sent, and whether the job lives on.
    signals: list = field(default_factory=list)
    # The bundles of faults, deaths and hangs that it must leave, and no others.
    fatal: list = field(default_factory=list)
    launched: bool = False

    def add(self, steps, *fatal):
        self.steps += steps.split()
        self.fatal += fatal

    def send(self, rng, number, survives, routes=("process", "group", "each")):
        # A launcher keeps to itself what is sent to it alone.
        route = rng.choice([x for x in routes if x != "process" or not self.launched])
        self.add("await")
        self.signals.append((number, route, survives))


def add_work(plan, rng):
    kind = rng.choice(["calls", "refusals", "threads", "worker", "child", "signal", "delete"])
    if kind == "calls":
        plan.add(f"gemm:{rng.randint(1, 50)}:{rng.randint(1, 40)}")
    elif kind == "refusals":
        plan.add(f"gemm:-1:{rng.randint(1, 30)}")
    elif kind == "threads":
        plan.add(f"threads:{rng.randint(2, 6)}")
    elif kind == "child":
        end = rng.choice(["", "exit:3", f"raise:{SIGTERM:d}", f"gemm:{CRASHING_CHILD}"])
        # Signals are the parent's business, and one crash is enough for the smallest cap.
        if any(x.startswith("handle") for x in plan.steps) or plan.fatal:
            end = ""
        plan.add(f"child gemm:60:3 {end} end", *["died"] * end.startswith("gemm"))
    elif kind == "signal":
        number = rng.choice([*STOPPING, SIGWINCH, SIGRTMIN + 1])
        plan.add(f"handle:{number:d}")
        plan.send(rng, number, survives=True)
    elif kind == "worker" or not plan.fatal:
        plan.add(kind)


def add_ending(plan, rng):
    kind = rng.choice(["exit", "stop", "quit", "death", "kill", "crash", "fault", "refusal"])
    unhandled = [x for x in STOPPING if f"handle:{x:d}" not in plan.steps]
    plan.add("gemm:9")
    if kind == "stop" and unhandled:
        plan.send(rng, rng.choice(unhandled), survives=False)
    elif kind == "quit":
        plan.add(f"quit_on:{SIGTERM:d}:{rng.choice([0, 1, 143])}")
        plan.send(rng, SIGTERM, survives=False)
    elif kind == "death":
        plan.add(f"raise:{rng.choice([SIGKILL, SIGABRT, SIGSEGV]):d}", "died")
    elif kind == "kill" and "delete" not in plan.steps:
        # This kills `record` too, and with it the only copy of a journal that was deleted.
        plan.send(rng, SIGKILL, survives=False, routes=("process", "group"))
        plan.fatal.append("died")
    elif kind == "crash":
        plan.add(f"gemm:{CRASHING}", "died")
    elif kind == "fault":
        end = rng.choice(["exit:1", "_exit:1", f"raise:{SIGABRT:d}"])
        plan.add(f"gemm:{FAULTING} sync gemm:8 {end}", "fault")
    elif kind == "refusal":
        plan.add(f"gemm:-{FATALLY_REFUSED} {rng.choice(['exit:1', f'raise:{SIGABRT:d}'])}")
    else:
        plan.add(rng.choice(["exit:0", "exit:3", "_exit:0", "_exit:3"]))


def random_plan(seed):
    rng, plan = random.Random(seed), Plan()
    plan.launched = rng.random() < 0.3
    plan.add("launcher " * plan.launched + "gemm:8")
    plan.options += rng.choice([[], ["--all"]])
    plan.options += rng.choice([[], ["--max-bundles", rng.randint(2, 6)], ["--max-bytes", "12K"]])
    for _ in range(rng.randint(0, 6)):
        add_work(plan, rng)
    add_ending(plan, rng)
    return plan


def send(pid, number, route):
    if route == "group":
        return os.killpg(pid, number)
    for target in family_of(pid) if route == "each" else [pid]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(target, number)


def play(stack, command, plan, linger):
    """Returns what the job printed and how it ended. Its workers outlive it."""
    lines, signals = [], iter(plan.signals)
    with (
        (stack.folder / "stderr").open("w") as errors,
        started(stack, *command, env=ENVIRONMENT, stdin=subprocess.PIPE, stderr=errors) as process,
    ):
        for line in process.stdout:
            lines.append(line)
            if line != "waiting\n":
                continue
            number, route, survives = next(signals)
            if number == SIGKILL:
                # `record` must have heard how the children ended, before it is killed too.
                wait_until(lambda: len(list(stack.folder.glob("out/.*/*/*.journal"))) <= 1)
            send(process.pid, number, route)
            if survives:
                lines.append(process.stdout.readline())
                time.sleep(linger)  # Lets a second copy, which would be a bug, arrive.
                go_on(process)
        status = process.wait(120)
        if linger:
            finish_recording(stack, plan)
    return lines, status


def finish_recording(stack, plan):
    out = stack.folder / "out"
    last = plan.signals[-1][:2] if plan.signals else None
    if last == (SIGKILL, "process"):
        await_tidy(out)
    while last == (SIGKILL, "group") and hidden_in(out):
        stack.gemmrepro("record", "--recover", out)


def check(folder, seed):
    folder.mkdir()
    stack, plan, out = Stack(folder), random_plan(seed), folder / "out"
    command = job(stack, " ".join(plan.steps))
    bare = play(stack, command, plan, 0)
    seen = play(stack, recorded(stack, command, *plan.options), plan, 0.1)
    context = (seed, plan, (folder / "stderr").read_text()[-2000:])
    assert seen == bare, context
    fatal = [kind for kind in kinds_in(out) if kind in ("died", "fault", "hang")]
    assert fatal == sorted(plan.fatal), context
    if f"gemm:-{FATALLY_REFUSED}" in plan.steps:
        assert list(out.glob(f"*-{FATALLY_REFUSED}x8x8-invalid_value*")), context
    assert hidden_in(out) == [], context
    # --recover knows no cap, and a file that is written during a deletion is on no list.
    is_uncounted = plan.signals[-1:] == [(SIGKILL, "group", False)] or "delete" in plan.steps
    if "--max-bundles" in plan.options and not is_uncounted:
        assert len(kinds_in(out)) <= plan.options[-1], context


@pytest.mark.parametrize("batch", range(BATCHES))
@pytest.mark.long
def test_random_jobs_end_alike_and_leave_the_right_bundles(tmp_path, batch):
    # They mostly wait, so several run at once.
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: check(tmp_path / str(seed), seed), range(batch, JOBS, BATCHES)))


def test_the_random_jobs_cover_every_kind_of_ending():
    plans = [random_plan(seed) for seed in range(JOBS)]
    routes = {(number, route) for plan in plans for number, route, _ in plan.signals}
    assert {(SIGTERM, "each"), (SIGKILL, "process"), (SIGKILL, "group")} <= routes
    assert {tuple(plan.fatal) for plan in plans} >= {(), ("died",), ("fault",), ("died", "died")}
    assert SIGRTMIN + 1 in {number for number, _ in routes}
