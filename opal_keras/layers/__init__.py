"""Keras layers."""

from opal_keras.layers import composition
from opal_keras.layers.gate import Gate
from opal_keras.layers.graph_conv import GraphConv
from opal_keras.layers.gumbel_softmax import GumbelSoftmax

__all__ = ["Gate", "GraphConv", "GumbelSoftmax", "composition"]
