"""The Slicer side of WaveletSuperquadric. Imports point from panels to scene to waveletshape."""
