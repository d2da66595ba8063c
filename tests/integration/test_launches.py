"""Which launch faulted: the list after a plain `record`, and the one that --culprit names."""

import pytest

from tests.support.recordings import only_manifest, program, subject
from tests.support.scripts import Script, suspects, verdict_of

pytestmark = pytest.mark.simulated
LATE = {"SIM_FAULT_DELAY": 100_000}


def test_only_launches_since_the_last_wait_are_listed(stack):
    code = """
        gemm, side = Gemm(k=8), stream()
        launch("on_the_side", on=side)  # side
        launch("waited_for")
        gemm()
        sync(0)
        launch("guilty", 700)  # guilty
        for _ in range(3):
            launch("later")  # later
        sync()
    """
    script = Script(stack, code)
    bundle = script.bundle(env=LATE)
    report = stack.json("inspect", bundle)
    launches = report["manifest"]["launches"]
    assert sorted(suspects(report["manifest"])) == [
        ("guilty", script.line("guilty")),
        ("later", script.line("later")),
        ("on_the_side", script.line("side")),
    ]
    assert (launches["count"], launches["exact"], launches["incomplete"]) == (5, False, False)
    # The only GEMM had been seen to finish, so no replay is needed to clear it.
    assert verdict_of(report) == ("earlier_kernel", "certain")


def test_a_wait_for_an_event_clears_what_that_followed(stack):
    code = """
        first, second = stream(), stream()
        launch("upstream", on=first)
        wait(second, mark(first))
        launch("not_waited_for", on=first)
        call("cuEventSynchronize", mark(second))
        launch("guilty", 700, on=second)
        sync()
    """
    listed = suspects(Script(stack, code).manifest(env=LATE))
    assert {kernel for kernel, _ in listed} == {"not_waited_for", "guilty"}


def test_the_kernel_that_an_assert_names_comes_first(stack):
    code = """
        gemm = Gemm(k=8)
        for error in (0, 710):
            sync()
            launch("gather_rows")
            launch("check_more")
            launch("check", error)  # guilty
            launch("index_put")
            gemm()
        launch("brand_new")
        sync()
    """
    script = Script(stack, code)
    recording = script.record(env=LATE)
    listed = suspects(only_manifest(stack, recording))
    assert listed[0] == ("check", script.line("guilty"))
    others = ["index_put", "gather_rows", "brand_new", "check_more", "sim_product"]
    assert [kernel for kernel, _ in listed[1:]] == others
    assert "1. check (the assert's message names it)" in recording.process.stderr
    # The driver's message still reaches the user.
    assert "void check(int): block: [0,0,0], thread: [0,0,0] Assertion" in recording.process.stderr


FIVE_LINES = """
    gemm = Gemm(k=8)
    for step in range(3):
        gemm()
        launch("same")
        launch("same")
        launch("same", 700 * (step == 2))  # guilty
        launch("same")
        launch("same")
    gemm()
    sync()
"""


@pytest.mark.parametrize("env", [LATE, {}])
def test_culprit_names_one_of_five_lines(stack, env):
    script = Script(stack, FIVE_LINES)
    recording = script.record("--culprit", env=env)
    report = stack.json("inspect", recording.bundles[0])
    assert report["manifest"]["launches"]["exact"]
    assert suspects(report["manifest"]) == [("same", script.line("guilty"))]
    assert verdict_of(report) == ("earlier_kernel", "certain")
    assert f"at train.py:{script.line('guilty')} in <module>" in recording.process.stderr


def test_a_kernel_is_a_gemms_by_who_launched_it_and_not_by_its_name(stack):
    own = Script(stack, 'Gemm(k=8)()\nlaunch("cutlass_gemm_nvjet", 700)\nsync()')
    assert verdict_of(stack.json("inspect", own.bundle("--culprit")))[0] == "earlier_kernel"

    guilty = Script(stack, "a, b = Gemm(7, k=8), Gemm(k=8)\na()  # gemm\nb()\nsync()")
    bug = {"SIM_BUGS": "fault@m=7"}
    bundle = guilty.bundle("--culprit", env=bug | LATE)
    report = stack.json("replay", bundle)
    [culprit] = report["manifest"]["launches"]["suspects"]
    assert (culprit["by"], culprit["place"]["user"]["line"]) == ("gemm", guilty.line("gemm"))
    assert subject(report["manifest"])["call"]["m"] == 7
    assert report["verdict"]["cause"] == "undetermined"
    assert stack.json("replay", bundle, env=bug)["verdict"]["cause"] == "library_bug"


def test_the_list_survives_a_kill(stack):
    code = """
        import os
        Gemm(k=8)()
        sync()
        launch("guilty", 700)  # guilty
        sync()
        os.kill(os.getpid(), 9)
    """
    script = Script(stack, code)
    manifest = script.manifest(env=LATE)
    assert (manifest["trigger"], suspects(manifest)) == (
        "device_fault",
        [("guilty", script.line("guilty"))],
    )


def test_a_fault_before_any_call_of_cublas_has_its_list(stack):
    script = Script(stack, 'launch("guilty", 700)  # guilty\nsync()')
    recording = script.record("--error-exitcode", 9)
    report = stack.json("replay", recording.bundles[0])
    assert suspects(report["manifest"]) == [("guilty", script.line("guilty"))]
    assert (verdict_of(report), recording.process.returncode) == (("earlier_kernel", "certain"), 9)
    assert "cuCtxSynchronize met a fault" in recording.process.stderr


@pytest.mark.parametrize("end", ["", "import os; os.kill(os.getpid(), 9)"])
def test_a_healthy_program_that_only_launches_is_as_silent_as_before(stack, end):
    recording = Script(stack, f"launch()\n{end}").record()
    assert "nothing was intercepted" in recording.process.stderr.lower()
    assert not recording.out.exists()


def test_the_folder_can_still_be_chosen_after_a_launch(stack):
    code = """
        launch()
        assert ctypes.CDLL(None).gemmrepro_configure(b"out", b"chosen") == 0
        Gemm(k=8)()
        launch("guilty", 700)  # guilty
        sync()
    """
    script = Script(stack, code)
    script.record()
    [bundle] = (stack.folder / "chosen").glob("*.gemmrepro")
    assert suspects(stack.json("inspect", bundle)["manifest"])[0] == (
        "guilty",
        script.line("guilty"),
    )


def test_more_launches_than_the_journal_holds_clear_no_gemm(stack):
    code = """
        Gemm(7, k=8)()
        for _ in range(5000):
            launch()
        sync()
    """
    report = stack.json("inspect", Script(stack, code).bundle(env={"SIM_BUGS": "fault"} | LATE))
    assert report["manifest"]["launches"]["incomplete"]
    assert report["verdict"]["cause"] == "undetermined"


def test_a_long_list_still_fits_a_post(stack):
    code = """
        import hashlib
        Gemm(k=8)()
        sync()
        for i in range(300):
            launch(hashlib.sha512(bytes(i)).hexdigest(), 700)
        sync()
    """
    post = stack.json("share", Script(stack, code).bundle(env=LATE))["post"]
    (stack.folder / "post.txt").write_text(post)
    assert len(post) <= 3000
    assert len(stack.json("inspect", "post.txt")["manifest"]["launches"]["suspects"]) == 3


# Each way to the driver's functions.


@pytest.mark.parametrize("name", ["launcher", "launcher_now", "launcher_fixed"])
def test_a_program_that_links_the_driver(stack, name):
    manifest = only_manifest(stack, stack.record_command([program(stack, name)], "--culprit"))
    [culprit] = manifest["launches"]["suspects"]
    assert culprit["place"]["function"].endswith("Guilty()")


BY_ADDRESS = """
    def address_of(name, version=12000, lookup="cuGetProcAddress_v2"):
        found = c_void_p()
        call(lookup, name.encode(), byref(found), version, 0, None)
        return ctypes.CFUNCTYPE(c_int)(found.value)
    Gemm(k=8)()
    sync()
"""


def test_functions_from_cugetprocaddress_also_where_it_is_asked_for_itself(stack):
    code = """
    again = address_of("cuGetProcAddress")
    launch("plain", by=address_of("cuLaunchKernel", lookup=again))
    config, error = (c_uint64 * 7)(0, 0, 0, 0, stream()), c_int(700)
    parameters = (c_void_p * 1)(ctypes.addressof(error))
    call(address_of("cuLaunchKernelEx", 13020), config, kernel("extended"), parameters, None)
    sync()
    """
    manifest = Script(stack, BY_ADDRESS + code).manifest()
    assert [kernel for kernel, _ in suspects(manifest)] == ["extended", "plain"]
    assert not manifest["launches"]["incomplete"]


def test_a_function_of_a_later_cuda_is_left_alone_and_is_a_gap(stack):
    code = """
    address_of("cuLaunchKernel", 99000)
    launch("guilty", 700)
    sync()
    """
    launches = Script(stack, BY_ADDRESS + code).manifest("--culprit")["launches"]
    assert (launches["incomplete"], launches["exact"]) == (True, False)


@pytest.mark.parametrize("opens", [None, 1])
@pytest.mark.parametrize("comes_first", [False, True])
def test_another_interposer_sees_each_launch_once_and_so_do_we(stack, comes_first, opens):
    other = program(stack, "libdriver_interposer.so")
    command, env = [program(stack, "launcher")], {"INTERPOSER_OPENS": opens}
    alone = stack.run(*command, env=env | {"LD_PRELOAD": other})
    order = f"{other} $LD_PRELOAD" if comes_first else f"$LD_PRELOAD {other}"
    recording = stack.record_command(
        ["sh", "-c", f'LD_PRELOAD="{order}" exec "$0"', *command], env=env
    )
    assert recording.process.stdout == alone.stdout
    assert alone.stdout.count("interposed") == 4
    assert only_manifest(stack, recording)["launches"]["count"] == 2


def test_variables_with_the_names_of_the_drivers_functions_are_left_alone(stack):
    code = f"""
        library = ctypes.CDLL({str(program(stack, "libdriver_variables.so"))!r})
        library.Keep(c_void_p(1234))
        assert c_void_p.in_dll(library, "cuLaunchKernel").value == 1234
    """
    Script(stack, code).assert_quiet()


@pytest.mark.parametrize("command", ["inspect", "replay"])
@pytest.mark.parametrize("before", ["", "Gemm(k=8)()"])
def test_a_refused_gemm_is_not_blamed_for_a_later_fault(stack, before, command):
    code = f"{before}\nGemm(m=-1)()\nsync()\nlaunch('gather', 700)\nsync()"
    [bundle] = [x for x in Script(stack, code).record().bundles if "fault" in x.name]
    assert verdict_of(stack.json(command, bundle)) == ("earlier_kernel", "certain")


def test_a_refused_gemm_is_not_blamed_for_a_later_kill(stack):
    code = "Gemm(m=-1)()\nimport os\nos.kill(os.getpid(), 9)"
    [bundle] = [x for x in Script(stack, code).record().bundles if "died" in x.name]
    verdict = stack.json("inspect", bundle)["verdict"]
    assert verdict["cause"] == "undetermined"
    assert [x["cause"] for x in verdict["other_problems"]] == ["invalid_arguments"]


def test_culprit_is_exact_where_the_first_gemm_meets_the_fault(stack):
    script = Script(stack, "gemm = Gemm(k=8)\nlaunch('gather', 700)  # bad\ngemm()")
    manifest = script.manifest("--culprit")
    assert manifest["launches"]["exact"]
    assert suspects(manifest) == [("gather", script.line("bad"))]
