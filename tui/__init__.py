"""The two user interfaces of the engine: the terminal app and the commands."""
