"""The main screen, and the full-size screens that open from it."""
