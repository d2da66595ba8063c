"""`diff` on traces that the test writes itself: planted differences, ranks, and damage."""

import os
import random
import struct

import pytest

from tests.support import traces
from tests.support.traces import Gemm, differing_numbers, folder_with, leading_process, trace_of

pytestmark = pytest.mark.simulated

PAIRS = int(os.environ.get("GEMMREPRO_TRACE_PAIRS", "240"))
PLANTED = ("none", "inputs", "algorithm", "same_kernel")


def steps_of_threads(rng):
    """For each thread, the calls of a model over some steps. Some programs have no lines."""
    has_lines = rng.random() < 0.8
    threads = []
    for thread in range(1, rng.choice([1, 1, 2, 4]) + 1):
        layers = [(has_lines * rng.randint(10, 16), rng.choice([64, 128])) for _ in range(6)]
        calls = [(line, m, rng.getrandbits(32), rng.getrandbits(32)) for line, m in layers * 20]
        threads.append([Gemm(line, m, 32, x, y, thread=thread) for line, m, x, y in calls])
    return threads


def with_difference(rng, calls, at, planted):
    """Whatever follows the difference in its thread has other inputs."""
    changes = {"inputs": {"inputs": 1}, "algorithm": {"kernel": "other"}, "same_kernel": {}}
    later = [x._replace(inputs=x.inputs ^ 1, output=x.output ^ 1) for x in calls[at + 1 :]]
    return [*calls[:at], calls[at]._replace(output=rng.getrandbits(32), **changes[planted]), *later]


def with_extras(rng, calls, own_line, before):
    """From a line of their own anywhere, and from the model's lines well before `before`."""
    calls = list(calls)
    if own_line == 98 and before > 50:
        at = rng.randrange(before - 40)
        calls[at:at] = [x._replace(inputs=rng.getrandbits(32)) for x in calls[: rng.randint(1, 9)]]
    for _ in range(rng.randint(0, 3)):
        at, thread = rng.randrange(len(calls)), calls[0].thread
        line = own_line if calls[0].line else 0
        block = [Gemm(line, own_line, 8, rng.getrandbits(32), 0, thread=thread) for _ in range(5)]
        calls[at:at] = block[: rng.randint(1, 5)]
    return calls


def with_swaps(rng, calls, before):
    """Neighbouring calls may come in either order."""
    calls = list(calls)
    for at in rng.sample(range(max(before - 2, 0)), min(5, max(before - 2, 0))):
        calls[at], calls[at + 1] = calls[at + 1], calls[at]
    return calls


def interleaved(rng, threads):
    """Each run numbers its threads in its own way, and some threads run far ahead of others."""
    numbers = rng.sample(range(1, len(threads) + 1), len(threads))
    waiting = [[x._replace(thread=n) for x in calls] for n, calls in zip(numbers, threads)]
    merged = []
    while waiting := [calls for calls in waiting if calls]:
        calls, burst = rng.choice(waiting), rng.choice([1, 1, 3, 80])
        merged += calls[:burst]
        del calls[:burst]
    return merged


def number_of(calls, wanted):
    [number] = [i for i, x in enumerate(calls, 1) if x[:5] == wanted[:5]]
    return number


@pytest.mark.parametrize("first_seed", range(0, PAIRS, 60))
@pytest.mark.long
def test_a_planted_difference_is_located_among_inserted_and_reordered_calls(stack, first_seed):
    for seed in range(first_seed, first_seed + 60):
        rng, planted = random.Random(seed), PLANTED[seed % len(PLANTED)]
        first = steps_of_threads(rng)
        second, at = list(first), rng.randrange(len(first[0]))
        if planted != "none":
            second[0] = with_difference(rng, first[0], at, planted)
        wanted = (first[0][at], second[0][at])
        runs = [
            interleaved(rng, [with_extras(rng, with_swaps(rng, x, at), line, at) for x in threads])
            for threads, line in ((first, 98), (second, 99))
        ]
        report = stack.json("diff", *(folder_with(stack, trace_of(x)) for x in runs))
        found = report["traces"]["divergence"]
        if planted == "none":
            shared = sum(map(len, first))
            # With no lines, two extra calls may be taken for one call at two sizes.
            process = leading_process(report)
            extras = [x["extra"] + process["not_compared"] for x in process["sides"]]
            assert extras == [len(x) - shared for x in runs], seed
            assert found == ("none_seen" if any(extras) or process["reordered"] else "none"), seed
        else:
            assert found == planted, seed
            assert differing_numbers(report) == list(map(number_of, runs, wanted)), seed


def chain(count, changed_from=None):
    """From that index on the outputs differ, and after it the inputs too."""
    start = count if changed_from is None else changed_from
    return [
        Gemm(10 + i % 3, 64, 32, 2 * i + (i > start), 2 * i + (i >= start)) for i in range(count)
    ]


def diff_of(stack, first, second):
    return stack.json("diff", folder_with(stack, *first), folder_with(stack, *second))


def test_the_rank_that_differs_first_leads(stack):
    first = [trace_of(chain(30), rank=rank) for rank in range(3)]
    second = [trace_of(chain(30, at), rank=rank) for rank, at in ((2, 7), (0, 20), (1, None))]
    found = diff_of(stack, first, second)["traces"]["processes"]
    assert [(x["sides"][0]["rank"], x["equal"]) for x in found] == [(2, 7), (0, 20), (1, 30)]


def test_a_rank_that_one_run_lacks_is_no_all_clear(stack):
    both = [trace_of(chain(5), rank=rank) for rank in range(2)]
    found = diff_of(stack, both, both[:1])["traces"]
    assert found["divergence"] == "none_seen"
    assert "no such process" in found["left_out"][0]


def test_processes_of_one_rank_are_told_apart_by_their_first_gemm(stack):
    one, other = chain(5), chain(9)[4:]
    first = [trace_of(one, began=1), trace_of(other, began=2)]
    second = [trace_of(other, began=1), trace_of(one, began=2)]
    assert diff_of(stack, first, second)["traces"]["divergence"] == "none"


def test_only_the_last_run_in_a_folder_counts(stack):
    reused = [trace_of(chain(5), run=2, began=9), trace_of(chain(5, 1), run=1, began=1)]
    found = diff_of(stack, reused, [trace_of(chain(5))])["traces"]
    assert (found["divergence"], "several runs" in found["notes"][0]) == ("none", True)


def test_a_rank_that_the_last_run_lacks_is_not_taken_from_the_run_before(stack):
    earlier = [trace_of(chain(5), rank=rank, run=rank + 1, began=100 + rank) for rank in range(2)]
    found = diff_of(stack, earlier, [*earlier, trace_of(chain(5), rank=0, run=9, began=900)])
    assert (found["traces"]["divergence"], len(found["traces"]["left_out"])) == ("none_seen", 1)


def test_the_same_calls_in_another_order_are_no_all_clear(stack):
    found = leading_process(diff_of(stack, [trace_of(chain(6))], [trace_of(chain(6)[::-1])]))
    assert (found["divergence"], found["equal"], found["reordered"] > 0) == ("none_seen", 6, True)


def test_streams_that_all_do_the_same_are_equal_whichever_ends_first(stack):
    layers = chain(3)[1:]
    made = [x._replace(sequence=number) for number, x in enumerate(layers * 2, start=1)]
    overtaken = [made[i] for i in (2, 0, 1, 3)]
    assert diff_of(stack, [trace_of(made)], [trace_of(overtaken)])["traces"]["divergence"] == "none"


def test_threads_that_all_do_the_same_are_equal_however_they_take_turns(stack):
    threads = [chain(4)[1:] * 20 for _ in range(4)]
    runs = [[trace_of(interleaved(random.Random(seed), threads))] for seed in range(6)]
    assert {diff_of(stack, runs[0], x)["traces"]["divergence"] for x in runs[1:]} == {"none"}


def test_an_edit_that_moves_every_line_changes_nothing(stack):
    calls = chain(20)
    edited = [x._replace(line=x.line + 30, inputs=x.inputs + (x.inputs >= 24)) for x in calls]
    report = diff_of(stack, [trace_of(calls)], [trace_of(edited)])
    assert (report["traces"]["divergence"], differing_numbers(report)) == ("inputs", [13, 13])


@pytest.mark.parametrize("field", ["inputs", "output"])
def test_one_odd_round_of_a_loop_over_the_same_data_is_found(stack, field):
    calls = chain(3) * 40
    odd = [x._replace(**{field: 99}) if i == 61 else x for i, x in enumerate(calls)]
    assert differing_numbers(diff_of(stack, [trace_of(calls)], [trace_of(odd)])) == [62, 62]


def test_a_damaged_or_cut_trace_is_read_up_to_there_or_refused(stack):
    rng, whole = random.Random(0), trace_of(chain(40))
    sound = folder_with(stack, whole)
    for at in [*range(0, 36, 5), *rng.sample(range(36, len(whole)), 30), len(whole) - 1]:
        flipped = whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :]
        for broken in (whole[:at], flipped, whole[:at] + whole[at + 36 :]):
            folder = folder_with(stack, broken)
            process = stack.gemmrepro("diff", folder, sound)
            if process.returncode != 0:
                assert at < 36 and "trace-0.gemmtrace: " in process.stderr
                continue
            found = leading_process(stack.json("diff", folder, sound))
            assert found["divergence"] in ("none_seen", "nothing_compared") or at in (16, 17)
            assert found["equal"] == found["sides"][0]["gemms"] >= (at - 300) // 34


def test_a_difference_before_the_damage_is_still_found(stack):
    cut = trace_of(chain(40, 5))[:-400]
    assert differing_numbers(diff_of(stack, [cut], [trace_of(chain(40))])) == [6, 6]


def test_a_gap_is_no_all_clear_and_an_unknown_entry_is_passed_over(stack):
    def with_entry(kind):
        writer = traces.TraceWriter()
        writer.add(kind, b"\x03")
        writer.add_gemm(chain(1)[0])
        writer.add(traces.END, b"")
        return diff_of(stack, [writer.bytes], [trace_of(chain(1))])["traces"]["divergence"]

    assert (with_entry(traces.GAP), with_entry(200)) == ("none_seen", "none")


def test_what_is_no_trace_is_refused_with_the_reason(stack):
    whole = trace_of(chain(2))
    sound = folder_with(stack, whole)
    newer = folder_with(stack, whole[:16] + struct.pack("<HH", 3, 2) + whole[20:])
    for other, reason in ((newer, "newer gemmrepro"), (folder_with(stack), "record --trace")):
        process = stack.gemmrepro("diff", sound, other)
        assert process.returncode != 0 and reason in process.stderr
    assert "it is a trace" in stack.gemmrepro("inspect", *sound.iterdir()).stderr


def test_a_strangers_text_stays_text(stack):
    calls = [chain(1)[0]._replace(kernel="\x1b[2Jx", output=output) for output in (1, 2)]
    process = stack.gemmrepro("diff", *(folder_with(stack, trace_of([x])) for x in calls))
    assert "\x1b" not in process.stdout and "[2Jx" in process.stdout
