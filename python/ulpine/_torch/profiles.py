"""How the candidate may round, from its types, its device and PyTorch's flags."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from .._arrays import NARROW, SIGNIFICANT_BITS, Array
from .._jobs import Job


@dataclass(frozen=True)
class Backend:
    devices: Collection[str]
    hidden_types: Mapping[str, str] = field(default_factory=dict)
    """What a module or a weight of the candidate computes in, although the reference does not."""

    def within(self, is_part: Callable[[str], bool]) -> "Backend":
        return replace(
            self,
            hidden_types={name: own for name, own in self.hidden_types.items() if is_part(name)},
        )

    def settle(self, job: Job, rounded_to: Collection[str]) -> Job:
        """Gives `job` its profile, unless it has the user's. Its reference is `rounded_to` some types."""
        if "float64" not in rounded_to and "float64" not in job.graph.types.values():
            job.results = {key: _at_most_f32(own) for key, own in job.results.items()}
        types = {
            *rounded_to,
            *self.hidden_types.values(),
            *(own.dtype for own in job.results.values()),
        }
        narrowest = min(
            types & SIGNIFICANT_BITS.keys(), key=SIGNIFICANT_BITS.__getitem__, default="float32"
        )
        profile = job.choices.profile or self.profile(narrowest, bool(job.seeds))
        has_narrow_weights = any(own.dtype in NARROW for own in job.graph.weights.values())
        job.choices = replace(job.choices, profile=profile, has_narrow_weights=has_narrow_weights)
        return job

    def profile(self, dtype: str, backward: bool) -> str:
        is_on_gpu = "cuda" in self.devices
        if dtype == "float64":
            return "f64"
        if dtype in NARROW:
            name = "bf16" if dtype == "bfloat16" else "f16"
            flag = f"allow_{'bf16' if name == 'bf16' else 'fp16'}_reduced_precision_reduction"
            # A backward pass has other sums that stay in 16 bits, whatever the flag says.
            has_wide_sums = (
                is_on_gpu and not backward and not getattr(torch.backends.cuda.matmul, flag)
            )
            return f"{name}-f32-sums" if has_wide_sums else name
        if is_on_gpu:
            return "tf32" if torch.backends.cuda.matmul.fp32_precision == "tf32" else "cuda"
        # On a CPU these flags count only where it has the instructions.
        one_dnn: Any = torch.backends.mkldnn
        flags = {one_dnn.matmul.fp32_precision, one_dnn.conv.fp32_precision}
        if "bf16" in flags and torch.ops.mkldnn._is_mkldnn_bf16_supported():
            return "bf16"
        return "tf32" if "tf32" in flags and torch.cpu._is_amx_fp16_supported() else "any-order"


def _at_most_f32(array: Array) -> Array:
    return Array("float32", array.data.astype("float32")) if array.dtype == "float64" else array
