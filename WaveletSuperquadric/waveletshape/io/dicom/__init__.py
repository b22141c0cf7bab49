"""DICOM: finding its files, choosing a series, and reading it as a volume."""
