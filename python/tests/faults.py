"""Ways to break one module."""

import copy

import torch


class ScaledGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor):
        ctx.factor = factor
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return gradient * ctx.factor, None


def with_fault(model, path, backward, factor=1.05):
    """A copy of `model` in which the module at `path` scales its output, or only its gradients."""

    def scale(_module, _args, output):
        first = output[0] if isinstance(output, tuple) else output
        first = ScaledGradient.apply(first, factor) if backward else first * factor
        return (first, *output[1:]) if isinstance(output, tuple) else first

    broken = copy.deepcopy(model)
    broken.get_submodule(path).register_forward_hook(scale)
    return broken
