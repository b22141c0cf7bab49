"""One module per job, shared by the Python API, the command line and Slicer's logic."""
