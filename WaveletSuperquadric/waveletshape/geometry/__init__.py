"""Triangle meshes, closest points, rasterization, rotations, Procrustes analysis and PCA."""
