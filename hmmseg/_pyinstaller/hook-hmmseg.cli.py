"""Collect the commands, which are imported by name, for an application that uses them."""

from PyInstaller.utils.hooks import collect_submodules

hiddenimports = collect_submodules("hmmseg.cli")
