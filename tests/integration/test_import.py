import json

import pytest

from tests.support.exchange import PASTED, PASTINGS, TAIL_FLAGS, by_hand, imported, save

COUNTS = {
    "jax-lt2.log": 4, "pytorch-errors.txt": 6, "refused-lt5.log": 9, "tail-lt2.log": 2,
    "torch-cublas.log": 11, "torch-lt2.log": 15, "torch-lt5.log": 15, "tunableop.csv": 13,
}  # fmt: skip
MESSAGE = (
    "CUDA error: CUBLAS_STATUS_NOT_SUPPORTED when calling cublasLtMatmul with transpose_mat1 t "
    "transpose_mat2 n m 617 n 23 k 256 mat1_ld 264 mat2_ld 272 result_ld 624 abType 14 cType 14 "
    "computeType 68 scaleType 0"
)


def calls(stack, text, *flags):
    return [bundle["call"] for bundle in imported(stack, save(stack, text), *flags)]


def sample(name):
    return (PASTED / name).read_text()


def shape(call):
    return call["transa"] + call["transb"], call["m"], call["n"], call["k"]


@pytest.mark.parametrize("name", COUNTS)
def test_pasting_changes_no_call(stack, name):
    expected = calls(stack, sample(name))
    assert len(expected) == COUNTS[name]
    for pasting, change in PASTINGS.items():
        assert calls(stack, change(sample(name))) == expected, pasting
    assert calls(stack, sample(name).encode("utf-16")) == expected


def test_every_kind_of_text_tells_of_the_same_program(stack):
    def products(name):
        return {(*shape(x), x["a"]["type"], x.get("batch")) for x in calls(stack, sample(name))}

    assert products("torch-cublas.log") < products("tunableop.csv") < products("torch-lt2.log")
    assert products("torch-lt2.log") == products("torch-lt5.log")
    assert ("TN", 768, 2500, 500, "f32", None) in products("torch-cublas.log")


def test_refused_calls_in_the_log_are_those_in_the_messages(stack):
    messages = {shape(x) for x in calls(stack, sample("pytorch-errors.txt"))[:4]}
    assert messages < {shape(x) for x in calls(stack, sample("refused-lt5.log"))}


@pytest.mark.parametrize(
    "text",
    [
        MESSAGE,
        MESSAGE.replace("abType 14 cType", "abcType"),
        MESSAGE.replace("mat1_ld", "lda").replace("mat2_ld", "ldb").replace("result_ld", "ldc"),
    ],
)
def test_dialects(stack, text):
    (bundle,) = imported(stack, save(stack, text))
    call = bundle["call"]
    assert shape(call) == ("TN", 617, 23, 256)
    assert [(call[x]["ld"], call[x]["type"]) for x in "abd"] == [
        (ld, "bf16") for ld in (264, 272, 624)
    ]
    assert bundle["observed"]["status"] == "NOT_SUPPORTED"
    assert {"alpha", "beta", "batch", "epilogue", "workspace"} < set(call["assumed"])


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        (MESSAGE, ""),
        (MESSAGE, "\n2026-01-02 the next line\n"),
        ("GemmStridedBatchedTunableOp_Half_TN,tn_32_32_48_B_16_ld_48_48_32", ""),
        (sample("tail-lt2.log").splitlines()[0], "\n"),
    ],
    ids=["message", "message in a log", "row", "line"],
)
def test_a_cut_never_gives_another_shape(stack, text, ending):
    (whole,) = calls(stack, text + "\n")
    for end in range(70 if len(text) > 70 else 30, len(text), 1 + len(text) // 250):
        process = stack.gemmrepro("import", "-", "--json", input=text[:end] + ending)
        if process.returncode != 0:
            assert process.returncode == 2
            assert "cut" in process.stderr, text[:end]
            continue
        call = json.loads(process.stdout)["bundles"][0]["call"]
        assert (shape(call), call.get("batch")) == (shape(whole), whole.get("batch"))
        for x in "abc":
            assert call[x]["ld"] == whole[x]["ld"] or f"ld{x}" in call["assumed"], text[:end]


def test_a_message_with_no_numbers_says_how_to_record_them(stack):
    process = stack.gemmrepro("import", "-", input=sample("pytorch-errors.txt").splitlines()[6])
    assert process.returncode == 2
    assert "m, n and k are missing" in process.stderr
    assert "gemmrepro record" in process.stderr
    assert not list(stack.folder.iterdir())


def test_flags_set_only_what_is_assumed(stack):
    (call,) = calls(stack, MESSAGE, "--batch", 3, "--epilogue", "gelu_bias", "--lda", 999)
    assert (call["batch"], call["epilogue"], call["a"]["ld"]) == (3, "gelu_bias", 264)
    assert call["a"]["stride"] == 264 * 617
    assert not {"batch", "epilogue"} & set(call["assumed"])


def test_a_long_log_is_counted_across_reads(stack):
    bundles = imported(stack, save(stack, sample("tail-lt2.log") * 5000))
    assert [x["occurrences"] for x in bundles] == [5000, 5000]


def test_the_dropped_tail_is_found_from_its_log_and_by_hand(stack):
    logged = [x["file"] for x in imported(stack, PASTED / "tail-lt2.log")]
    for bundle in [*logged, by_hand(stack, *TAIL_FLAGS)]:
        report = stack.json("replay", bundle, env={"SIM_BUGS": "dropped_tail"})
        assert report["outcome"]["result"] == "wrong_result"


@pytest.mark.parametrize(
    "flags",
    [
        ["--type", "f17"],
        ["--trans", "T"],
        ["--entry", "system"],
        ["--alpha", "0.5", "--type", "i8"],
        ["--alpha", "0,5"],
        ["--beta", "1e40"],
        ["--beta", "1e-60"],
        ["--algorithm", "algoId=66 splitK=9"],
        ["--algorithm", "algoId=4294967362"],
    ],
)
def test_a_bad_flag_is_named(stack, flags):
    process = stack.gemmrepro("import", "--m", 1, "--n", 1, "--k", 1, *flags)
    assert process.returncode == 2
    assert flags[0] in process.stderr


@pytest.mark.parametrize(
    "flag", ["--compute=tf32", "--scale-type=f64", "--algorithm=algoId=3", "--strides=9,9,9"]
)
def test_a_flag_that_the_function_does_not_take_is_named(stack, flag):
    flags = ("--m", 1, "--n", 1, "--k", 1, "--entry", "cublasSgemmBatched")
    assert (
        f"{flag.partition('=')[0]} was not used" in stack.gemmrepro("import", *flags, flag).stderr
    )
    assert imported(stack, *flags, flag)[0]["call"] == imported(stack, *flags)[0]["call"]


def test_rare_attributes_as_cublaslt_spells_them(stack):
    for change in (str, PASTINGS["folded"]):
        (call,) = calls(stack, change(sample("attributes-lt5.log")))
        layout = {"order": "row", "batch_mode": "pointer_array", "plane_offset": 64}
        assert call["a"].items() >= layout.items()
        settings = {"pointer_mode": "device", "b_scale_mode": "blk128x128", "reduction_mask": 2}
        assert call.items() >= settings.items()


def test_null_pointers_in_the_classic_log(stack):
    (call,) = calls(stack, sample("nulls-cublas.log"))
    assert (call["entry"], call["null_handle"]) == ("cublasHgemmBatched", True)
    assert not {"a", "b", "c"} & {buffer["role"] for buffer in call["buffers"]}
