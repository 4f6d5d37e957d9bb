"""Named entities beside jieba's name tags: exact-span F1, recall on generated names, and time.

`python -m benchmarks.entities DATA` reads the corpora in `DATA/names`.
"""

import random
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import click
lazy import jieba
lazy from jieba import posseg

import hmmseg
from benchmarks.measure import create_call_job, measure_jobs, print_table
from hmmseg.corpus.formats import ENTITY_TYPE_BY_TAG
from hmmseg.corpus.reader import Corpus
from hmmseg.evaluation.metrics import compute_f1
from models.entities import HELD_OUT_NEWS_COUNT

_GENERATED_COUNT = 250
# None of these sentences or character lists is in the model's recipe.
_TEMPLATES = [
    "{}上周提交了年度总结。",
    "这份合同是和{}签的。",
    "大家都在等{}的答复。",
    "会议结束后，{}没有接受采访。",
    "请把发票寄给{}。",
    "去年{}得到了一笔资助。",
]
_SURNAMES = "欧阳 司马 上官 诸葛 东方 皇甫 尉迟 公孙 慕容 司徒 夏侯 令狐 端木 南宫".split()
_GIVEN_CHARACTERS = "沐辰逸轩婉清雪松静怡立群慧敏晨曦嘉豪振华玉兰少卿映秋承泽书瑶"
_BRAND_CHARACTERS = "朗汇锐拓筑铭澄悦嵘晟骏凯翔隆昌益诺维森奥联创佳德睿融惠济"
_CITIES = ["", "", "", *"南昌 绍兴 烟台 珠海 昆明 大连 无锡 西安市".split()]
_INDUSTRIES = "科技 乳业 传感 家居 航运 园林 食品 机电".split()

type Span = tuple[int, int, str]
type Example = tuple[str, set[Span]]
type Recognizer = Callable[[list[str]], Iterable[set[Span]]]


def read_examples(path: Path) -> list[Example]:
    """Return each sentence of a corpus with its entities."""
    return [("".join(each.words), {*map(tuple, each.entities or ())}) for each in Corpus(path)]


def generate_examples(count: int = _GENERATED_COUNT) -> dict[str, list[Example]]:
    """Return `count` sentences for each kind of name, with one invented name in each."""
    generator = random.Random(0)
    choose = generator.choice

    def generate_person() -> str:
        return choose(_SURNAMES) + "".join(generator.sample(_GIVEN_CHARACTERS, choose([1, 2, 2])))

    def generate_organization(suffixes: list[str]) -> str:
        brand = "".join(generator.sample(_BRAND_CHARACTERS, choose([2, 2, 3])))
        return choose(_CITIES) + brand + choose(suffixes)

    def insert_name(name: str, entity_type: str) -> Example:
        template = choose(_TEMPLATES)
        start = template.index("{")
        return template.format(name), {(start, start + len(name), entity_type)}

    companies = [f"{industry}有限公司" for industry in _INDUSTRIES]
    kinds = {
        "compound surnames": (generate_person, "PER"),
        "…有限公司": (partial(generate_organization, companies), "ORG"),
        "…银行": (partial(generate_organization, ["银行"]), "ORG"),
        "…医院": (partial(generate_organization, ["医院"]), "ORG"),
    }
    return {
        kind: [insert_name(generate_name(), entity_type) for _ in range(count)]
        for kind, (generate_name, entity_type) in kinds.items()
    }


def count_matches(recognize: Recognizer, examples: list[Example]) -> tuple[int, int, int]:
    """Return the numbers of correct, gold and predicted entities."""
    predicted = [*recognize([text for text, _ in examples])]
    pairs = [*zip((spans for _, spans in examples), predicted, strict=True)]
    correct = sum(len(gold & found) for gold, found in pairs)
    return correct, sum(len(gold) for gold, _ in pairs), sum(map(len, predicted))


def _find_entities(segmenter: hmmseg.Segmenter, texts: list[str]) -> Iterable[set[Span]]:
    return ({entity[1:] for entity in entities} for entities in segmenter.entities_many(texts))


def _find_name_tags(segmenter: hmmseg.Segmenter, texts: list[str]) -> Iterable[set[Span]]:
    for text in texts:
        tokens = segmenter.tokenize(text, pos=True)
        yield {
            (token.start, token.end, entity_type)
            for token in tokens
            if (entity_type := ENTITY_TYPE_BY_TAG.get(token.pos))
        }


def _find_jieba_name_tags(texts: list[str]) -> Iterable[set[Span]]:
    for text in texts:
        spans, end = set(), 0
        for word, tag in posseg.cut(text):
            end += len(word)
            if entity_type := ENTITY_TYPE_BY_TAG.get(tag):
                spans.add((end - len(word), end, entity_type))
        yield spans


def print_accuracy(recognizers: dict[str, Recognizer], sets: dict[str, list[Example]]) -> None:
    """Print the F1 on each of `sets`, then the recall on generated names."""
    generated = generate_examples()

    def format_row(name: str, recognize: Recognizer) -> list[str]:
        scores = [compute_f1(*count_matches(recognize, each)) for each in sets.values()]
        scores += [count_matches(recognize, each)[0] / len(each) for each in generated.values()]
        return [name, *(f"{100 * score:.1f}" for score in scores)]

    headers = ["", *(f"F1, {name}" for name in sets), *(f"recall, {name}" for name in generated)]
    print_table(headers, (format_row(*item) for item in recognizers.items()))


def print_times(segmenter: hmmseg.Segmenter, texts: list[str], rounds: int) -> None:
    """Print the time for each of `texts`, in one call each and in batches."""
    engine = segmenter.engine
    functions = {
        "`entities`": lambda: [*map(segmenter.entities, texts)],
        "jieba's `posseg.lcut`": lambda: [*map(posseg.lcut, texts)],
        "`entities_many`": lambda: [*segmenter.entities_many(texts)],
        "parts of speech, in a batch": lambda: engine.segment_batch(texts).analyze_tokens(pos=True),
    }
    costs = measure_jobs(
        [create_call_job(function, len(texts)) for function in functions.values()], rounds
    )
    print_table(["", "time for a sentence"], zip(functions, costs, strict=True))


def run(data_directory: Path, rounds: int, model: str | None = None) -> None:
    """Print both tables."""
    jieba.setLogLevel("ERROR")
    segmenter, names = hmmseg.Segmenter(model), data_directory / "names"
    sets = {
        "Wikipedia": read_examples(names / "gold_wikipedia.iob2"),
        "news": read_examples(names / "train_news.bio.gz")[-HELD_OUT_NEWS_COUNT:],
        "posts": read_examples(names / "tuning_weibo.bio"),
    }
    recognizers = {
        "`hmmseg entities`": partial(_find_entities, segmenter),
        "our tags `nr`, `ns`, `nt`": partial(_find_name_tags, segmenter),
        "jieba's tags": _find_jieba_name_tags,
    }
    print_accuracy(recognizers, sets)
    print_times(segmenter, [text for text, _ in sets["news"]], rounds)


@click.command()
@click.argument("data_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-m", "--model", help="A model file. [default: the bundled model]")
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
def main(data_directory: Path, model: str | None, rounds: int) -> None:
    """Score and time entities on the corpora in DATA_DIRECTORY/names."""
    run(data_directory, rounds, model)


if __name__ == "__main__":
    main()
