"""The Python line, or the C++ function, behind a call or a launch."""

import os
import shutil

import pytest

from tests.conftest import ROOT
from tests.support.recordings import manifests, only_manifest, program, subject
from tests.support.scripts import Script, suspects

pytestmark = pytest.mark.simulated
WRONG = {"SIM_BUGS": "wrong_element"}


@pytest.fixture(params=range(8, 15), ids="3.{}".format)
def python(request):
    path = (
        ROOT / os.environ.get("GEMMREPRO_PYTHONS", ".deps") / f"python3.{request.param}/bin/python"
    )
    if not path.exists() and not os.environ.get("GEMMREPRO_ALL_PYTHONS"):
        pytest.skip("`tools/setup pythons` installs it")
    return path


def places(stack, recording):
    """By the m of each bundle's call."""
    events = map(subject, manifests(stack, recording))
    return {x["call"]["m"]: x["observed"]["place"] for x in events}


@pytest.mark.long
def test_the_users_line_on_each_cpython(stack, python):
    code = """
        import asyncio, threading
        def step(m):
            through(
                30, Gemm(m, k=8))  # deep
        class Layer:
            def __init__(self, gemm):
                gemm()  # constructor
        def rows():
            yield Gemm(3, k=8)()  # generator
        async def größe_层():
            await asyncio.sleep(0)
            Gemm(4, k=8)()  # coroutine
        def worker():
            call("cuCtxSetCurrent", context)
            Gemm(5, k=8)()  # thread

        step(1)
        warm, last = Gemm(6, k=8), Gemm(2, k=8)
        for gemm in [lambda: 0] * 500 + [last]:
            Layer(gemm)
        list(rows())
        asyncio.run(größe_层())
        thread = threading.Thread(target=worker)
        thread.start(), thread.join()
        warm()  # module
    """
    script = Script(stack, code, name="träin.py")
    found = places(stack, script.record("--all", python=python))
    lines = {m: (x["user"]["line"], x["user"]["function"]) for m, x in found.items()}
    assert lines == {
        1: (script.line("deep") - 1, "step"),
        2: (script.line("constructor"), "__init__"),
        3: (script.line("generator"), "rows"),
        4: (script.line("coroutine"), "größe_层"),
        5: (script.line("thread"), "worker"),
        6: (script.line("module"), "<module>"),
    }
    assert {x["user"]["file"] for x in found.values()} == {"träin.py"}
    assert {(x["innermost"]["file"], x["innermost"]["function"]) for x in found.values()} == {
        ("framework.py", "attempt")
    }


def test_cells_that_take_each_others_addresses_keep_their_own_lines(stack, python):
    code = """
        for i in range(1, 9):
            gemm = Gemm(i, k=8)
            exec(compile("\\n" * (i % 3) + "gemm()", "<cell-%d>" % (i // 2), "exec"))
    """
    found = places(stack, Script(stack, code).record("--all", python=python))
    lines = {m: (x["user"]["file"], x["user"]["line"]) for m, x in found.items()}
    assert lines == {i: (f"<cell-{i // 2}>", i % 3 + 1) for i in range(1, 9)}


def test_a_launch_goes_on_while_another_thread_holds_the_gil(stack, python):
    code = """
        import threading
        work, without_gil = ctypes.CDLL(PLUGIN).MakeCallsWhenLet, ctypes.CDLL(PLUGIN)
        thread = threading.Thread(target=lambda: work(4))  # call
        thread.start()
        without_gil.AwaitCaller()
        # This keeps the GIL from before the other thread's GEMMs until after them.
        ctypes.PyDLL(PLUGIN).LetAndAwaitCalls()
        thread.join()
    """
    plugin = program(stack, "libhandshake.so")
    script = Script(stack, code.replace("PLUGIN", repr(str(plugin))))
    found = places(stack, script.record("--all", python=python))
    assert found[4]["user"]["line"] == script.line("call")


def test_no_folder_and_no_source_text_is_stored(stack):
    script = Script(stack, 'Gemm(k=8)\nlaunch("lookup", 710, on=0 * len("a secret"))\nsync()')
    bundle = script.bundle()
    text = stack.gemmrepro("inspect", "--json", bundle).stdout.replace(str(bundle), "")
    assert "train.py" in text
    for private in (script.path.parent.name, "a secret", "index < size", "/source"):
        assert private not in text
    assert "files, functions, modules and kernels" in stack.gemmrepro("share", bundle).stderr


def test_a_wrong_result_is_announced_and_shown_with_its_line(stack):
    script = Script(stack, "def step():\n    Gemm(k=8)()  # gemm\nstep()")
    recording = script.record("--verify", env=WRONG)
    place = f"train.py:{script.line('gemm')} in step"
    assert f"k=8, at {place}" in recording.process.stderr
    assert f"Line         {place}" in recording.process.stderr
    assert place in stack.gemmrepro("inspect", recording.bundles[0]).stdout


def test_a_repeated_call_has_the_line_of_its_last_time(stack):
    code = """
        gemm = Gemm(k=8)
        gemm()
        gemm()
        gemm()  # last
        ctypes.CDLL(None).gemmrepro_save(1, None, 0)
    """
    script = Script(stack, code)
    observed = subject(script.manifest())["observed"]
    assert (observed["sequence"], observed["place"]["user"]["line"]) == (3, script.line("last"))


def test_the_timeline_can_be_turned_off(stack):
    script = Script(stack, "Gemm(k=8)()\nlaunch(error=700)\nsync()")
    manifest = script.manifest(env={"GEMMREPRO_NO_TIMELINE": 1})
    assert "launches" not in manifest
    assert "place" not in subject(manifest)["observed"]


def test_a_cpp_program_gets_the_names_of_its_functions(stack):
    recording = stack.record_command([program(stack, "launcher")])
    launches = only_manifest(stack, recording)["launches"]["suspects"]
    assert [(x["kernel"], x["place"]["function"].split("::")[-1]) for x in launches] == [
        ("scale(float*, int)", "Guilty()"),
        ("scale(float*, int)", "Harmless()"),
    ]


BACKWARD = """
    from torch.autograd.graph import _engine_run_backward, engine
    library, plugin = ctypes.CDLL(None), ctypes.CDLL(PLUGIN)
    library.gemmrepro_set_step(ctypes.c_longlong(7))
    library.gemmrepro_set_module(b"layers.0.proj")
    node = engine.MakeNode()
    plugin.MakeBothCalls(4)  # forward
    library.gemmrepro_set_module(None)
    plugin.MakeBothCalls(6)
    sync()
    library.gemmrepro_configure(b"all", b"1")
    assert _engine_run_backward(node, plugin.MakeBothCalls, 4) == 1  # first
    assert _engine_run_backward(node, plugin.MakeBothCalls, 6) == 1  # second
"""


def test_a_backward_pass_has_its_node_and_both_lines(stack, python):
    script = Script(stack, BACKWARD.replace("PLUGIN", repr(str(program(stack, "libplugin_13.so")))))
    (script.packages / "torch/autograd").mkdir(parents=True)
    shutil.copy(program(stack, "libtorch_cpu.so"), script.packages)
    (script.packages / "torch/autograd/graph.py").write_text(
        f"import ctypes\nengine = ctypes.CDLL({str(script.packages / 'libtorch_cpu.so')!r})\n"
        "def _engine_run_backward(*arguments):\n    return engine.RunBackward(*arguments)\n"
    )
    recording = script.record(python=python)
    assert recording.process.returncode == 0, recording.process.stderr
    found = places(stack, recording)
    assert {(x["autograd_node"], x["step"]) for x in found.values()} == {("MmBackward0", 7)}
    assert [found[m]["user"]["line"] for m in (4, 6)] == list(map(script.line, ("first", "second")))
    assert (found[4]["forward"]["line"], found[4]["module"]) == (
        script.line("forward"),
        "layers.0.proj",
    )
    # Its sizes are not those of the node's forward GEMM.
    assert "forward" not in found[6]


def test_launches_of_a_forked_child_have_their_own_names(stack):
    code = """
        import os
        launch("parents")
        sync()
        if os.fork() == 0:
            launch("childs", 700)  # child
            os._exit(int(sync() != 0))
        os.wait()
    """
    script = Script(stack, code)
    assert suspects(script.manifest()) == [("childs", script.line("child"))]
