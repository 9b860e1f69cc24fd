"""Measure generated objects against real ones, with no pretrained network and no backend."""

from opal_keras.evaluation.estimates import Estimate
from opal_keras.evaluation.protocol import Evaluation, evaluate, held_out
from opal_keras.evaluation.reference import Reference, compare
from opal_keras.evaluation.results import OVERALL, POOLED, Comparison, Row

__all__ = [
    "OVERALL",
    "POOLED",
    "Comparison",
    "Estimate",
    "Evaluation",
    "Reference",
    "Row",
    "compare",
    "evaluate",
    "held_out",
]
