import random
import tracemalloc

import conllu
import pytest

from hmmseg.corpus.line_transforms import unwrap_text
from tests.conftest import write
from tests.reference import random_text


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("hmmseg.corpus.files.BLOCK_BYTES", 3000)
    monkeypatch.setattr("hmmseg.corpus.files.FRAGMENT_CHARACTERS", 700)
    monkeypatch.setattr("hmmseg.corpus.line_transforms._CONTEXT_CHARACTERS", 200)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("图书\n馆 \r\n很大", "图书馆很大"),
        ("use\nPython,\nor\n中文\nGPT-\n4", "use Python, or中文GPT-4"),
        ("一\n\n \n二\n\u3000三\n  四\n五", "一\n二\n\u3000三\n  四五"),
        ("一…\n…\n\f二", "一……二"),
    ],
)
def test_unwrap(text, expected):
    assert unwrap_text(text) == expected


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("options", [[], ["--sentences"], ["--format", "jsonl"]])
def test_unwrap_agrees_with_segment_on_the_paragraphs(invoke, options):
    rng = random.Random(0)
    han_words, latin_words = [*"我们在图书馆学习。，"], ["data", "API", "2024"]
    paragraphs, wrapped = [], ""
    for length in rng.choices([1, 10, 40, 2000], k=20):
        paragraph = previous = indent = rng.choice(["", "  ", "\u3000\u3000"])
        wrapped += indent if indent else rng.choice(["\n", " \n\n"])
        for index, word in enumerate(rng.choices(han_words + latin_words, k=length)):
            space = " " * (word in latin_words and previous in latin_words)
            wrapped += ("\n" if index and rng.random() < 0.1 else space) + word
            paragraph, previous = paragraph + space + word, word
        paragraphs.append(f"{paragraph}\n")
        wrapped += "\n"
    actual = invoke("segment", "--unwrap", write("wrapped", wrapped), *options).stdout
    assert actual == invoke("segment", write("plain", paragraphs), *options).stdout


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--pos -d ｜",
        "--fold --no-punct --bigrams",
        "--format jsonl --pos --no-punct in.txt",
        "--format bmes",
        "--format conllu --sentences",
    ],
)
def test_a_long_line_in_pieces_gives_the_same_output(invoke, request, reviews, options):
    rng = random.Random(0)
    noise = "。好".join(random_text(rng, 20) for _ in range(200))
    lines = [
        "短",
        "".join(reviews[:60]),
        "你好，世界" * 900,
        "a" * 4000 + "好" + "。 " * 3000 + "书",
        noise.replace("\n", "").replace("\r", "").replace("\ufeff", ""),
        "",
        "".join(reviews[60:99]),
    ]
    if "--sentences" in options:  # an unclosed bracket affects the rest of its line
        del lines[4]
    write("in.txt", "\n".join(lines))
    arguments = ["segment", "in.txt", "-u", write("words.txt", "你好，世界\t9"), *options.split()]
    expected = invoke(*arguments).stdout
    request.getfixturevalue("small_blocks")
    assert invoke(*arguments).stdout.split("\n") == expected.split("\n")


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("options", [[], ["--sentences"]])
def test_memory_does_not_grow_with_the_line(invoke, options):
    def measure_peak_bytes(repeat_count):
        write("in.txt", "我们在图书馆学习。" * repeat_count)
        tracemalloc.start()
        invoke("segment", "in.txt", "-o", "out.txt", "-j", 1, *options)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    measure_peak_bytes(1000)
    assert measure_peak_bytes(30_000) < 1.2 * measure_peak_bytes(10_000)


def test_conllu_marks_the_spacing_between_sentences(invoke):
    path = write("in.txt", "好。走。 来。去。\n书。")
    output = invoke("segment", path, "--sentences", "--format", "conllu").stdout
    no_space = {"SpaceAfter": "No"}
    endings = [sentence[-1]["misc"] for sentence in conllu.parse(output)]
    assert endings == [no_space, None, no_space, None, None]


@pytest.mark.usefixtures("small_blocks")
def test_a_file_that_fails_inside_a_long_line_does_not_join_the_next(invoke, monkeypatch):
    monkeypatch.setattr("hmmseg.cli.streams._SMALL_FILE_BYTES", 100)
    write("in/a.txt", "好。".encode() * 2000 + b"\xff")
    write("in/b.txt", "书")
    assert invoke("segment", "in", status=1).stdout.endswith("。\n书\n")


@pytest.mark.usefixtures("small_blocks")
def test_an_endless_sentence_is_split_in_linear_time(invoke, monkeypatch):
    sizes = []
    monkeypatch.setattr(
        "hmmseg.corpus.line_transforms.split_line", lambda s: sizes.append(len(s)) or [s]
    )
    invoke("segment", "--sentences", write("in.txt", "好" * 50_000))
    assert sum(sizes) < 3 * 50_000
