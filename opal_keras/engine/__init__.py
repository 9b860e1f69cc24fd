"""How TensorFlow and JAX train and run a model."""
