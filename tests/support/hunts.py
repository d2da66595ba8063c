"""Hunts that end after a number of calls, so that the speed of the machine changes nothing."""


def hunt_arguments(calls=512, largest=128, out="found", budget=0, seed=1):
    sizes = ["--calls", calls, "--max-size", largest]
    return ["hunt", *sizes, "--out", out, "--budget", budget, "--seed", seed]


def hunt(stack, bugs, *more, env=None, **options):
    return stack.json(*hunt_arguments(**options), *more, env={"SIM_BUGS": bugs, **(env or {})})


def kinds(report):
    return sorted((x["result"], *x["needs"]) for x in report["kinds"])
