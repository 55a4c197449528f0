"""Times capmap and a peer in turns, so that a machine's slow spells fall on both."""

import os
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import torch
from torch.nn.functional import cosine_similarity

from capmap.engine.hardware import choose_hardware
from capmap.engine.runner import Runner

# Settled here, so that capmap cannot take another precision than its peer.
HARDWARE = choose_hardware(precision=os.environ.get("PRECISION") or choose_hardware().precision)
GPU = HARDWARE.device.type == "cuda"
LEAST_AGREEMENT = 0.9999 if HARDWARE.precision == "fp32" else 0.97
Result = dict[str, Any]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    if GPU:
        torch.cuda.synchronize()
    return time.perf_counter() - start, result


def race(
    job: str,
    amount: int,
    unit: str,
    runner: Runner,
    ours: Callable[[], Any],
    peers: dict[str, Callable[[], Any]],
    least: float = LEAST_AGREEMENT,
    rounds: int = 3,
    judge: Callable[[], Any] | None = None,
) -> Result:
    """Every run returns a matrix. The agreement is the median cosine between the rows of ours and those of the
    `judge`, which is not timed, or else of the fastest peer."""
    first = timed(ours)[0] if GPU else None  # only a GPU compiles
    runner.tokens = runner.row_tokens = 0
    seconds, mine = timed(ours)
    runs = {}
    for setting, peer in peers.items():
        try:
            runs[setting] = timed(peer)
        except torch.OutOfMemoryError:
            print(f"{job}: {setting} runs out of memory")
    best = min(runs, key=lambda setting: runs[setting][0])
    expected = judge() if judge else runs[best][1]
    agreement = cosine_similarity(*(torch.as_tensor(m).double().cpu() for m in (mine, expected))).median().item()
    if not agreement >= least:
        raise SystemExit(f"{job}: capmap and {best} disagree, with a cosine of {agreement:.5f}")
    times = [(seconds, runs[best][0])] + [(timed(ours)[0], timed(peers[best])[0]) for _ in range(rounds - 1)]
    own, other = map(median, zip(*times, strict=True))
    ratios = [theirs / mine for mine, theirs in times]
    return {
        **{"job": job, "ours": amount / own, "peer": amount / other, "ratio": other / own},
        **{"least_ratio": min(ratios), "most_ratio": max(ratios), "rounds": rounds, "unit": f"{unit}/s"},
        **{"amount": amount, "peer_setting": best, "agreement": agreement, "warm_up_seconds": first and first - own},
        **{key: value for key, value in runner.describe().items() if key != "tokens"},
    }
