"""Hyperparameter selection, batching, the training step and the training loop."""
