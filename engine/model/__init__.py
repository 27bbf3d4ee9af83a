"""The network's configuration, input features, torch module and checkpoint files."""
