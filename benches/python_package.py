"""Times the Python package against PyTorch's pass in f64, in the same process.

Set OMP_NUM_THREADS and RAYON_NUM_THREADS to the same number. The times are those of the clock.
"""

import argparse
import copy
import statistics
import time
from collections.abc import Callable

import torch
import ulpine
from measuring import with_extra_bytes
from torch.nn.functional import scaled_dot_product_attention


def seconds(work: Callable[[], object], rounds: int = 1) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(rounds))


def show(name: str, ours: float, theirs: float, more: str = "") -> None:
    print(
        f"{name:42}{1e3 * ours:10.1f}{1e3 * theirs:11.2f}{ours / theirs:8.1f}  {more}", flush=True
    )


def written_out(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return (q @ k.mT / 8).softmax(-1) @ v


def attention() -> None:
    narrow = [torch.randn(1, 2, 256, 64, dtype=torch.bfloat16) for _ in range(3)]
    wide = [own.double().requires_grad_() for own in narrow]
    for reference in (scaled_dot_product_attention, written_out):
        for backward in (True, False):

            def ours(
                reference: Callable[..., torch.Tensor] = reference, backward: bool = backward
            ) -> None:
                ulpine.assert_rounding(
                    scaled_dot_product_attention, reference, *narrow, backward=backward
                )

            def theirs(
                reference: Callable[..., torch.Tensor] = reference, backward: bool = backward
            ) -> None:
                with torch.set_grad_enabled(backward):
                    output = reference(*wide)
                if backward:
                    torch.autograd.grad(output, wide, output.detach())

            first = seconds(ours)
            rounds = [(seconds(ours), seconds(theirs, 9)) for _ in range(9)]
            name = "written out" if reference is written_out else "built in"
            ours_took, theirs_took = (statistics.median(own) for own in zip(*rounds, strict=True))
            passes = "both passes" if backward else "forward"
            show(
                f"attention, {name}, {passes}",
                ours_took,
                theirs_took,
                f"first call: {1e3 * first:.0f} ms",
            )


def language_model(name: str) -> None:
    from transformers import AutoModelForCausalLM

    reference = AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16)
    candidate, tokens = copy.deepcopy(reference), torch.randint(1000, (1, 32))
    with torch.no_grad():
        reference(tokens)  # Its weights are mapped from the file, and must all be resident.
    ours, extra = with_extra_bytes(
        lambda: seconds(lambda: ulpine.assert_rounding(candidate, reference, tokens))
    )
    wide = candidate.double()
    with torch.no_grad():
        theirs = seconds(lambda: wide(tokens), 5)
    show(
        f"{name.partition('/')[2]}, by module",
        ours,
        theirs,
        f"{extra / 2**30:.2f} GiB beyond the models",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--only", choices=["attention", "model"])
    arguments = parser.parse_args()
    torch.manual_seed(0)
    print(f"{'':42}{'Ulpine, ms':>10}{'f64, ms':>11}{'ratio':>8}")
    if arguments.only != "model":
        attention()
    if arguments.only != "attention":
        language_model(arguments.model)


if __name__ == "__main__":
    main()
