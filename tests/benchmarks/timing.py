"""Time our code and a peer side by side, and print one row of a Markdown table."""

import time

from threadpoolctl import threadpool_limits

HEADER = "| Job | Peer | Peer's time | Ours | Ratio | Target |\n|---|---|---|---|---|---|"


def best_time(job, budget=1.5):
    """The better of one BLAS thread and the default number, since threads can hurt either side."""
    with threadpool_limits(1):
        alone = _fastest(job, budget / 2)
    return alone if alone > 5 else min(alone, _fastest(job, budget / 2))


def _fastest(job, budget):
    """The fastest of as many runs as fit in `budget` seconds, and of two at least."""
    times = []
    while len(times) < 2 or sum(times) < budget:
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
        if times[0] > 5:  # long enough for start-up costs not to matter
            break
    return min(times)


def compare(job, ours, peer_name, peer, target):
    theirs, mine = best_time(peer), best_time(ours)
    ratio = theirs / mine
    verdict = f"{target}" + ("" if ratio >= target else " (missed)")
    times = " | ".join(f"{t:.3g} s" if t >= 1 else f"{t * 1e3:.3g} ms" for t in (theirs, mine))
    print(f"| {job} | {peer_name} | {times} | {ratio:.1f} | {verdict} |", flush=True)
