#!/usr/bin/env python3
"""Write fashion.bin.gz from the files of Debian's dataset-fashion-mnist."""

import gzip
from pathlib import Path

SOURCE = Path("/usr/share/datasets/fashion-mnist")
PIXELS = 28 * 28


def records(part: str, count: int) -> bytes:
    images = gzip.decompress((SOURCE / f"{part}-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((SOURCE / f"{part}-labels-idx1-ubyte.gz").read_bytes())[8:]
    return b"".join(labels[i : i + 1] + images[i * PIXELS : (i + 1) * PIXELS] for i in range(count))


if __name__ == "__main__":
    sample = records("train", 1600) + records("t10k", 400)
    Path(__file__).with_name("fashion.bin.gz").write_bytes(gzip.compress(sample, mtime=0))
