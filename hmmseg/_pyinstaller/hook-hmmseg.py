"""Collect hmmseg's data files and their licences. Separately installed models are left out."""

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

datas = collect_data_files("hmmseg") + copy_metadata("hmmseg")
# Old pickles import modules by name. `cli` has its own hook: its tqdm would add pandas.
hiddenimports = collect_submodules("hmmseg", lambda name: "._" not in name and ".cli" not in name)
# Only teachers and matrices need these large packages. An application that imports them gets them.
excludedimports = ["safetensors", "scipy", "torch", "transformers"]
