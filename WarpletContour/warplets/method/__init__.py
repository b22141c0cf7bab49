"""The paper's method: segments, their registration, the shape space and reconstruction."""
