import json
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from hmmseg import Model, ModelError
from hmmseg.cli import info
from hmmseg.model import registry
from hmmseg.model.idf import hash_words
from hmmseg.model.terms import CC_BY_SA, RESEARCH_ONLY
from hmmseg.text.rules import mark_rule_decided_words
from tests.conftest import write


@pytest.fixture
def published_model(no_entry_points, sample_model, monkeypatch):
    """Install a distribution with the model `mine`, and with a broken entry point."""
    model = sample_model.replace(info=sample_model.info | {"terms": ["MIT"]})
    model.save("site/mine.npz")
    write("site/my_models.py", f"PATH = {str(Path('site/mine.npz').absolute())!r}")
    directory = Path("site/my_models-1.0.dist-info")
    directory.mkdir()
    write(directory / "METADATA", "Name: my-models\nVersion: 1.0\n")
    entry_points = "mine = my_models:PATH\nbroken = my_models:MISSING\nud = my_models:PATH\n"
    write(directory / "entry_points.txt", f"[{registry.ENTRY_POINT_GROUP}]\n{entry_points}")
    monkeypatch.syspath_prepend(Path("site").absolute())
    yield model
    sys.modules.pop("my_models", None)


def test_a_published_model_loads_by_name(published_model):
    assert Model.load("mine").digest == published_model.digest
    assert Model.load("ud").digest != published_model.digest
    with pytest.raises(ModelError, match=r"my_models:MISSING.*reinstall"):
        Model.load("broken")
    with pytest.raises(ModelError, match=r"no such file.*default, ud, broken, mine"):
        Model.load("typo")


def test_a_file_shadows_a_published_name_and_a_directory_does_not(published_model, sample_model):
    Path("mine").mkdir()
    assert Model.load("mine").digest == published_model.digest
    Path("mine").rmdir()
    sample_model.save("mine")
    assert Model.load("mine").digest == sample_model.digest


def test_the_list_has_each_model_with_its_terms(published_model):
    rows = json.loads(CliRunner().invoke(info.command, ["--list", "--json"]).output)
    terms = {row["name"]: row["terms"] for row in rows}
    assert list(terms) == ["default", "ud", "broken", "mine"]
    assert (terms["ud"], terms["mine"]) == (CC_BY_SA, "MIT")
    assert terms["broken"].startswith("unknown")
    table = CliRunner().invoke(info.command, ["--list"]).output
    assert ["mine", "MIT"] in map(str.split, table.splitlines())


def test_a_missing_pku_says_how_to_install_it(no_entry_points):
    with pytest.raises(ModelError, match=r"pip install \./models/pku"):
        Model.load("pku")


def test_bundled_names_and_files_scan_no_entry_points(no_entry_points, sample_model, monkeypatch):
    monkeypatch.delattr(metadata, "entry_points")
    sample_model.save("model.npz")
    assert Model.load("ud").installed_name == "ud"
    assert Model.load("model.npz").installed_name is None


def test_pku_never_changes():
    """Pickles and search indexes depend on it."""
    assert Model.load("pku").digest == "b2acc0f9b6f74bc4"


@pytest.mark.parametrize(
    ("name", "terms"), [("default", CC_BY_SA), ("ud", CC_BY_SA), ("pku", RESEARCH_ONLY)]
)
def test_installed_models_record_their_terms_and_store_no_identifiers(name, terms):
    model = Model.load(name)
    assert model.info["terms"] == model.terms == [terms]
    assert model.info["standard"]
    words = f"{model.vocabulary.corpus_text}\n{model.vocabulary.lexicon_text}".split()
    assert not mark_rule_decided_words(words).any()
    numbers = [str(number) for number in range(10_000, 100_000, 1000)]
    assert np.all(model.idf.get_values(hash_words(numbers)) == model.idf.highest)
