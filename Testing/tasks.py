"""Tasks that worker processes can import."""

import os


def exit_on_three(number, _progress):
    if number == 3:
        os._exit(1)
    return 10 // number
