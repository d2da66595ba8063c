# shellcheck shell=bash disable=SC2034
# What the scripts in this folder share. Sourcing it moves to the root of the checkout.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build=$(realpath -m "${GEMMREPRO_BUILD:-build}")
deps=$PWD/.deps
venv=$deps/venv
toolchain=$deps/toolchain
processor=$(uname -m)

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "$0" "$*" >&2
  exit 2
}

# Prints the root of a CUDA 13 toolkit that has cuBLAS, or fails.
find_toolkit() {
  local nvcc root
  for nvcc in "${CUDA_HOME:-}/bin/nvcc" "$deps/cuda/nvidia/cu13/bin/nvcc" \
    "$(command -v nvcc || true)" /usr/local/cuda/bin/nvcc; do
    [[ -x $nvcc ]] || continue
    root=$(dirname "$(dirname "$(realpath "$nvcc")")")
    if [[ -f $root/include/cublasLt.h && $("$nvcc" --version) == *"release 13."* ]]; then
      echo "$root"
      return
    fi
  done
  return 1
}

# configure FOLDER [CMAKE OPTIONS...]
configure() {
  local folder=$1 options=()
  shift
  [[ -f $folder/CMakeCache.txt ]] || options=(-G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache)
  cmake -S . -B "$folder" --log-level=WARNING -DGEMMREPRO_NVCC="$(find_toolkit)/bin/nvcc" \
    "${options[@]}" "$@" >&2
}

# compile FOLDER [TARGETS...]
compile() {
  local folder=$1
  shift
  say "Building in $folder"
  # In its depend mode, ccache does not preprocess a file that it must then compile anyway.
  CCACHE_DEPEND=1 CCACHE_SLOPPINESS=pch_defines,time_macros \
    cmake --build "$folder" --parallel "$(nproc)" --target "${@:-all}" >&2
}

# Builds the unit tests and the fuzzers with clang, under ASan and UBSan.
sanitized=$build/sanitized
compile_sanitized() {
  configure "$sanitized" -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19 \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-O1 \
    -DGEMMREPRO_SANITIZE=address,undefined,fuzzer-no-link
  compile "$sanitized" unit_tests fuzzer
}

# Builds the capture library under ThreadSanitizer, for the test of many threads.
thread_sanitized=$build/tsan
compile_with_thread_sanitizer() {
  configure "$thread_sanitized" -DGEMMREPRO_TESTS=OFF -DGEMMREPRO_SANITIZE=thread \
    -DCMAKE_BUILD_TYPE=None
  compile "$thread_sanitized" capture
}
