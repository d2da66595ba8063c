"""The shell lines that a release runs, by topic, and which of their results it promises to keep.

Every line promises its exit status, and the names and types of the JSON fields that it prints.
The paths below add values (see promises.py). No new prose, timing or count of trials is among
them. A line checks a file of another kind by itself, with `&& grep` or `&& test`.
"""

from typing import NamedTuple

from .inputs import AMPLE, DERIVED, RECORDED, TAIL_BUG, TEXTS, variables_of


class Line(NamedTuple):
    text: str
    values: list[str]
    promises_fields: bool = True


def under(path, names):
    return [f"{path}.{name}" for name in names.split()]


VERDICT = under("json", "exit_code verdict.cause verdict.confidence")
CALL = under("json", "event call.entry call.m call.n call.k")
READ = [*VERDICT, *CALL, *under("json", "violations.argument violations.cause")]
CONTENT = under("json.manifest", "source trigger subject events operands occurrences ranks")
# What a bundle holds is data, its prose included, so reading it must always give the same.
WHOLE = [*READ, "json.command", "json.manifest"]
RUN = [
    *VERDICT,
    *CALL,
    *under("json.outcome", "result status cuda_error signal operand algorithm.id"),
    *under("json", "outcomes.result repeats machine.cublas_version"),
]
FOUND = [
    *RUN,
    *under("json.findings", "baseline.result probes.axis boundaries.argument known_bug.id"),
    *"json.findings.algorithms.via_cublaslt",
]
RULE = [*FOUND, "json.findings.algorithms.rule"]
WRITTEN = [
    *under("written", "source trigger occurrences ranks operands.role operands.output"),
    *under("written.events.call", "entry m n k"),
    *under("written.events.observed", "status synchronized label"),
]
SMALLER = [*VERDICT, "json.outcome.result", "json.output", "written.source"]
IMPORTED = under("json.bundles.call", "entry m n k batch a b c transa transb compute_type")
CASES = under("json", "exit_code totals only_checked cases.name cases.result")

NO_GPU = "SIM_GPUS=none"
TWO_GPUS = "SIM_GPUS=First:90:132,Second:80:108"
PRELOAD = 'LD_PRELOAD="$BUILD/lib/libgemmrepro.so" GEMMREPRO_OUT=out'
CORPUS_BUGS = "SIM_BUGS='dropped_tail;fault@m=16,type=0'"
BUNDLES = [*RECORDED, *DERIVED]
# For most bundles the environment and the backtrace would only repeat those of these.
READ_WHOLE = ["bisected", "verified", "crash", "no_device"]
SMALL = "--m 8 --n 4 --k 16"


def path(bundle):
    return f"bundles/{bundle}.gemmrepro"


def on(bundle, command, options=""):
    """The command on a bundle, with the simulated stack as it was when the bundle was made."""
    return f"{variables_of(bundle)} gemmrepro {command} {path(bundle)} --json {options}".strip()


def lines(values, *texts):
    return [Line(text, values) for text in texts]


def inspect():
    for bundle in BUNDLES:
        values = WHOLE if bundle in READ_WHOLE else [*READ, *CONTENT]
        yield Line(f"gemmrepro inspect {path(bundle)} --json", values)
    yield Line(f"gemmrepro inspect - --json <{path('tail')}", READ)
    yield Line(f"gemmrepro inspect {path('bisected')} --html out/x && grep -qi '<html' out/x", [])


def shared_files():
    """Posts, archives and editable JSON."""
    values = [*RUN, *under("json.manifest", "source trigger operands")]
    for name in ("bisected.md", "operands.md", "verified.zip", "operands.json", "edited.json"):
        yield Line(f"{TAIL_BUG} gemmrepro replay shared/{name} --json", values)
    for name in ("several_calls.md", "interleaved.json", "array_read.json"):
        yield Line(f"gemmrepro inspect shared/{name} --json", [*READ, *CONTENT])
    yield Line("sed 's/^/> /' shared/bisected.md | gemmrepro inspect - --json", READ)
    yield Line("gemmrepro import shared/operands.json --out out", WRITTEN)


def replay():
    yield from lines(RUN, *(on(bundle, "replay") for bundle in BUNDLES))
    yield from lines(
        RUN,
        f"gemmrepro replay {path('tail')} --json",
        on("tail", "replay", '--cublas "$BUILD/sim12"'),
        on("tail", "replay", "--repeat 3"),
        f"SIM_BUGS=host_hang gemmrepro replay {path('lt')} --json --timeout 0.01",
    )
    yield Line(
        f"{TWO_GPUS} {on('lt', 'replay', '--device 1')}",
        [*RUN, "json.machine.environment.gpus.name"],
    )


def replay_without_gpu():
    for bundle in BUNDLES:
        line = f"{NO_GPU} gemmrepro replay {path(bundle)} --json"
        yield Line(line, [*VERDICT, "json.outcome.result"])


def bisect():
    for bundle in ("small_lda", "int8_k62", "fp8_scale", "workspace_misaligned", "a_is_b"):
        yield Line(on(bundle, "bisect", AMPLE), FOUND)
    outputs = "--html out/x -o out/x.gemmrepro && grep -qi '<html' out/x"
    yield Line(on("tail", "bisect", f"{AMPLE} {outputs}"), [*RULE, "written.findings.known_bug.id"])
    libraries = '--cublas "$BUILD/sim" --cublas "$BUILD/sim12"'
    for bundle, bug, options in [
        ("lt", "wrong_element@id=66,version=130100", f"{libraries} --out out/x.gemmrepro"),
        ("interleaved", "drop_k@lda>=40", "--output out/x.gemmrepro"),
        ("lt_in_place", "wrong_tile@id=21,swizzle=1", "--device 0 --timeout 100"),
    ]:
        line = f"SIM_BUGS='{bug}' {on(bundle, 'bisect', '--exhaustive ' + options)}"
        yield Line(line, [*RULE, "json.findings.algorithms.exhaustive", "written.source"])
    yield Line(f"{NO_GPU} {on('tail', 'bisect')}", VERDICT)
    # Only the cause is promised of a call with bad memory, and any budget is enough for that.
    for bundle in ("short_operand", "short_workspace", "host_pointer"):
        line = on(bundle, "bisect", "--budget 0.01")
        yield Line(line, ["json.verdict.cause"], promises_fields=False)


def minimize():
    machine = '--device 0 --timeout 100 --cublas "$BUILD/sim"'
    yield from lines(
        SMALLER,
        on("tail", "minimize", f"{AMPLE} -o out/x.gemmrepro"),
        on("nan", "minimize", f"{AMPLE} --out out/x.gemmrepro {machine}"),
        on("small_lda", "minimize", f"{AMPLE} --output out/x.gemmrepro"),
        on("lt", "minimize", "-o out/x.gemmrepro"),
        f"{NO_GPU} {on('tail', 'minimize', '-o out/x.gemmrepro')}",
    )


def diff():
    for first, second in [("tail", "minimized"), ("lt", "small_lda"), ("lt", "lt")]:
        line = f"gemmrepro diff {path(first)} {path(second)} --json"
        yield Line(line, ["json.exit_code", "json.differences.area"])


def share():
    operands = f"gemmrepro share {path('operands')}"
    stored = [*CALL, "json.manifest.operands"]
    yield from lines(
        ["json.command", "json.output"],
        f"gemmrepro share {path('bisected')} --json",
        f"{operands} --json --zip -o out/x.zip",
    )
    yield from lines(
        stored,
        f"{operands} | gemmrepro inspect - --json",
        f"{operands} --strip --out out/x && gemmrepro inspect out/x --json",
        f"{operands} --zip --output out/x >&2 && gemmrepro inspect out/x --json",
    )


def export():
    operands = f"gemmrepro export {path('operands')}"
    yield from lines(
        [*CALL, "json.manifest.source", "json.manifest.operands"],
        f"{operands} --to json | gemmrepro inspect - --json",
        f"{operands} --to json --strip --out out/x && gemmrepro inspect out/x --json",
    )
    yield from lines(
        [],
        f"{operands} --to json",
        f"gemmrepro export {path('bisected')} --to json",
        f"{operands} --to npy -o out && test -s out/a.npy -a -s out/b.npy",
        f"{operands} --to cuda --output out/x && grep -q cublasSgemm out/x",
        f"{operands} --to torch | grep 'import torch'",
        f"gemmrepro export {path('lt')} --to npy -o out",
    )
    for bundle in ("grouped", "array_read", "interleaved", "fp8", "gelu", "several_calls"):
        yield Line(f"gemmrepro export {path(bundle)} --to cuda", [])


def import_():
    for text in TEXTS:
        yield Line(f"gemmrepro import texts/{text} --json --out out", IMPORTED)
    every_flag = (
        "--trans TN --type f16 --out-type f32 --compute 32f --scale-type f32 --lda 24 --ldb 32 "
        "--ldc 16 --batch 2 --strides 256,512,128 --epilogue bias --alpha 2 --beta 0.5 "
        "--workspace 1M --alignment 16 --algorithm 'algoId=66 tile=32x64 numSplitsK=9'"
    )
    settings = "d alpha beta scale_type epilogue workspace_bytes algorithm"
    yield from lines(
        [*IMPORTED, *under("json.bundles.call", settings), "written.source"],
        f"gemmrepro import {SMALL} {every_flag} --json -o out",
        f"gemmrepro import {SMALL} --entry cublasGemmEx --type bfloat16 --json --output out",
    )
    yield Line(f"gemmrepro import {SMALL} --alignment 16 --json -o out | grep '\"offset\": 16'", [])


def doctor():
    values = [*VERDICT, *under("json", "machine.cublas_version known_bugs.id")]
    yield from lines(
        values,
        "gemmrepro doctor --json",
        'gemmrepro doctor --json --cublas "$BUILD/sim12" --timeout 100',
        "gemmrepro doctor --json -- client lt",
        "SIM_BUGS=wrong_element gemmrepro doctor --json",
        f"{NO_GPU} gemmrepro doctor --json",
    )
    line = f"{TWO_GPUS} gemmrepro doctor --json --device 1"
    yield Line(line, [*VERDICT, "json.machine.environment.gpus.name"])


def corpus():
    run = f"{CORPUS_BUGS} gemmrepro corpus corpus --json"
    yield from lines(
        CASES,
        run,
        "gemmrepro corpus corpus --json",
        "SIM_BUGS=wrong_element gemmrepro corpus corpus --json",
        f"{NO_GPU} gemmrepro corpus corpus --json",
        f"{NO_GPU} gemmrepro corpus corpus --json --check",
        f"{run} --filter 's*' --exclude skipped",
        f'{run} --cublas "$BUILD/sim12" --filter tail',
        f"{TWO_GPUS} {run} --device 0 --jobs 2 --timeout 100",
        f"{run} --junit out/x.xml && grep -q '<testcase' out/x.xml",
        f"{run} --shard 1/2 --reports out && test -s out/shard-1-of-2.json",
        f"OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 {run}",
        "gemmrepro corpus --merge shards --json",
        "gemmrepro corpus --merge shards/shard-0-of-2.json --json",
        f"gemmrepro corpus out --add {path('tail')} --name ours --origin Nightly "
        "--expect wrong_result >&2 && grep -q Nightly out/ours.expect.toml && "
        f"{TAIL_BUG} gemmrepro corpus out --json",
    )


# Settings of `record`, with calls on which they show: the simulated stack's variables, the calls,
# and the options with their values. Each option changes what is written in some row.
RECORD_SETTINGS = [
    ("", "two_calls", {"all": "", "sync": ""}),
    ("", "two_calls", {"match": "type=f16,k>=16", "operands": ""}),
    ("", "lt", {"all": "", "operands": "", "operand-budget": "16"}),
    ("SIM_BUGS=nan", "nan", {"nan": ""}),
    ("SIM_BUGS=wrong_element@call=3", "repeated", {"verify": "", "verify-budget": "100"}),
    ("", "two_refusals", {"max-bundles": "1"}),
    ("", "two_refusals", {"max-bytes": "16"}),
]
DUMPS_ARE_ON = """sh -c 'test "$CUDA_ENABLE_COREDUMP_ON_EXCEPTION" = 1'"""


def record_by_flags():
    for variables, calls, options in RECORD_SETTINGS:
        flags = " ".join(f"--{name} '{x}'" if x else f"--{name}" for name, x in options.items())
        line = f"{variables} gemmrepro record --out out {flags} -- client {calls}"
        yield Line(line.strip(), WRITTEN)
    yield from lines(
        WRITTEN,
        "gemmrepro record -o out -- client two_refusals",
        "gemmrepro record --out out -- client two_calls",
        "RANK=2 gemmrepro record --output out -- client small_lda",
        f"{PRELOAD} client killed; gemmrepro record --recover out",
        "gemmrepro record --out out -- sh -c 'exit 42'",
        f"gemmrepro record --out out --culprit -- {DUMPS_ARE_ON}",
    )


def record_by_variables():
    for variables, calls, options in RECORD_SETTINGS:
        names = {name: "GEMMREPRO_" + name.upper().replace("-", "_") for name in options}
        settings = " ".join(f"{names[name]}='{x or 1}'" for name, x in options.items())
        yield Line(f"{variables} {PRELOAD} {settings} client {calls}".strip(), WRITTEN)
    yield from lines(
        WRITTEN,
        "GEMMREPRO_OUT=out GEMMREPRO_ALL=1 gemmrepro record -- client lt",
        f"GEMMREPRO_CULPRIT=1 gemmrepro record --out out -- {DUMPS_ARE_ON}",
        """gemmrepro record --out out -- sh -c 'test -n "$GEMMREPRO_RUN"'""",
    )


def programs():
    """The C and Python APIs at work."""
    link = '-Iinclude -o out/program -L"$BUILD/lib" -L"$BUILD/sim"'
    static = '-Wl,@"$BUILD/lib/gemmrepro-wrap.txt" -lgemmrepro_wrap -lgemmrepro -lcublas_static'
    yield from lines(
        ["json", *WRITTEN],
        f"cc -x c programs/c_api.c.in {link} -lgemmrepro -lcublas && out/program",
        f"c++ -x c++ programs/scope.cc.in {link} {static} -lcuda && out/program",
        'cc -x c programs/framework.c.in -shared -fPIC -o out/framework.so -L"$BUILD/sim" -lcublas'
        ' && "$PYTHON" programs/python_api.py capture_and_report',
        '"$PYTHON" programs/python_api.py enable_too_late',
    )


def usage():
    """Exit statuses without --json, and of bad usage and bad input."""
    arguments = [
        *("--version", "--help", "-h", "", "no-such-command", "inspect", "record", "import"),
        *(f"completion {shell}" for shell in ("bash", "zsh", "fish", "no-such-shell")),
        *(f"replay {path(bundle)}" for bundle in ("lt", "small_lda", "out_of_memory")),
        *("inspect no-such-file", "replay calls/lt.json", "import programs/c_api.c.in -o out"),
        f"inspect {path('lt')} --no-such-flag",
        f"inspect {path('lt')} {path('tail')}",
        f"replay {path('lt')} --repeat 0",
        f"replay {path('lt')} --cublas no-such-folder",
        f"replay {path('lt')} --device 7",
        f"bisect {path('lt')} --budget 0",
        f"minimize {path('lt')}",
        f"export {path('lt')} --to no-such-form",
        f"diff {path('lt')}",
        "record --out out --max-bytes many -- true",
        "record --out out -- no-such-program",
        "corpus no-such-folder",
        "corpus corpus --shard 3/2",
    ]
    yield from lines([], *(f"gemmrepro {x}".strip() for x in arguments))
    yield Line(f"head -c 100 {path('lt')} | gemmrepro inspect -", [])


TOPICS = {
    topic.__name__.rstrip("_"): list(topic())
    for topic in (
        *(inspect, shared_files, replay, replay_without_gpu, bisect, minimize, diff, share),
        *(export, import_, doctor, corpus, record_by_flags, record_by_variables, programs, usage),
    )
}
