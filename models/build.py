"""The recipes of the bundled models. `make models` runs them; README.md gives the reasons.

Teachers, their scores and intermediate corpora stay in the work directory, so an interrupted
build resumes.
"""

from pathlib import Path

import click

import hmmseg
from hmmseg.cli.display import open_progress_bars
from hmmseg.model.registry import BUNDLED_PATHS
from hmmseg.model.storage import pack_part
from hmmseg.model.terms import CC_BY_SA
from hmmseg.model.vocabulary import Vocabulary
from hmmseg.progress import Progress
from models.convert_ud import convert
from models.default_corpus import NAME_LIST, write_corpus
from models.entities import JIEBA_DICTIONARY, add_default_entities
from models.entity_teacher import label_open_text
from models.word_teacher import correct_corpus

ROOT = Path(__file__).parent.parent
WORK = ROOT / "models" / "work"
_PKU_STANDARD = "Peking University's words and tags, with names joined"
_UD_STANDARD = "Universal Dependencies' words and universal tags"


def build_default(data: Path, progress: Progress) -> hmmseg.Model:
    """Train on the open corpus, train again after a teacher corrects it, and add entities."""
    lists = [JIEBA_DICTIONARY, *_find_lists(data)]
    sources = _find_files(data, "teaching/labelled/*.txt.gz")
    corpus = write_corpus(sources, lists, WORK / "corpus", progress)
    draft = _train_tables(corpus, lists, WORK / "draft_tables.npz", progress)
    corpus = correct_corpus(corpus, draft.scores, WORK, progress)
    model = _train_tables(corpus, lists, WORK / "default_tables.npz", progress)
    return add_open_entities(model, data, progress)


def _train_tables(
    corpus: list[Path], lists: list[Path], path: Path, progress: Progress
) -> hmmseg.Model:
    """Return the model at `path`. If there is none, train and save it first."""
    if not path.exists():
        # `train` reserves a sixth of the size for entities.
        model = hmmseg.train(corpus, lexicon=lists, max_size=20, terms=CC_BY_SA, progress=progress)
        names = (WORK / "corpus" / NAME_LIST).read_text("utf-8").split()
        _record_standard(_forget_words(model, {*names}), _PKU_STANDARD).save(path)
    return hmmseg.Model.load(path)


def build_ud(data: Path, progress: Progress) -> hmmseg.Model:
    """Distil a teacher that is fine-tuned on the treebank, and add entities."""
    training_split = WORK / "zh_gsd-ud-train.conllu"
    convert(*_find_files(data, "teaching/zh_gsd-ud-train-2016.conllu.gz"), training_split)
    corpus = [training_split, *_find_files(data, "formats/zh_gsdsimp-ud-dev.conllu")]
    common = {"terms": CC_BY_SA, "progress": progress}
    hmmseg.train_teacher(corpus, WORK / "ud_teacher", **common)
    model = hmmseg.train(
        corpus,
        lexicon=_find_lists(data),
        raw=_find_files(data, "teaching/open/*.txt.gz"),
        teacher=WORK / "ud_teacher",
        budget=3,
        labels=WORK / "ud_labels",
        max_size=12,
        **common,
    )
    return add_open_entities(_record_standard(model, _UD_STANDARD), data, progress)


def add_open_entities(model: hmmseg.Model, data: Path, progress: Progress) -> hmmseg.Model:
    """Train the entities of `model`, on the labelled names and on a teacher's labels."""
    return add_default_entities(model, data, label_open_text(data, WORK, progress), progress)


def _forget_words(model: hmmseg.Model, words: set[str]) -> hmmseg.Model:
    kept = "\n".join(sorted(model.vocabulary.corpus_words - words))
    return model.replace(vocabulary=pack_part(Vocabulary(kept, model.vocabulary.lexicon_text)))


def _record_standard(model: hmmseg.Model, standard: str) -> hmmseg.Model:
    return model.replace(info=model.info | {"standard": standard})


def _find_lists(data: Path) -> list[Path]:
    return _find_files(data, "dictionaries/THUOCL_*.txt", "teaching/lists/*.txt.gz")


def _find_files(data: Path, *patterns: str) -> list[Path]:
    paths = []
    for pattern in patterns:
        if not (matches := sorted(data.glob(pattern))):
            raise click.UsageError(f"{data} has no {pattern}; models/README.md lists its files")
        paths += matches
    return paths


_RECIPES = {"default": build_default, "ud": build_ud}


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(list(_RECIPES)))
def main(data: Path, names: tuple[str, ...]) -> None:
    """Rebuild the default model, or the models in NAMES, from the directory DATA."""
    WORK.mkdir(exist_ok=True)
    for name in names or ["default"]:
        with open_progress_bars() as progress:
            _RECIPES[name](data, progress).save(BUNDLED_PATHS[name])


if __name__ == "__main__":
    main()
