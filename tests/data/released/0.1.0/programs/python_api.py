"""Uses every public name of the gemmrepro module, and prints what they answer as JSON."""

import contextlib
import ctypes
import json
import sys

import gemmrepro


def error_of(function):
    try:
        function()
    except (ValueError, gemmrepro.CaptureError) as error:
        return type(error).__name__
    return ""


def capture_and_report():
    gemmrepro.enable(out="out", sync=True, max_bundles=5)
    ctypes.CDLL("out/framework.so").refused_call()
    with contextlib.redirect_stdout(sys.stderr):
        [report] = gemmrepro.report()
        [again] = gemmrepro.report(out="out")
    return {
        "unknown_option": error_of(lambda: gemmrepro.enable(no_such_option=1)),
        "is_report": isinstance(report, gemmrepro.Report),
        "bundle_exists": report.bundle.is_file(),
        "same_bundle": again.bundle == report.bundle,
        "cause": report.cause,
        "has_verdict": bool(report.verdict),
        "post_holds_bundle": "gemmrepro{" in report.post,
    }


def enable_too_late():
    ctypes.CDLL("libcublas.so.13")
    return {"too_late": error_of(gemmrepro.enable)}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]]()))
