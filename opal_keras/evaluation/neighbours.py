"""Density and coverage (Naeem et al., 2020): do samples fall among real objects, and among all of them?"""

import numpy as np

NEIGHBOURS = 5
# Nearby balls hold the same samples, so they count as fewer independent ones. These factors on the variance bring
# the intervals to 95% on repeated draws of real objects (benchmarks/evaluation.py).
COVERAGE_DEPENDENCE = 2.0
DENSITY_DEPENDENCE = 1.5


def neighbourhoods(between_real: np.ndarray, generated_to_real: np.ndarray) -> dict[str, np.ndarray]:
    """Count the samples in the ball that reaches each real object's fifth nearest real one.

    Args:
        between_real: `[n, n]` distances, infinite on the diagonal.
        generated_to_real: `[n, n]` distances.

    Returns:
        `covered`: whether each ball holds a sample; `density_by_real` and `density_by_sample`, whose mean is the
        density. Nothing, if no object has five neighbours.
    """
    if len(between_real) <= NEIGHBOURS:
        return {}
    radii = np.partition(between_real, NEIGHBOURS - 1, axis=1)[:, NEIGHBOURS - 1]
    inside = generated_to_real <= radii
    return {
        "covered": inside.any(axis=0),
        "density_by_real": inside.sum(axis=0) / NEIGHBOURS,
        "density_by_sample": inside.sum(axis=1) / NEIGHBOURS,
    }
