"""User-facing errors. Each message is one line: the input, the cause and the remedy."""


class WaveletShapeError(Exception):
    """Base of every error whose message is shown to the user without a traceback."""


class InputError(WaveletShapeError, ValueError):
    """A file, table, label or option is invalid."""


class MissingWaveletsError(WaveletShapeError, ImportError):
    """PyWavelets is required and not installed. Slicer offers to install it."""


class OutputError(WaveletShapeError, OSError):
    """A result could not be written. An existing file of that name is left intact."""
