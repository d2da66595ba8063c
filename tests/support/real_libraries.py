"""Finds NVIDIA's own cuBLAS 13 and 12, which do a good deal with no GPU."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

_DEPS = Path(__file__).resolve().parents[2] / ".deps"
_CUBLAS_12 = _DEPS / "cublas12/nvidia/cublas"


class RealCublas(NamedTuple):
    blas: Path
    lt: Path
    include: Path


def real_cublas(build, major):
    """13 is that of the toolkit that the build used. Skips the test if it is not there."""
    include = re.search("^CUDA_INCLUDE:PATH=(.*)", (build / "CMakeCache.txt").read_text(), re.M)
    root = _CUBLAS_12 if major == 12 else Path(include[1]).parent
    for blas in root.glob(f"lib*/libcublas.so.{major}"):
        return RealCublas(blas, blas.with_name(f"libcublasLt.so.{major}"), root / "include")
    pytest.skip(f"cuBLAS {major} is not in {root}: run tools/setup")


def real_cublaslt_12_8():
    """Skips the test if it is not there."""
    library = _DEPS / "cublas12.8/nvidia/cublas/lib/libcublasLt.so.12"
    if not library.exists():
        pytest.skip("cuBLAS 12.8 is not there: run tools/setup")
    return library
