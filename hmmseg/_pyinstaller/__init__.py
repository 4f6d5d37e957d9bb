"""The PyInstaller hook, which PyInstaller finds through the `pyinstaller40` entry point."""

import os


def get_hook_directories() -> list[str]:
    """Return the directory of `hook-hmmseg.py`."""
    return [os.path.dirname(__file__)]
