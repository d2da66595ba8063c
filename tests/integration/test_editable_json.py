"""`export --to json`, edited or not, and read again."""

import base64
import json

import pytest

from tests.conftest import ROOT
from tests.support.cases import NO_GPU, SGEMM
from tests.support.exchange import TAIL_FLAGS, as_json, by_hand, edited, exported, recorded, save

pytestmark = pytest.mark.simulated
BISECTED = ROOT / "corpus/bugs/dropped_tail_bisected.gemmrepro"
SAVINGS = {
    "plain": str.encode,
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.encode("utf-16"),
    "post": lambda text: f"My call:\n\n```json\n{text}```\nThanks!\n".encode(),
    "sorted": lambda text: json.dumps(json.loads(text), sort_keys=True).encode(),
}


@pytest.mark.parametrize("how", SAVINGS)
def test_saving_it_changes_nothing(stack, how):
    saved = save(stack, SAVINGS[how](exported(stack, BISECTED, "json")))
    assert as_json(stack, saved) == as_json(stack, BISECTED)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda _, call: call["a"].update(type="f17"), "events[0].call.a.type"),
        (lambda _, call: call.update(alpha="10"), "alpha: it must be the 4 bytes"),
        (lambda _, call: call.update(scale_type="f64"), "alpha: it must be the 8 bytes"),
    ],
)
def test_a_mistake_is_named(stack, change, complaint):
    process = stack.gemmrepro("import", edited(stack, by_hand(stack, *TAIL_FLAGS), change))
    assert (process.returncode, complaint in process.stderr) == (2, True)


def test_another_call_inherits_no_verdict(stack):
    report = stack.json("inspect", edited(stack, BISECTED, lambda _, call: call.update(k=11520)))
    assert (report["call"]["k"], report["verdict"]["cause"]) == (11520, "undetermined")
    assert (report["manifest"]["source"], "findings" in report["manifest"]) == (
        "made_by_hand",
        False,
    )
    noted = edited(stack, BISECTED, lambda manifest, _: manifest["notes"].append("layer 3"))
    assert stack.json("inspect", noted)["verdict"]["cause"] == "library_bug"


def test_mended_arguments_are_not_said_to_have_failed(stack):
    bundle = recorded(stack, {**SGEMM, "lda": 3})
    report = stack.json("replay", edited(stack, bundle, lambda _, call: call["a"].update(ld=20)))
    assert report["manifest"]["trigger"] == "none"
    assert "status" not in report["manifest"]["events"][0]["observed"]


def zero_a(manifest, _):
    manifest["operand_data"][0] = base64.b64encode(bytes(manifest["operands"][0]["bytes"])).decode()


@pytest.mark.parametrize("change", [zero_a, lambda _, call: call.update(alpha="00000040")])
def test_an_old_output_proves_nothing_of_a_new_product(stack, change):
    changed = edited(stack, recorded(stack, SGEMM, "--operands"), change)
    report = stack.json("replay", changed, env=NO_GPU)
    assert report["exit_code"] == 125
    assert [x["role"] for x in report["manifest"]["operands"]] == ["a", "b"]


def test_dropping_the_operands_keeps_the_rest(stack):
    def strip(manifest, _):
        manifest.update(operands=[], operand_data=[])

    stripped = edited(stack, recorded(stack, SGEMM, "--operands"), strip)
    assert as_json(stack, stripped)["source"] == "recorded"


def test_a_checksum_is_hex(stack):
    checksum = stack.json("replay", recorded(stack, SGEMM))["outcome"]["checksum"]
    assert len(bytes.fromhex(checksum)) == 8
