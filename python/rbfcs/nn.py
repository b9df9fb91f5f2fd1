"""An RBF network as a torch module. Needs torch."""

import math
from typing import Any

import torch

from ._backend import copy_of, is_tensor
from ._inputs import as_numbers
from ._kernel import Kernel, check_kernel

__all__ = ["RBFNetwork"]


class RBFNetwork(torch.nn.Module):
    """``linear(exp(-(|x - centers| / widths) ** power))``, with power 2, or 1 for the Laplacian.

    ``centers``, each one's ``log_widths``, and ``linear`` are trained. Inputs are first
    standardised by the buffers ``mean`` and ``scale``, which start at 0 and 1.
    """

    mean: torch.Tensor
    scale: torch.Tensor

    def __init__(
        self, centers: Any, outputs: int = 1, *, gamma: float = 1.0, kernel: str = "gaussian"
    ) -> None:
        super().__init__()
        check_kernel("RBFNetwork", kernel, gamma)
        given = as_numbers("RBFNetwork: centers", centers)
        start = torch.asarray(copy_of(given), device=centers.device if is_tensor(centers) else None)
        if start.ndim != 2 or start.numel() == 0:
            raise ValueError(
                f"RBFNetwork: centers must be a matrix, got shape {tuple(start.shape)}"
            )
        start, chosen = start.to(torch.get_default_dtype()), Kernel(kernel, gamma)
        self.power = chosen.power
        self.centers = torch.nn.Parameter(start)
        self.log_widths = torch.nn.Parameter(start.new_full([len(start)], math.log(chosen.width)))
        self.linear = torch.nn.Linear(len(start), outputs, device=start.device)
        self.register_buffer("mean", torch.zeros_like(start[0]))
        self.register_buffer("scale", torch.ones_like(start[0]))

    @classmethod
    def from_estimator(cls, estimator: Any) -> "RBFNetwork":
        """In float64, since fitted weights cancel. It gives a regressor's predictions, or a
        classifier's logits, with a column for each output or class."""
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(estimator)
        kernel, gain = (
            Kernel(estimator.kernel, estimator.gamma_),
            getattr(estimator, "sharpness_", 1),
        )
        outputs = len(estimator.intercept_)
        network = cls(estimator.centers_, outputs, kernel=kernel.name).double()
        state = {
            "centers": estimator.centers_,
            "log_widths": [math.log(kernel.width)] * len(estimator.centers_),
            "linear.weight": gain * estimator.coef_.T,
            "linear.bias": gain * estimator.intercept_,
            "mean": estimator.mean_,
            "scale": estimator.scale_,
        }
        network.load_state_dict({k: torch.tensor(v, dtype=torch.float64) for k, v in state.items()})
        return network

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Takes ``(..., columns)``. Floating inputs get results of their own dtype."""
        placed = ((x - self.mean) / self.scale).to(self.centers.dtype).reshape(-1, x.shape[-1])
        with torch.autocast(x.device.type, enabled=False):
            exponents = self._exponents(placed)
            if self.power == 1:
                exponents = -(-exponents).clamp(min=1e-16).sqrt()
            hidden = exponents.to(placed.dtype).exp()
            outputs: torch.Tensor = self.linear(hidden).unflatten(0, x.shape[:-1] or [1])
        outputs = outputs[0] if x.ndim == 1 else outputs
        return outputs.to(x.dtype) if x.is_floating_point() else outputs

    def _exponents(self, placed: torch.Tensor) -> torch.Tensor:
        """``-(distance / width)²``, by one matrix product about the centres' mean."""
        middle = self.centers.detach().mean(0)
        dtype = placed.dtype if self._can_be_narrow(middle) else torch.float64
        rows, centers = placed - (middle := middle.to(dtype)), self.centers - middle
        rates = torch.exp(-2 * self.log_widths.to(dtype))[:, None]
        norms = torch.linalg.vector_norm(rows, dim=1, keepdim=True).square()
        biases = -(rates * centers * centers).sum(1)
        return torch.addmm(biases, rows, (2 * rates * centers).T).addmm_(norms, -rates.T)

    def _can_be_narrow(self, middle: torch.Tensor) -> bool:
        """Whether float32 would do. Finding out would stall a GPU, and Apple's has no float64."""
        if self.power == 1 or not middle.is_cpu or torch.compiler.is_compiling():
            return middle.is_mps
        with torch.no_grad():
            reaches = (self.centers - middle).norm(dim=1) * torch.exp(-self.log_widths)
        return middle.dtype == torch.float32 and bool(reaches.max() < 5)
