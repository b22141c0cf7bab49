"""The MAP solver, and the schedules that fit one target or a set of corresponding shapes."""
