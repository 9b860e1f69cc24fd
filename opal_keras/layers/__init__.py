"""Keras layers, and the tensor functions that they share."""

from opal_keras.layers.basic import Conv, Embedding, FeedForward, Linear
from opal_keras.layers.gate import Gate
from opal_keras.layers.graph_conv import GraphConv
from opal_keras.layers.gumbel_softmax import GumbelSoftmax
from opal_keras.layers.packing import Packing

__all__ = ["Conv", "Embedding", "FeedForward", "Gate", "GraphConv", "GumbelSoftmax", "Linear", "Packing"]
