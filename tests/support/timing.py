"""Limits and events with which the speed of the machine cannot change a test's result."""

# For `bisect` and `minimize`, which stop by themselves long before it on the simulated stack.
AMPLE_BUDGET = ("--budget", "3600")


def hang_file(stack):
    """Given to the simulated stack as SIM_HANG_FILE, it appears when a call starts to hang."""
    return stack.folder / "hanging"


def quick_hangs(stack):
    """The environment in which the clock runs a thousand times as fast while a call hangs.

    gemmrepro's usual time-outs then end a hang at once, and leave other calls their full time.
    """
    clock = stack.build / "sim/libsimclock.so"
    assert clock.exists(), "the simulated stack is not built in full"
    return {"SIM_HANG_FILE": hang_file(stack), "LD_PRELOAD": clock}
