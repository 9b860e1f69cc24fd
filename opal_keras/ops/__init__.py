"""Functions of tensors, the same on both backends. Nothing here has weights."""

from typing import Any

import numpy as np

Tensor = Any
Tensors = dict[str, Tensor]
Arrays = dict[str, np.ndarray]
