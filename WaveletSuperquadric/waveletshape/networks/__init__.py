"""Neural networks in numpy, independent of any anatomy."""
