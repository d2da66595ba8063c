"""The capture library against NVIDIA's own libraries, as far as they work with no GPU."""

import re
import subprocess

import pytest

from tests.conftest import ROOT
from tests.support.real_libraries import real_cublas
from tests.support.recordings import only_manifest, subject

pytestmark = pytest.mark.simulated

NO_GPU = {"LD_LIBRARY_PATH": None, "CUDA_VISIBLE_DEVICES": ""}
HANDLE_CALLS = {
    *(f"cublas{name}_v2" for name in ("Create", "Destroy", "SetStream", "SetWorkspace")),
    *("cublasLtCreate", "cublasLtMatmul", "cublasLtMatmulAlgoGetHeuristic"),
    "cublasLtMatmulAlgoGetHeuristicForStream",
}


# Programs test for the first two by a weak reference, and a failure of the last is routine.
LEFT_UNHOOKED = {
    "cublasLtGroupedMatrixLayoutCreate",
    "cublasLtGroupedMatrixLayoutInit_internal",
    "cublasLtMatmulAlgoCheckForStream",
}


@pytest.fixture(params=["12", "13", "13.11"])
def cublas(stack, request):
    return real_cublas(stack.build, request.param)


def exports(library):
    lines = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True).splitlines()
    return {name.replace("@@", "@") for _, kind, name in map(str.split, lines) if kind != "A"}


def test_every_public_gemm_is_hooked_under_its_own_version(stack, cublas):
    headers = "".join(path.read_text() for path in cublas.include.glob("cublas*.h"))
    declared = set(re.findall(r"\b(cublas\w+)\s*\(", headers))
    wanted = {
        symbol
        for symbol in exports(cublas.blas) | exports(cublas.lt)
        if (name := symbol.split("@")[0]) in HANDLE_CALLS
        or (name in declared and "gemm" in name.lower())
    }
    assert len(wanted) > 60
    assert wanted - exports(stack.library) == set()


@pytest.mark.parametrize("version", ["13", "13.11"])
def test_every_other_function_is_hooked_and_can_be_passed_on_unread(stack, version):
    cublas = real_cublas(stack.build, version)
    names = ("cublas_api.h", "cublasLt.h", "cublasXt.h")
    headers = "".join((cublas.include / name).read_text() for name in names)
    declared = re.findall(r"cublasStatus_t\s+CUBLASWINAPI\s+(\w+)\s*\(([^;{]*)\);", headers)
    others = {name: text.split(",") for name, text in declared if "gemm" not in name.lower()}
    assert len(others) > 500
    hooked = {symbol.split("@")[0] for symbol in exports(stack.library)}
    assert others.keys() - hooked <= LEFT_UNHOOKED
    for name, parameters in others.items():
        reals = [x for x in parameters if re.fullmatch(r"\s*(const )?(float|double) \w+\s*", x)]
        assert len(reals) <= 1, name


def test_the_library_exports_only_its_hooks_and_its_api(stack):
    cublas = real_cublas(stack.build, 13)
    header = (ROOT / "capture/include/gemmrepro/capture.h").read_text()
    api = set(re.findall(r"^GEMMREPRO_API .*?(gemmrepro_\w+)\(", header, re.M))
    real = {symbol.split("@")[0] for symbol in exports(cublas.blas) | exports(cublas.lt)}
    own = exports(stack.library)
    of_libc = {"dlsym", "dlopen", "dlerror", "_exit", "_Exit", "quick_exit", "kill", "killpg"}
    of_libc |= {"wait", "waitpid", "wait3", "wait4", "waitid"}
    assert {symbol for symbol in own if "@" not in symbol} == api | of_libc
    assert {symbol.split("@")[0] for symbol in own if "@" in symbol} <= real | HANDLE_CALLS


def test_the_library_needs_only_glibc(stack):
    dynamic = subprocess.check_output(["readelf", "-d", stack.library], text=True)
    needed = set(re.findall(r"\(NEEDED\).*\[(\w+)", dynamic))
    assert {"libc"} <= needed <= {"libc", "libm", "libdl", "libpthread", "librt", "ld"}
    assert not re.search("RPATH|RUNPATH|TEXTREL", dynamic)


def test_a_handle_that_cannot_be_created_for_lack_of_a_gpu_is_explained(stack, cublas):
    env = {**NO_GPU, "CLIENT_CUBLAS": cublas.blas}
    recording = stack.record({"step": "create"}, env=env)
    event = subject(only_manifest(stack, recording))
    assert event["call"]["entry"] == "cublasCreate_v2"
    assert event["observed"]["status"] == "NOT_INITIALIZED"
    assert stack.json("inspect", recording.bundles[0])["verdict"]["cause"] == "no_device"
