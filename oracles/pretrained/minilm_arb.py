"""Checks a run folder of `minilm` against an evaluation of its forward pass in Arb.

At every element of the hidden states, and for the loss, Arb must show that |computed - exact| is
within the saved bound. Each tensor's largest bound must be within 1% of its largest error.
"""

import argparse
import math
import time
from pathlib import Path

import numpy as np
from flint import arb, arb_mat, ctx
from run_folder import Array, RunFolder, require

LAYERS, HEADS = 6, 12

Row = list[arb]
Rows = list[Row]


def balls(array: Array) -> Rows:
    return [[arb(x) for x in row] for row in np.atleast_2d(array).tolist()]


def total(terms: Row) -> arb:
    return sum(terms, arb(0))


def add(a: Rows, b: Rows) -> Rows:
    return [[x + y for x, y in zip(p, q, strict=True)] for p, q in zip(a, b, strict=True)]


def transposed(rows: Rows) -> Rows:
    return [list(column) for column in zip(*rows, strict=True)]


def softmax(row: Row) -> Row:
    powers = [x.exp() for x in row]
    whole = total(powers)
    return [power / whole for power in powers]


def gelu(rows: Rows) -> Rows:
    root = arb(2).sqrt()
    return [[x * (1 + (x / root).erf()) / 2 for x in row] for row in rows]


def cosine_distance(a: Rows, b: Rows) -> arb:
    p, q = ([total(column) / len(column) for column in transposed(rows)] for rows in (a, b))
    dot = total([x * y for x, y in zip(p, q, strict=True)])
    return 1 - dot / (total([x * x for x in p]) * total([y * y for y in q])).sqrt()


class MiniLm:
    """Encodes several texts at once, so that each weight is converted only once."""

    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self.product_seconds = 0.0

    def product(self, a: arb_mat, b: arb_mat) -> Rows:
        start = time.process_time()
        result = a * b
        self.product_seconds += time.process_time() - start
        rows: Rows = result.tolist()
        return rows

    def linear(self, name: str, x: Rows) -> Rows:
        weight = arb_mat(self.run[f"param/{name}.weight"].T.tolist())
        return add(self.product(arb_mat(x), weight), balls(self.run[f"param/{name}.bias"]) * len(x))

    def norm(self, name: str, x: Rows) -> Rows:
        [weight], [bias] = (balls(self.run[f"param/{name}.{part}"]) for part in ["weight", "bias"])
        result = []
        for row in x:
            mean = total(row) / len(row)
            centred = [value - mean for value in row]
            deviation = (total([c * c for c in centred]) / len(row) + arb("1e-12")).sqrt()
            terms = zip(centred, weight, bias, strict=True)
            result.append([c / deviation * w + b for c, w, b in terms])
        return result

    def attend(self, queries: Rows, keys: Rows, values: Rows) -> Rows:
        size = len(queries[0]) // HEADS
        root = arb(size).sqrt()
        result: Rows = [[] for _ in queries]
        for start in range(0, HEADS * size, size):
            q, k, v = (
                arb_mat([row[start : start + size] for row in rows])
                for rows in (queries, keys, values)
            )
            shares = [softmax([x / root for x in row]) for row in self.product(q, k.transpose())]
            for row, part in zip(result, self.product(arb_mat(shares), v), strict=True):
                row.extend(part)
        return result

    def layer(self, name: str, x: Rows, texts: list[slice]) -> Rows:
        q, k, v = (self.linear(f"{name}.attention.self.{p}", x) for p in ["query", "key", "value"])
        attended = [row for text in texts for row in self.attend(q[text], k[text], v[text])]
        x = add(x, self.linear(f"{name}.attention.output.dense", attended))
        x = self.norm(f"{name}.attention.output.LayerNorm", x)
        hidden = gelu(self.linear(f"{name}.intermediate.dense", x))
        x = add(x, self.linear(f"{name}.output.dense", hidden))
        return self.norm(f"{name}.output.LayerNorm", x)

    def embed(self, ids: list[int]) -> Rows:
        indices = {"word": ids, "position": list(range(len(ids))), "token_type": [0] * len(ids)}
        words, positions, types = (
            balls(self.run[f"param/embeddings.{kind}_embeddings.weight"][rows])
            for kind, rows in indices.items()
        )
        return self.norm("embeddings.LayerNorm", add(add(words, positions), types))

    def encode(self, texts: list[list[int]]) -> list[Rows]:
        x: Rows = []
        spans = []
        for ids in texts:
            spans.append(slice(len(x), len(x) + len(ids)))
            x += self.embed(ids)
        for index in range(LAYERS):
            x = self.layer(f"encoder.layer.{index}", x, spans)
        return [x[span] for span in spans]


def check(run: RunFolder, key: str, exact: Rows) -> None:
    computed, bounds = (run[name].ravel().tolist() for name in (key, f"{key}.bound"))
    flat = [x for row in exact for x in row]
    errors = [abs(x - value) for x, value in zip(flat, computed, strict=True)]
    for index, (error, bound) in enumerate(zip(errors, bounds, strict=True)):
        require(math.isfinite(bound), f"{key}[{index}] has no bound")
        require(not error > bound, f"{key}[{index}] is off by {error}, over its bound {bound}")
        require(error <= bound, f"Arb cannot decide {key}[{index}]: raise --bits")
    largest = max(float(error.lower()) for error in errors)
    print(f"{key}: {len(errors)} elements, error {largest:.7e}, bound {max(bounds):.7e}")
    require(max(bounds) <= 1.01 * largest, f"the bound of {key} is not within 1% of its error")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bits", type=int, default=256, help="192 is too few to decide")
    options = parser.parse_args()
    ctx.prec, ctx.threads = options.bits, 1
    run = RunFolder(options.folder)
    texts, model = run.texts(), MiniLm(run)
    require(bool(texts), "this is not a run folder of minilm")
    states = model.encode(list(texts.values()))
    print(f"Arb at {options.bits} bits spent {model.product_seconds:.2f} s in matrix products")
    for key, exact in zip(texts, states, strict=True):
        check(run, key, exact)
    if len(states) == 2:
        check(run, "output/loss", [[cosine_distance(*states)]])


if __name__ == "__main__":
    main()
