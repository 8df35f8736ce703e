"""Run a learner's Python. Nothing here imports JAX, so that a learner's process starts quickly."""
