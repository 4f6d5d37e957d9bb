import pytest
from click.testing import CliRunner

from hmmseg.cli import info
from hmmseg.model.terms import CC_BY_SA, RESEARCH_ONLY, combine_terms


def test_terms_accumulate_without_duplicates():
    base = {"terms": ["MIT"], "teacher": {"terms": [RESEARCH_ONLY], "sources": ["raw.txt"]}}
    combined = combine_terms({"terms": CC_BY_SA, "base": {"base": base}}, None, {"terms": ["MIT"]})
    assert combined == [RESEARCH_ONLY, CC_BY_SA, "MIT"]


def test_a_model_of_the_users_own_corpus_has_no_terms(sample_model):
    assert sample_model.terms == []
    assert "terms" not in sample_model.describe()


@pytest.mark.parametrize(
    ("corpus", "expected"),
    [("peoples_daily_199801.txt", RESEARCH_ONLY), ("zh_gsd-ud-train.conllu", CC_BY_SA)],
)
def test_a_model_adapted_before_terms_were_recorded_shows_them(corpus, expected, sample_model):
    old_info = {key: value for key, value in sample_model.info.items() if key != "terms"}
    base = old_info | {"sources": [old_info["sources"][0] | {"name": corpus}]}
    sample_model.replace(info=old_info | {"base": old_info | {"base": base}}).save("adapted.npz")
    output = CliRunner().invoke(info.command, ["adapted.npz"]).output
    assert f"terms {expected}" in " ".join(output.split())
