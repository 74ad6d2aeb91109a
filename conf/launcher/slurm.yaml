# As a Slurm job, through submitit.
kind: slurm
