"""A third set, written without sight of the judge or of the other sets. It is model-labelled."""

from . import attention, convnext, decoder, filters, losses, norms, pointwise, products, recurrences

SUBJECTS = [
    subject
    for module in (
        pointwise,
        norms,
        losses,
        products,
        filters,
        attention,
        recurrences,
        decoder,
        convnext,
    )
    for subject in module.SUBJECTS
]
