"""The converged linear probe that a shared head starts from.

It is scikit-learn's logistic (or ridge) regression on standardised features, with the penalty chosen on
validation. All targets are fitted at once, since ToxCast's 617 would take minutes one at a time.
"""

import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from graphprompt_bench.benchmark.core.losses import task_loss, within_bounds
from graphprompt_bench.benchmark.core.method import Method
from graphprompt_bench.benchmark.training.loader import LabelledLoader, SplitLoader
from graphprompt_bench.benchmark.training.predictor import Predictor

# Scikit-learn's alpha. Each fit starts from the one before.
PENALTIES = (1e4, 1e3, 1e2, 10.0, 1.0, 0.1, 0.01)
PENALTY_WITHOUT_VALIDATION = 10.0
# A stronger penalty ranks the samples no differently, and leaves every probability near chance.
LARGEST_PENALTY_PER_SAMPLE = 30
# Of the mean deviation. Standardising a feature that is nearly constant would magnify its rounding.
SMALLEST_DEVIATION = 0.01
TYPICAL_CURVATURE = 0.05  # of one sample's loss, in its logit
MOST_ITERATIONS = 100
MOST_LOGITS_IN_FLOAT64 = 2**17
MOST_TIMED_SAMPLES = 2048

Merit = Callable[[Tensor], tuple[float, float]]  # of the outputs for the validation split


def has_shared_head(method: Method) -> bool:
    """Whether its outputs are those of the input kind's own head, whose last layer is linear."""
    if any(method.overrides(hook) for hook in ("build_head", "classify", "forward")):
        return False
    last = _layers(method.head)[-1]
    return type(last) is nn.Linear and last.bias is not None and last.weight.requires_grad


@torch.no_grad()
def fit_head(
    predictor: Predictor, train: LabelledLoader, val: SplitLoader, merit: Merit | None
) -> Tensor | None:
    """Fits the head's last layer to the features of the untrained prompt.

    With a `merit`, that chooses the penalty, and the outputs for `val` are returned.
    """
    *hidden, last = _layers(predictor.method.head)

    def inputs_of_last_layer(loader: SplitLoader) -> Tensor:
        return nn.Sequential(*hidden)(predictor.features(loader))

    def take_up(weight: Tensor, bias: Tensor) -> None:
        last.get_parameter("weight").copy_(weight)
        last.get_parameter("bias").copy_(bias)

    features = inputs_of_last_layer(train)
    if merit is None:
        take_up(*next(regressions(features, train, [PENALTY_WITHOUT_VALIDATION])))
        return None
    val_features = inputs_of_last_layer(val)

    def val_outputs(fit: tuple[Tensor, Tensor]) -> Tensor:
        take_up(*fit)
        return last(val_features)

    penalties = [penalty for penalty in PENALTIES if penalty <= LARGEST_PENALTY_PER_SAMPLE * len(train)]
    best = max(regressions(features, train, penalties), key=lambda fit: merit(val_outputs(fit)))
    return val_outputs(best)


def regressions(
    features: Tensor, train: LabelledLoader, penalties: Sequence[float]
) -> Iterator[tuple[Tensor, Tensor]]:
    """For each penalty, the weight (K, C) and bias (K,) that minimise `Σ loss + penalty / 2 * |W|²`.

    W acts on standardised features. The weight that is given acts on the features as they are.
    """
    precision = _precision(len(features), train.task.outputs)
    # A small fit would only wait for a GPU's launches, and not every other device has `eigh`.
    device = features.device if features.is_cuda and precision == torch.float32 else "cpu"
    features = features.to(device).to(precision)
    mean = features.mean(0)
    deviation = features.std(0, correction=0)
    deviation = deviation.clamp(min=SMALLEST_DEVIATION * float(deviation.mean()) or 1)
    standardised = (features - mean) / deviation

    # On the principal axes the loss has nearly a diagonal Hessian, which `_minimise` divides out.
    sums_of_squares, axes = _principal_axes(standardised)
    rank = len(sums_of_squares)
    design = nn.functional.pad(standardised @ axes, (0, 1), value=1)  # the last column is the bias's
    curvatures = TYPICAL_CURVATURE * nn.functional.pad(sums_of_squares, (0, 1), value=len(features))

    summed_loss = _summed_loss(train, features)
    coefficients = design.new_zeros(rank + 1, train.task.outputs)
    for penalty in penalties:
        ridge = nn.functional.pad(design.new_full((rank,), penalty), (0, 1))[:, None]

        def objective(values: Tensor, ridge: Tensor = ridge) -> Tensor:
            return summed_loss(design @ values) + (ridge * values.square()).sum() / 2

        coefficients = _minimise(objective, coefficients, curvatures[:, None] + ridge)
        weight = (axes @ coefficients[:-1]).T / deviation
        yield weight, coefficients[-1] - weight @ mean


def probe_width(method: Method) -> int:
    """How many features the last layer of a shared head is given."""
    return _layers(method.head)[-1].get_parameter("weight").shape[1]


def most_seconds_to_fit(samples: int, width: int, outputs: int) -> float:
    """If every penalty took all its iterations. One is timed, on made-up features and the CPU."""
    rows, precision = min(samples, MOST_TIMED_SAMPLES), _precision(samples, outputs)
    design = torch.ones(rows, min(samples, width), dtype=precision)
    coefficients = design.new_zeros(design.shape[1], outputs, requires_grad=True)

    def one_iteration() -> float:
        started = time.perf_counter()
        nn.functional.softplus(design @ coefficients).sum().backward()
        return time.perf_counter() - started

    fastest = min(one_iteration() for _ in range(3))
    return len(PENALTIES) * MOST_ITERATIONS * fastest * samples / rows


def _precision(samples: int, outputs: int) -> torch.dtype:
    return torch.float64 if samples * outputs <= MOST_LOGITS_IN_FLOAT64 else torch.float32


def _principal_axes(centred: Tensor) -> tuple[Tensor, Tensor]:
    """The sum of squares (R,) along each of the axes (C, R), by whichever decomposition is smaller."""
    if len(centred) < centred.shape[1]:
        axes, singular_values, _ = torch.linalg.svd(centred.T, full_matrices=False)
        return singular_values.square(), axes
    sums_of_squares, axes = torch.linalg.eigh(centred.T @ centred)
    return sums_of_squares.clamp(min=0), axes


def _summed_loss(train: LabelledLoader, features: Tensor) -> Callable[[Tensor], Tensor]:
    labels = train.labels.to(features.device)
    if labels.is_floating_point():
        labels = labels.to(features.dtype)
    bounds = None if train.bounds is None else train.bounds.to(features.device)
    label_count = int((~labels.isnan()).sum())
    return lambda outputs: label_count * task_loss(train.task, within_bounds(outputs, labels, bounds), labels)


def _minimise(objective: Callable[[Tensor], Tensor], start: Tensor, curvatures: Tensor) -> Tensor:
    """By L-BFGS, in units in which each coordinate's curvature is about 1."""
    from scipy.optimize import minimize

    units = curvatures.rsqrt()

    def unscaled(point: np.ndarray) -> Tensor:
        return start.new_tensor(point).view_as(start) * units

    @torch.enable_grad()
    def value_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        values = unscaled(point).requires_grad_()
        value = objective(values)
        (gradient,) = torch.autograd.grad(value, values)
        return value.item(), (gradient * units).flatten().cpu().double().numpy()

    first = (start / units).flatten().cpu().double().numpy()
    limits = {"maxiter": MOST_ITERATIONS, "gtol": 1e-4, "ftol": max(1e-9, 10 * torch.finfo(start.dtype).eps)}
    return unscaled(minimize(value_and_gradient, first, jac=True, method="L-BFGS-B", options=limits).x)


def _layers(head: nn.Module) -> list[nn.Module]:
    return list(head) if isinstance(head, nn.Sequential) else [head]
