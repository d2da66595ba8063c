import ast

import numpy as np
import pytest

from tests.support.cases import INT8_REFUSED, SGEMM, TAIL
from tests.support.exchange import (
    FAMILIES,
    OTHER_OPERANDS,
    compiled,
    exported,
    hostile_bundle,
    recorded,
)
from tests.support.recordings import subject


def essence(call):
    """Without what an export is free to change."""
    return {key: value for key, value in call.items() if key not in ("alpha", "buffers")}


@pytest.mark.simulated
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.long
def test_cuda_makes_the_same_call_and_checks_it(stack, family):
    bundle = recorded(stack, FAMILIES[family])
    program = compiled(stack, bundle)
    again = stack.record_command([program], "--all")
    assert (again.process.returncode, again.process.stdout) == (0, "PASS\n")
    first, second = (stack.json("inspect", x)["call"] for x in (bundle, again.bundles[-1]))
    assert essence(second) == essence(first)
    for bug in ("drop_k", "wrong_element", "unwritten", "fault", "status:13", "write_past"):
        assert stack.run(program, env={"SIM_BUGS": bug}).returncode == 1, bug
    assert ast.parse(exported(stack, bundle, "torch")).body


@pytest.mark.parametrize("operand", OTHER_OPERANDS)
@pytest.mark.long
def test_cuda_checks_the_other_operands(stack, operand):
    call, bug = OTHER_OPERANDS[operand]
    bundle = recorded(stack, call)
    program = compiled(stack, bundle)
    # On Hopper, cuBLAS 13.1.0 refuses these vectors of scalars, and the program must say so too.
    status = subject(stack.json("inspect", bundle)["manifest"])["observed"]["status"]
    is_refused = stack.real and "pointer_mode" in call and status == "NOT_SUPPORTED"
    refusal = "FAIL: the call returned cuBLAS status 15\n"
    assert stack.run(program).stdout == (refusal if is_refused else "PASS\n"), status
    assert stack.real or "should be" in stack.run(program, env={"SIM_BUGS": bug}).stdout


@pytest.mark.simulated
@pytest.mark.long
def test_cuda_shows_the_dropped_tail_and_a_refusal(stack):
    program = compiled(stack, recorded(stack, TAIL))
    assert stack.run(program).returncode == 0
    assert "wrong elements" in stack.run(program, env={"SIM_BUGS": "dropped_tail"}).stdout
    refused = stack.run(compiled(stack, recorded(stack, INT8_REFUSED)))
    assert (refused.returncode, "status 15" in refused.stdout) == (1, True)


@pytest.mark.simulated
@pytest.mark.long
def test_cuda_notices_a_write_into_the_padding(stack):
    program = compiled(stack, recorded(stack, FAMILIES["plain"]))
    assert "outside its output" in stack.run(program, env={"SIM_BUGS": "write_padding"}).stdout


@pytest.mark.simulated
def test_a_strangers_text_stays_in_comments(stack):
    bundle = hostile_bundle(stack)
    assert stack.run(compiled(stack, bundle)).stdout == "PASS\n"
    for form, mark in (("cuda", "// "), ("torch", "# ")):
        source = exported(stack, bundle, form)
        lines = [line for line in source.splitlines() if "alert" in line or "#error" in line]
        assert len(lines) == 3
        assert all(line.startswith(mark) and line.endswith('"') for line in lines)
        assert source.isascii()
        assert "\x1b" not in source


def test_torch_says_what_it_cannot_express(stack):
    script = exported(stack, recorded(stack, FAMILIES["grouped"]), "torch")
    assert "PyTorch cannot express groups" in script


@pytest.mark.parametrize("family", ["ex", "complex", "strided", "int8"])
def test_npy_holds_the_product(stack, family):
    bundle = recorded(stack, FAMILIES[family], "--operands")
    assert stack.gemmrepro("export", bundle, "--to", "npy", "-o", "arrays").returncode == 0
    a, b, d = (np.load(stack.folder / f"arrays/{x}.npy").astype(complex) for x in "abd")
    assert np.abs(d).max() > 0
    np.testing.assert_allclose(a @ b, d, rtol=1e-2, atol=1e-2)


def test_npy_says_that_its_folder_holds_other_arrays(stack):
    def complaint(call):
        bundle = recorded(stack, call, "--operands")
        return stack.gemmrepro("export", bundle, "--to", "npy", "-o", "arrays").stderr

    assert complaint(FAMILIES["plain"]) == ""
    assert "not this bundle's" in complaint(SGEMM)


def test_npy_needs_operands(stack):
    process = stack.gemmrepro("export", recorded(stack, SGEMM), "--to", "npy", "-o", "arrays")
    assert process.returncode == 2
    assert "--operands" in process.stderr
