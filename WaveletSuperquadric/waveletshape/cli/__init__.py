"""The `waveletshape` command."""
