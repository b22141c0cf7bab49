"""Prior distributions of shapes: fractal smoothness and statistical shape models."""
