"""tools/demo, which is the first thing that the README has a reader run."""

import shutil

import pytest

from tests.conftest import ROOT

pytestmark = [pytest.mark.simulated, pytest.mark.long]
DEMO = ROOT / "tools/demo"


@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="the demo would use the GPU")
def test_the_demo_ends_in_a_post_that_reports_the_bug(stack):
    process = stack.run(DEMO, "--no-build", env={"GEMMREPRO_BUILD": stack.build})
    assert process.returncode == 0, process.stderr
    (stack.folder / "post.txt").write_text(process.stdout.rpartition("$ gemmrepro share ")[2])
    report = stack.json("inspect", "post.txt")
    assert report["verdict"]["cause"] == "library_bug"
    assert report["manifest"]["findings"]["baseline"]["result"] == "wrong_result"
