"""Generating and scoring with a trained model."""
