"""Voxel images in RAS millimetres: sampling, intensity repair and masks."""
