"""Time a product of 192-bit balls and exact f32 weights against Arb's, on one thread."""

import argparse
import json
import subprocess
import time
from pathlib import Path

import numpy as np
from flint import arb, arb_mat, ctx, fmpq

ROUNDS = 5
BITS = 192
WIDEST_RADIUS_RATIO = 16


def ball_matmul_vs_arb(binaries: Path) -> float:
    """Return our least time over Arb's, after checking that our balls are about as narrow."""
    rng = np.random.default_rng(0)
    normals = rng.standard_normal((64, 784)).astype("<f8")
    weights = rng.standard_normal((784, 256)).astype("<f4")
    ctx.prec, ctx.threads = BITS, 1
    left = arb_mat([[arb(x) / 3 for x in row] for row in normals.tolist()])
    right = arb_mat(weights.tolist())

    ours, theirs = [], []
    for _ in range(ROUNDS):
        operands = normals.tobytes() + weights.tobytes()
        answer = json.loads(
            subprocess.check_output([binaries / "balls", "product"], input=operands)
        )
        ours.append(answer["seconds"])
        start = time.thread_time()
        product = left * right
        theirs.append(time.thread_time() - start)

    mid, rad = (arb(fmpq(part)) for part in answer["first"])
    if not product[0, 0].overlaps(arb(mid, rad)):
        raise RuntimeError("the two products differ")
    radius_ratio = answer["radius"] / max(float(x.rad()) for x in product.entries())
    print(
        f"balls: ours {1e3 * min(ours):.2f} ms, Arb {1e3 * min(theirs):.2f} ms;",
        f"our largest radius is {radius_ratio:.2f} times Arb's",
    )
    if radius_ratio > WIDEST_RADIUS_RATIO:
        raise RuntimeError(f"our radii are over {WIDEST_RADIUS_RATIO} times Arb's")
    return float(min(ours) / min(theirs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path)
    ratio = ball_matmul_vs_arb(parser.parse_args().binaries)
    print(json.dumps({"ball_matmul_vs_arb": round(ratio, 3)}))


if __name__ == "__main__":
    main()
