"""Training of the `brain` model on synthetic scans. Needs PyTorch; Slicer never imports it."""
