"""The versioned file formats of this package."""
