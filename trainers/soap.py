"""SOAP (Vyas et al. 2024), in a form that is quick for small matrices and that a GPU can replay."""

from collections.abc import Iterable
from typing import Any

import torch
from pytorch_optimizer import SOAP
from torch import Tensor


class Soap(SOAP):
    """The library's step in three parts, with the same result and the same state.

    ``schedule`` and ``step`` do the bookkeeping. Between them, ``update`` does the same work on the
    same tensors every time.
    """

    def __init__(self, weights: Iterable[Tensor], brisk: bool = False) -> None:
        super().__init__(
            list(weights),
            betas=(0.97, 0.95) if brisk else (0.95, 0.99),
            eps=1e-8,  # below this, rounding error walks the weights of neurons that never fire
            weight_decay=0.0,
            precondition_frequency=20,
        )
        self._step_size = self.weights[0].new_zeros(())

    @property
    def weights(self) -> list[Tensor]:
        return list(self.param_groups[0]["params"])

    def rescale_gradient(self) -> None:
        """Divide it by its recent length, and cut an outlier down to twice that.

        The gradient shrinks a thousandfold as the network learns. Old gradients, and those of rare
        trials, would otherwise swamp the optimizer's statistics.
        """
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        length = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients))) + 1e-30
        group = self.param_groups[0]  # which a checkpoint holds
        recent = group["recent_length"] = group.get("recent_length", length).to(length)
        recent.lerp_(length.minimum(2 * recent), 0.05)
        torch._foreach_div_(gradients, recent.maximum(length / 2))

    def schedule(self, learning_rate: float) -> None:
        """The first step only measures the gradient."""
        group = self.param_groups[0]
        (fast, slow), taken = group["betas"], group.get("step", 0)
        group["lr"] = learning_rate
        if taken:
            self._step_size.fill_(learning_rate * (1 - slow**taken) ** 0.5 / (1 - fast**taken))

    @torch.no_grad()
    def update(self) -> None:
        """Adam, along the eigenvectors of the gradients' covariance."""
        group = self.param_groups[0]
        self.init_group(group)
        weights = [weight for weight in self.weights if weight.grad is not None]
        if not (group["step"] and weights):
            return
        (fast, slow), states = group["betas"], [self.state[weight] for weight in weights]
        gradients: list[Any] = [weight.grad for weight in weights]
        means, squares = ([state[key] for state in states] for key in ("exp_avg", "exp_avg_sq"))
        turned = list(map(self._turned, gradients, states))
        torch._foreach_lerp_(means, gradients, 1 - fast)
        torch._foreach_lerp_(squares, torch._foreach_mul(turned, turned), 1 - slow)
        spreads = torch._foreach_sqrt(squares)
        torch._foreach_add_(spreads, group["eps"])
        steps = torch._foreach_div(list(map(self._turned, means, states)), spreads)
        for weight, gradient, step, state in zip(weights, gradients, steps, states, strict=True):
            weight.addcmul_(self._turned(step, state, back=True), self._step_size, value=-1)
            if _is_matrix(state):
                rows, columns = state["GG"]
                rows.addmm_(gradient, gradient.T, beta=slow, alpha=1 - slow)
                columns.addmm_(gradient.T, gradient, beta=slow, alpha=1 - slow)
            else:
                self.update_pre_conditioner(gradient, state, step=0)

    def step(self, closure: Any = None) -> Any:
        """Count the step, and now and then find the eigenvectors again, in place."""
        group = self.param_groups[0]
        taken, group["step"] = group["step"], group["step"] + 1
        if not taken or taken % group["precondition_frequency"]:
            return
        for state in self.state.values():
            squares = state["exp_avg_sq"]
            for old, new in zip(state["Q"], self.get_orthogonal_matrix_qr(state), strict=True):
                if len(old):
                    old.copy_(new)
            state["exp_avg_sq"] = squares.copy_(state["exp_avg_sq"])

    def _turned(self, x: Tensor, state: dict[str, Any], back: bool = False) -> Tensor:
        if not _is_matrix(state):
            return self.project(x, state, project_type="backward" if back else "forward")
        rows, columns = state["Q"]
        turned: Tensor = rows.mm(x).mm(columns.T) if back else rows.T.mm(x).mm(columns)
        return turned


def _is_matrix(state: dict[str, Any]) -> bool:
    """A side that is too long to precondition has an empty list in place of its eigenvectors."""
    return [type(side) for side in state["Q"]] == [Tensor, Tensor]
