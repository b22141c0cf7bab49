"""Runs `python -m waveletshape.pretraining`."""

import sys

try:
    from .command import main
except ModuleNotFoundError as error:
    sys.exit(f"Pretraining needs the package {error.name}: install it with pip.")

sys.exit(main())
