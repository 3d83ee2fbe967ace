"""The first set: single kernels, blocks, a deep decoder and a deep residual network."""

from . import (
    activations,
    attention,
    convolutions,
    decoder,
    embedding,
    norms,
    pools,
    products,
    resnet,
    scans,
    softmaxes,
)

SUBJECTS = [
    *products.SUBJECTS,
    *softmaxes.SUBJECTS,
    *norms.SUBJECTS,
    *activations.SUBJECTS,
    *attention.SUBJECTS,
    *convolutions.SUBJECTS,
    *pools.SUBJECTS,
    *scans.SUBJECTS,
    *embedding.SUBJECTS,
    *decoder.SUBJECTS,
    *resnet.SUBJECTS,
]
