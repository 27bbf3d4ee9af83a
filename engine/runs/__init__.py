"""Run directories: creating and reading them, and the worker process that trains in one."""
