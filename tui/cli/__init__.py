"""The commands. They do not import Textual."""
