"""Drafts that outlive the process: their store, and the interactive session that saves to it."""
