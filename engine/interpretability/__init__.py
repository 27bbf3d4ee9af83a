"""Recording the activations of single units, and finding the units that track a feature."""
