"""A corpus divided by --shard, by a real mpirun and by a real Slurm."""

import contextlib
import getpass
import os
import shutil
import socket

import pytest

from tests.support.corpora import corpus_of, junit_cases, results
from tests.support.recordings import started, wait_until

pytestmark = pytest.mark.simulated
BUGS = {"SIM_BUGS": "drop_k@m=8;fault@m=16"}  # x0 and x1.
# Holds rank 1 back until rank 0, which is red, has reported. The last sleep gives mpirun the time
# to stop rank 1 if rank 0 exits too early; a right program passes however long it is.
RANK_1_IS_LATE = """
if [ "$OMPI_COMM_WORLD_RANK" = 1 ]; then
  until [ -e shards/shard-0-of-3.json ]; do sleep 0.01; done
  sleep 2
fi
exec "$@"
"""
RESULTS = {f"x{i}": "regressed" if i < 2 else "passed" for i in range(7)}


@pytest.fixture(scope="module")
def folder(module_stack):
    return corpus_of(module_stack, **{name: 8 + 8 * i for i, name in enumerate(RESULTS)})


def shard_command(stack, folder):
    return [stack.program, "corpus", folder, "--reports", "shards"]


def assert_merges(stack, shards):
    assert len(list((stack.folder / "shards").iterdir())) == shards
    report = stack.json("corpus", "--merge", "shards", "--junit", "all.xml")
    assert (report["exit_code"], results(report), len(report["cases"])) == (1, RESULTS, 7)
    assert len(junit_cases(stack.folder / "all.xml")) == 7


@pytest.mark.parametrize("first", [0, 1])
def test_shards_count_from_0_or_1(stack, folder, first):
    for index in range(first, first + 3):
        stack.run(*shard_command(stack, folder), "--shard", f"{index}/3", env=BUGS)
    assert_merges(stack, 3)


def test_a_shard_with_no_gpu_makes_the_merge_red(stack, folder):
    stack.run(*shard_command(stack, folder), "--shard", "0/2")
    stack.run(*shard_command(stack, folder), "--shard", "1/2", env={"SIM_GPUS": "none"})
    report = stack.json("corpus", "--merge", "shards")
    assert (report["exit_code"], results(report)["shard 1/2"]) == (2, "error")


def test_a_merge_notices_what_is_missing_or_foreign(stack, folder):
    assert stack.run(*shard_command(stack, folder), "--shard", "1/2").returncode == 0
    report = stack.json("corpus", "--merge", "shards")
    assert (report["exit_code"], results(report)["shard 0/2 (or 2/2)"]) == (2, "error")
    stack.run(*shard_command(stack, folder), "--shard", "2/2", "--exclude", "x6")
    assert "another run" in stack.gemmrepro("corpus", "--merge", "shards").stderr


@pytest.mark.parametrize("variable", ["GEMMREPRO_RUN_ID", "GITHUB_RUN_ID"])
def test_a_merge_tells_a_stale_report_from_this_runs(stack, folder, variable):
    def run(name, index):
        stack.run(*shard_command(stack, folder), "--shard", f"{index}/2", env={variable: name})

    for name, index in (("monday", 0), ("monday", 1), ("tuesday", 0)):
        run(name, index)
    report = stack.json("corpus", "--merge", "shards")
    assert (report["exit_code"], report["stale_reports"]) == (2, ["shards/shard-1-of-2.json"])
    run("tuesday", 1)
    assert stack.json("corpus", "--merge", "shards")["exit_code"] == 0
    # No shard of this run has reported.
    assert stack.gemmrepro("corpus", "--merge", "shards", env={variable: "friday"}).returncode == 2


def test_an_empty_shard_is_no_failure(stack, folder):
    assert stack.json("corpus", folder, "--shard", "8/9")["exit_code"] == 0
    assert stack.gemmrepro("corpus", folder, "--shard", "10/9").returncode == 2


def test_mpirun_lets_every_rank_finish(stack, folder):
    if not shutil.which("mpirun"):
        pytest.skip("mpirun is not installed")
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 3]
    rank = ["sh", "-c", RANK_1_IS_LATE, "sh", *shard_command(stack, folder), "--junit", "j.xml"]
    process = stack.run(*mpirun, *rank, env=BUGS)
    assert process.returncode == 1, process.stderr
    assert sorted(x.name for x in stack.folder.glob("j.*")) == ["j.0.xml", "j.1.xml", "j.2.xml"]
    assert_merges(stack, 3)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def slurm(module_stack):
    """The environment for a cluster of this one machine, with daemons of its own."""
    if not shutil.which("slurmd") or os.geteuid() != 0:
        pytest.skip("needs Slurm's daemons, and root to start them")
    home, user = module_stack.folder, getpass.getuser()
    (home / "slurm.conf").write_text(f"""
        ClusterName=test
        SlurmctldHost={socket.gethostname().split(".")[0]}(127.0.0.1)
        SlurmctldPort={free_port()}
        SlurmdPort={free_port()}
        CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
        SlurmUser={user}
        AuthType=auth/none
        CredType=cred/none
        ProctrackType=proctrack/pgid
        SelectType=select/cons_tres
        SelectTypeParameters=CR_CPU
        SlurmdParameters=config_overrides
        StateSaveLocation={home}/state
        SlurmdSpoolDir={home}/spool
        SlurmctldPidFile={home}/slurmctld.pid
        SlurmdPidFile={home}/slurmd.pid
        NodeName=node NodeAddr=127.0.0.1 CPUs=4
        PartitionName=all Nodes=node Default=YES
    """)
    env = {"SLURM_CONF": home / "slurm.conf", **BUGS}
    with contextlib.ExitStack() as daemons:
        for command in (["slurmctld", "-D"], ["slurmd", "-D", "-N", "node"]):
            daemons.enter_context(started(module_stack, *command, env=env))
        wait_until(lambda: "idle" in module_stack.run("sinfo", env=env).stdout)
        yield env


def test_srun(stack, folder, slurm):
    assert stack.run("srun", "-n", 3, *shard_command(stack, folder), env=slurm).returncode == 1
    assert_merges(stack, 3)


@pytest.mark.parametrize(
    ("options", "launcher", "shards"),
    [(["--array=10-30:10"], "", 3), (["--array=1-2", "-n", 2], "srun", 4), (["-n", 2], "", 1)],
    ids=["array", "array of ranks", "script alone"],
)
@pytest.mark.long
def test_sbatch(stack, folder, slurm, options, launcher, shards):
    script = " ".join(map(str, [launcher, *shard_command(stack, folder)]))
    assert stack.run("sbatch", *options, "--wrap", script, env=slurm).returncode == 0
    wait_until(lambda: stack.run("squeue", "--noheader", env=slurm).stdout == "")
    assert_merges(stack, shards)
