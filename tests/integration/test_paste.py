"""`inspect` of a pasted text. The texts are made up, in the forms that the programs print."""

import json

import pytest

from tests.conftest import ROOT
from tests.support.exchange import HOSTILE, PASTED, PASTINGS, imported, save

pytestmark = pytest.mark.simulated
REPORTS = ROOT / "tests/data/reports"
# The program, the status, the function, and the first cause with its confidence.
READINGS = {
    "bad_index": ("PyTorch", "NOT_INITIALIZED", "cublasCreate", "earlier_kernel", "likely"),
    "bitsandbytes": ("bitsandbytes", "NOT_SUPPORTED", "cublasLtMatmul", "unsupported", "possible"),
    "collect_env": ("PyTorch 1.9", "EXECUTION_FAILED", "cublasSgemm", "library_too_old", "likely"),
    "ctranslate2": ("CTranslate2", None, None, "library_missing", "likely"),
    "deepspeed": (
        "DeepSpeed", "EXECUTION_FAILED", "cublasGemmStridedBatchedEx", "earlier_kernel", "possible",
    ),
    "faiss": ("Faiss", "EXECUTION_FAILED", None, "earlier_kernel", "possible"),
    "julia": ("CUDA.jl", "INVALID_VALUE", None, "invalid_arguments", "possible"),
    "ollama": ("ollama", "ALLOC_FAILED", "cublasCreate", "out_of_memory", "possible"),
    "onnxruntime": ("ONNX Runtime", "ALLOC_FAILED", "cublasCreate", "out_of_memory", "possible"),
    "tensorflow": ("TensorFlow", "EXECUTION_FAILED", None, "library_too_old", "possible"),
    "transformer_engine": ("TransformerEngine", "NOT_SUPPORTED", None, "unsupported", "possible"),
    "windows": ("PyTorch", "INTERNAL_ERROR", "cublasGemmEx", "earlier_kernel", "possible"),
    "xla": ("JAX", "NOT_INITIALIZED", "cublasCreate", "out_of_memory", "possible"),
}  # fmt: skip
SHAPES = {
    "bitsandbytes": ("TN", 360, 21, 768, "i8", None),
    "deepspeed": ("NN", 80, 112, 40, "f16", 24),
    "faiss": ("TN", 2048, 640, 96, "f32", None),
    "julia": ("TN", 18, 44, 130, "f64", None),
    "tensorflow": ("NN", 70, 50, 300, "f32", None),
}
SGEMM_FAILED = (
    "CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling `cublasSgemm( handle, opa, opb, m, n, "
    "k, &alpha, a, lda, b, ldb, &beta, c, ldc)`\n"
)


def sample(name):
    return (REPORTS / f"{name}.txt").read_text()


def inspected(stack, text, *flags):
    report = stack.json("inspect", save(stack, text), *flags)
    assert report["exit_code"] == 0
    return report


def verdict_of(report):
    return report["verdict"]["cause"], report["verdict"]["confidence"]


def reading(report):
    text = report["text"]
    return text["program"], text.get("status"), text["function"] or None, *verdict_of(report)


def shape(call):
    sizes = (call[x] for x in "mnk")
    return call["transa"] + call["transb"], *sizes, call["a"]["type"], call.get("batch")


def test_every_sample_has_a_reading():
    assert {path.stem for path in REPORTS.iterdir()} == set(READINGS)


@pytest.mark.parametrize("name", READINGS)
def test_a_text_is_read_alike_however_it_is_pasted(stack, name):
    text = sample(name)
    assert reading(inspected(stack, text)) == READINGS[name]
    forms = {pasting: change(text) for pasting, change in PASTINGS.items()}
    forms["utf-16"] = text.encode("utf-16")
    for form, content in forms.items():
        assert reading(inspected(stack, content)) == READINGS[name], form


@pytest.mark.parametrize("name", SHAPES)
def test_a_dialect_gives_the_shape_that_cublas_saw(stack, name):
    for pasting, change in {"clean": str, **PASTINGS}.items():
        (bundle,) = imported(stack, save(stack, change(sample(name))))
        assert shape(bundle["call"]) == SHAPES[name], pasting


@pytest.mark.parametrize("name", ["bitsandbytes", "deepspeed", "tensorflow"])
def test_a_cut_message_gives_no_other_shape(stack, name):
    text = sample(name)
    for end in (i for i in range(len(text) - 130, len(text)) if i > 0 and text[i].isdigit()):
        process = stack.gemmrepro("import", save(stack, text[:end]), "--json", "--out", "cut")
        for bundle in json.loads(process.stdout or "{}").get("bundles", []):
            assert shape(bundle["call"]) == SHAPES[name], text[:end]


def test_the_machine_is_read_from_collect_env_and_nvidia_smi(stack):
    text = inspected(stack, sample("collect_env"))["text"]
    assert (text["gpus"], text["system"]) == (["RTX A6000"], "Linux")
    versions = [text[f"cuda_of_{x}"] for x in ("build", "toolkit", "driver")]
    assert versions == [["10.2"], ["12.2"], ["12.2"]]


def test_a_text_about_two_builds_gives_no_confident_cause(stack):
    report = inspected(stack, sample("collect_env") + "It also fails with torch 2.4.0+cu124.\n")
    assert verdict_of(report)[1] == "possible"


def test_a_fault_is_laid_to_another_kernel_only_if_that_came_first(stack):
    fault = "CUDA error: an illegal memory access was encountered at /src/rope.cu:55\n"
    assert verdict_of(inspected(stack, fault + SGEMM_FAILED)) == ("earlier_kernel", "likely")
    assert verdict_of(inspected(stack, SGEMM_FAILED + fault)) == ("earlier_kernel", "possible")


def test_cublaslts_reason_is_quoted(stack):
    reason = (
        "Unsupported M dimension for FP8 matrix multiplication. M must be divisible by 16. Got 9."
    )
    line = f"[2026-02-03 10:00:01][cublasLt][7][Info][cublasLtMatmulAlgoGetHeuristic] {reason}\n"
    report = inspected(stack, line)
    assert verdict_of(report) == ("unsupported", "likely")
    assert report["text"]["logged_reason"] == reason and reason in report["reply"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Caught signal 8 (Floating point exception)\n 3 0x7f cublasLtMatmul()", "library_bug"),
        ("Floating point exception (core dumped)", "undetermined"),
        ("Segmentation fault\n#0 0x7f in cublasSgemm_v2 ()", "out_of_bounds"),
        ("It may be a CUDA out of memory error.", "out_of_memory"),
        ("CUDA out of memory. Tried to allocate\nCUBLAS_STATUS_ALLOC_FAILED", "out_of_memory"),
        ("my_gemm: cuBLAS error code=15", "unsupported"),
        ("assertion 'status == CUBLAS_STATUS_SUCCESS' failed", "out_of_memory"),
        ("libmine.so: undefined symbol: cublasLtNew, version libcublasLt.so.13", "library_too_old"),
        (SGEMM_FAILED + "On the CPU: IndexError: index out of range in self", "earlier_kernel"),
        (SGEMM_FAILED + "On the CPU: shapes cannot be multiplied", "invalid_arguments"),
        ("On entry to SGEMM parameter number 8 had an illegal value", "invalid_arguments"),
    ],
)  # fmt: skip
def test_a_weak_clue_orders_the_causes_and_proves_none(stack, text, cause):
    found, confidence = verdict_of(inspected(stack, text))
    assert found == cause and confidence != "likely"


@pytest.mark.parametrize(
    "denial",
    [
        "There is no device-side assert triggered in the log.",
        "I don't see srcIndex < srcSelectDimSize anywhere.",
        "We didn\N{RIGHT SINGLE QUOTATION MARK}t get any\n`uncorrectable ECC error`.",
        "No 'GPU has fallen off the bus' in dmesg.",
        "There is no CUDA error: device-side assert triggered in the log",
        "I do not see any Assertion srcIndex < srcSelectDimSize failed",
        "I saw no\nillegal memory access.",
        "There is no CUBLAS_STATUS_ALLOC_FAILED.",
        '"device-side assert triggered" does not appear.',
        "This is **not** a CUDA out of memory error.",
        "I do not use ZLUDA.",
    ],
)
def test_an_error_that_is_denied_is_no_clue(stack, denial):
    plain = inspected(stack, SGEMM_FAILED)
    report = inspected(stack, f"{denial}\n{SGEMM_FAILED}")
    assert (report["verdict"], report["text"]) == (plain["verdict"], plain["text"])
    assert verdict_of(inspected(stack, denial)) == ("undetermined", "none")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Could not load libcublas.so.12: cannot open shared object file", "library_missing"),
        ("I can't use the GPU\nFound no NVIDIA driver on your system", "no_device"),
        ("Device 0: Tesla K80, VMM: no\nCUDA error: out of memory", "out_of_memory"),
        (
            "Regression?\n\nNo\n\n```\nlibcublas.so.12: cannot open shared object file",
            "library_missing",
        ),
        ("No luck. CUDA error: device-side assert triggered\n" + SGEMM_FAILED, "earlier_kernel"),
        ("If you see device-side assert triggered:\n" + sample("bad_index"), "earlier_kernel"),
        ("It does not work: device-side assert triggered\n" + SGEMM_FAILED, "earlier_kernel"),
        ("No device-side assert triggered at first.\n" + sample("bad_index"), "earlier_kernel"),
    ],
)
def test_a_denial_of_something_else_takes_no_clue_away(stack, text, cause):
    assert verdict_of(inspected(stack, text)) == (cause, "likely")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("I saw no illegal memory access or uncorrectable ECC error", "faulty_gpu"),
        ("I can't see a warning or a device-side assert triggered", "earlier_kernel"),
        ("If you see device-side assert triggered, check your labels.", "earlier_kernel"),
        (
            "I found no line in the logs of any of the eight ranks, on either of the two nodes, "
            "that says device-side assert triggered",
            "earlier_kernel",
        ),
        ("It crashes only if I use CUDA graph capture", "handle_misuse"),
        ("My Radeon does not work without ZLUDA.\n" + sample("bad_index"), "unsupported"),
    ],
)
def test_an_error_that_may_be_denied_proves_nothing(stack, text, cause):
    assert verdict_of(inspected(stack, f"{text}\n{SGEMM_FAILED}")) == (cause, "possible")


def test_no_rule_of_nvidias_library_is_trusted_under_a_stand_in(stack):
    text = sample("bad_index") + "It runs on a Radeon, through ZLUDA.\n"
    assert verdict_of(inspected(stack, text)) == ("unsupported", "possible")


@pytest.mark.parametrize("name", ["forum/mixed_pair", "bugs/dropped_tail_bisected"])
def test_a_report_of_gemmrepro_keeps_its_verdict(stack, name):
    bundle = ROOT / f"corpus/{name}.gemmrepro"
    cause = stack.json("inspect", bundle)["verdict"]["cause"]
    post = stack.gemmrepro("share", bundle).stdout.split("gemmrepro{")[0]
    for text in (stack.gemmrepro("inspect", bundle).stdout, post):
        report = inspected(stack, text)
        assert verdict_of(report) == (cause, "likely") and "gemmrepro share" in report["reply"]


def test_a_bundles_name_before_json_is_no_damaged_post(stack):
    log = 'gemmrepro: wrote out/x.gemmrepro\n{"loss": 2.3}\nout/y.gemmrepro\n{0: 1}\n'
    assert inspected(stack, log + SGEMM_FAILED)["text"]["status"] == "EXECUTION_FAILED"


def test_a_complaint_of_wrong_numbers_is_asked_for_a_check(stack):
    report = inspected(stack, "With cuBLAS 13.1.0, my products are off by two percent.")
    assert report["text"]["cublas"] == ["13.1"] and "record --verify" in report["reply"]


def test_a_refusal_in_cublaslts_log_is_seen_whatever_its_words(stack):
    call = {"entry": "cublasLtMatmul", "m": 16, "n": 24, "k": 16, "lda": 15}
    log = stack.run(*stack.client(call), env={"CUBLASLT_LOG_LEVEL": 5}).stdout
    text = inspected(stack, log)["text"]
    assert (text["failed"], text["function"]) == (True, "cublasLtMatmul")
    assert "refuses" in text["logged_reason"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lib/libcublas.so.12: undefined symbol: cublasLtNew", "mixed_libraries"),
        ("\tlibcublas.so.12 => not found", "library_missing"),
    ],
)
def test_a_loaders_error_shows_its_cause(stack, text, cause):
    assert verdict_of(inspected(stack, text)) == (cause, "likely")


def test_the_headline_states_nothing_that_was_assumed(stack):
    headline = inspected(stack, sample("tensorflow"))["headline"]
    assert headline == "A GEMM of m=70 n=50 k=300 returned CUBLAS_STATUS_EXECUTION_FAILED."


def test_a_time_out_names_no_cause(stack):
    report = inspected(stack, "[Rank 3] Watchdog caught collective operation timeout: WorkNCCL\n")
    assert verdict_of(report) == ("undetermined", "none")
    assert "gemmrepro record" in report["reply"]


def test_the_reply_fits_the_system(stack):
    on_windows = inspected(stack, sample("windows"))["reply"]
    assert 'set "CUBLASLT_LOG_LEVEL=5"' in on_windows
    assert '$env:CUBLASLT_LOG_LEVEL = "5"' in on_windows and "gemmrepro" not in on_windows
    on_linux = inspected(stack, sample("bad_index"))["reply"]
    assert "gemmrepro record --culprit -- " in on_linux and "Windows" not in on_linux


def test_the_rules_for_bundles_judge_a_text_with_a_shape(stack):
    line = (PASTED / "pytorch-errors.txt").read_text().split("CUBLAS_STATUS_")[1]
    text = "CUBLAS_STATUS_" + line
    (bundle,) = imported(stack, save(stack, text))
    assert verdict_of(inspected(stack, text)) == verdict_of(stack.json("inspect", bundle["file"]))


def test_flags_supply_a_shape_or_a_status(stack):
    sizes = ("--m", 8, "--n", 16, "--k", 24)
    assert shape(inspected(stack, SGEMM_FAILED, *sizes)["call"])[1:5] == (8, 16, 24, "f32")
    (bundle,) = imported(stack, save(stack, SGEMM_FAILED), *sizes)
    assert bundle["call"]["entry"] == "cublasSgemm_v2"
    assert bundle["observed"]["status"] == "EXECUTION_FAILED"
    no_status = sample("tensorflow").split("\n", 1)[1]
    assert inspected(stack, no_status, "--status", 3)["text"]["status"] == "ALLOC_FAILED"


def test_it_reads_stdin_and_leads_with_the_answer(stack):
    process = stack.gemmrepro("inspect", "-", input=sample("ollama"))
    assert process.returncode == 0
    assert process.stdout.startswith("cublasCreate returned CUBLAS_STATUS_ALLOC_FAILED.\n")


def test_a_text_about_something_else_is_refused(stack):
    process = stack.gemmrepro("inspect", save(stack, "KeyError: 'labels'\n"))
    assert process.returncode == 2 and "names neither cuBLAS nor an error" in process.stderr


def test_a_strangers_words_stay_text(stack):
    words = HOSTILE.replace("\n", " ")
    line = f"[2026-02-03 10:00:01][cublasLt][7][Error][cublasLtMatmul] {words} [x](y)\n"
    reply = inspected(stack, line, "--html", "page.html")["reply"]
    assert "alert(1)" in reply and "\x1b" not in reply
    assert "<script>" not in reply and " @all" not in reply and "[x](" not in reply
    assert "<script>alert" not in (stack.folder / "page.html").read_text()


def ranks(prefixes):
    """Two ranks' lines of cuBLAS's log, in turns. They differ in m and in k."""
    lines = sample("julia").replace("┌ Debug: ", "I!").replace("│", "i!").splitlines()[:-2]
    other = [x.replace("=18", "=28").replace("=130", "=230").replace("=12;", "=14;") for x in lines]
    pairs = zip(lines, other, strict=True)
    return "".join(f"{prefixes[0]}{a}\n{prefixes[1]}{b}\n" for a, b in pairs)


def test_interleaved_ranks_are_separated_by_their_prefixes(stack):
    bundles = imported(stack, save(stack, ranks(["[rank0]: ", "[rank1]: "])))
    assert sorted(shape(x["call"])[1:4] for x in bundles) == [(18, 44, 130), (28, 44, 230)]


def test_interleaved_ranks_with_no_prefix_are_refused(stack):
    process = stack.gemmrepro("import", save(stack, ranks(["", ""])), "--out", "mixed")
    assert process.returncode == 2 and "interleaved" in process.stderr
    assert not list(stack.folder.glob("mixed/*"))
