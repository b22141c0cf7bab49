"""The Slicer side of WarpletContour, built on the shared packages of WaveletSuperquadricLib."""
