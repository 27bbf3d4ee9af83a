"""Running many runs unattended: the queue, sweeps and Slurm."""
