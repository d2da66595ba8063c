"""`bisect --versions`, and `--cublas` with a version."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.cases import SGEMM
from tests.support.exchange import recorded
from tests.support.wheels import add_wheel

pytestmark = pytest.mark.simulated

# No real release has these numbers, so no installed copy can stand in for one.
WHEELS = ["12.70.0.1", "12.71.1.3", "13.0.50.2", "13.0.51.9", "13.60.0.4", "13.61.0.1", "13.61.0.7"]
WHEELS += ["13.62.0.5", "13.63.1.1"]
RANGE = {"SIM_BUGS": "drop_k@version>=130051,version<136200"}


@pytest.fixture(scope="module")
def index(module_stack):
    for version in WHEELS:
        add_wheel(module_stack.build, module_stack.folder / "index", version)
    return module_stack.folder / "index"


@pytest.fixture(scope="module")
def bundle(module_stack):
    return recorded(module_stack, SGEMM)


def with_pip(stack):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {"PATH": path, "XDG_CACHE_HOME": stack.folder / "cache"}


def with_index(stack, index):
    return with_pip(stack) | {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": index}


def cached(stack):
    return sorted(x.name for x in stack.folder.glob("cache/gemmrepro/cublas*/*"))


def edges(report):
    names = ("last_passing_before", "first_failing", "last_failing", "first_fixed")
    return [report["versions"][name] for name in names]


@pytest.mark.long
def test_a_planted_range_is_found_with_few_downloads(stack, index, bundle):
    env = with_index(stack, index) | RANGE
    process = stack.gemmrepro("bisect", bundle, "--versions", "--fetch", env=env)
    assert process.returncode == 1, process.stderr
    assert "first fails in cuBLAS 13.0.51, after 13.0.50" in process.stdout
    assert process.stderr.index("must be fetched") < process.stderr.index("fetching nvidia-cublas")
    assert len(cached(stack)) < len(WHEELS) - 1 and "13.61.0.7" in cached(stack)

    # The cache is at hand, so the same edges need no index.
    again = stack.json("bisect", bundle, "--versions", env=with_pip(stack) | RANGE)
    assert edges(again) == ["13.0.50", "13.0.51", "13.61.0", "13.62.0"]


@pytest.mark.long
def test_a_failing_copy_at_hand_is_never_passed_over(stack, index, bundle):
    env = with_index(stack, index) | {"SIM_BUGS": "drop_k@version=130100;drop_k@version=136301"}
    for version in ("13.62.0.5", "13.63"):
        stack.gemmrepro("replay", bundle, "--cublas", version, env=env)
    report = stack.json("bisect", bundle, "--versions", env=env)
    assert (edges(report)[-1], report["versions"]["also_failing"]) == ("13.62.0", ["13.63.1"])


def test_nothing_is_fetched_unless_it_is_asked_for(stack, index, bundle):
    env = with_index(stack, index) | RANGE
    report = stack.json("bisect", bundle, "--versions", "--cublas", stack.build / "sim", env=env)
    assert (edges(report), cached(stack)) == (["", "13.1.0", "13.1.0", ""], [])
    assert "--fetch" in report["versions"]["missing"][0]


def test_with_no_index_it_says_what_is_missing(stack, bundle):
    env = with_index(stack, stack.folder)
    report = stack.json("bisect", bundle, "--versions", "--fetch", env=env)
    assert report["exit_code"] == 125
    assert "could not list the wheels of cuBLAS 13" in report["versions"]["missing"][-1]
    process = stack.gemmrepro("replay", bundle, "--cublas", "13.62", env=env)
    assert process.returncode == 2 and "not installed, and pip could not list" in process.stderr


def test_a_corpus_qualifies_an_upgrade_in_a_bounded_cache(stack, index, bundle):
    env = with_index(stack, index) | RANGE | {"GEMMREPRO_CUBLAS_CACHE_SIZE": "1K"}
    assert stack.gemmrepro("corpus", "mine", "--add", bundle, env=env).returncode == 0
    for version, result, kept in (
        ("13.61", "known_failure", "13.61.0.7"),
        ("13.62.0", "fixed", "13.62.0.5"),
    ):
        [case] = stack.json("corpus", "mine", "--cublas", version, env=env)["cases"]
        assert (case["result"], cached(stack)) == (result, [kept])


def test_an_installed_version_needs_no_pip(stack, bundle):
    report = stack.json("replay", bundle, "--cublas", "13.1.0", env={"PATH": "/nowhere"})
    assert (report["exit_code"], report["machine"]["cublas_version"]) == (0, 130100)


@pytest.mark.skipif(not os.environ.get("GEMMREPRO_TEST_NETWORK"), reason="it fetches 400 MB")
def test_a_real_release_is_fetched_and_loaded(stack, bundle):
    env = with_pip(stack) | {"LD_LIBRARY_PATH": None}
    machine = stack.json("replay", bundle, "--cublas", "12.1.3", env=env)["machine"]
    assert (machine["cublas_version"], cached(stack)) == (120103, ["12.1.3.1"])
