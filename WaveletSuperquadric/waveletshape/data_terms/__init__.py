"""Data terms of the MAP energy. Each is linearised as springs for the solver."""
