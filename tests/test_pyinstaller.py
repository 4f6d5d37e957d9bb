import os
import runpy
import tomllib
from pathlib import Path
from pkgutil import resolve_name

from PyInstaller.utils import hooks

from hmmseg.text.characters import DATA_DIRECTORY
from tests.conftest import ROOT


def test_the_registered_hook_collects_the_data_and_the_modules_imported_by_name(monkeypatch):
    monkeypatch.setattr(hooks, "copy_metadata", lambda name: [])  # a bare checkout has none
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    [directory] = resolve_name(project["entry-points"]["pyinstaller40"]["hook-dirs"])()
    hook = runpy.run_path(os.path.join(directory, "hook-hmmseg.py"))
    assert {Path(source) for source, _ in hook["datas"]} >= set(Path(DATA_DIRECTORY).iterdir())
    assert "hmmseg.model.file" in hook["hiddenimports"]
    assert "hmmseg.cli.display" not in hook["hiddenimports"]
    cli_hook = runpy.run_path(os.path.join(directory, "hook-hmmseg.cli.py"))
    assert "hmmseg.cli.segment" in cli_hook["hiddenimports"]
