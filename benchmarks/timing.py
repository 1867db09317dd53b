"""What the benchmarks share: one way to time, and one way to print."""

import gc
import time


def best_time(call, budget=1.5, most=2000):
    """The least of up to `most` timings, repeating while `budget` seconds last. Compile beforehand."""
    gc.collect()
    best, deadline = float("inf"), time.perf_counter() + budget
    for _ in range(most):
        start = time.perf_counter()
        call()
        best = min(best, time.perf_counter() - start)
        if time.perf_counter() > deadline:
            break
    return best


def seconds(duration):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if duration >= size:
            return f"{duration / size:.3g} {unit}"
    return f"{duration * 1e6:.3g} µs"


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells):
    """One line of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def verdict(ratio, target):
    return "" if target is None else f"{target}x" + ("" if ratio >= target else " (missed)")


def race(name, ours, theirs, target=None, budget=1.5):
    """Time two calls (ours after a warm-up), print a row with their ratio, and return it."""
    ours()
    our_time, their_time = best_time(ours, budget), best_time(theirs, budget)
    ratio = their_time / our_time
    row(name, seconds(our_time), seconds(their_time), f"{ratio:.1f}x", verdict(ratio, target))
    return ratio
