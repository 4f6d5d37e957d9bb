import json
import random
import re
import tracemalloc

import conllu
import pytest

from hmmseg import OptionError, Segmenter, train
from hmmseg.corpus.files import Block
from hmmseg.corpus.reader import Corpus
from hmmseg.output.renderer import Renderer, RenderJob
from hmmseg.output.text import render_delimited
from hmmseg.text.ignorable import INVISIBLE
from tests.conftest import write
from tests.reference import random_text


@pytest.fixture(scope="module")
def lines():
    rng = random.Random(0)
    texts = [random_text(rng, rng.randint(0, 30)) for _ in range(200)]
    return [
        "",
        "用Visual Studio写 ",
        " ",
        *(text.replace("\n", "").replace("\r", "") for text in texts),
    ]


@pytest.fixture(scope="module")
def segmenter():
    return Segmenter(dictionary=["Visual Studio 1 nz"])


def render(segmenter, lines, field=None, **options):
    block = Block("\n".join(lines) + "\n", "in", 1, len(lines))
    job = RenderJob(Renderer(segmenter, **options), field)
    outputs = [output for outputs in job.render_batch([block]) for output in outputs]
    text = b"".join(output.data for output in outputs).decode()
    return (text, str(outputs[-1].error)) if outputs and outputs[-1].error else text


@pytest.mark.parametrize("delimiter", [" ", "", " | ", "／"])
def test_text(segmenter, lines, delimiter):
    expected = "".join(delimiter.join(segmenter.cut(line)) + "\n" for line in lines)
    assert render(segmenter, lines, delimiter=delimiter) == expected


def test_search_with_tags(segmenter, lines):
    expected = [
        " ".join(f"{t.text}/{t.pos}" for t in segmenter.cut_for_search(line, pos=True))
        for line in lines
    ]
    assert render(segmenter, lines, pos=True, search=True).split("\n")[:-1] == expected


@pytest.mark.parametrize("delimiter", [" ", "", "／"])
@pytest.mark.parametrize(("pos", "confidence"), [(False, False), (True, False), (True, True)])
def test_filtered_text_with_annotations(monkeypatch, lines, delimiter, pos, confidence):
    monkeypatch.setattr("hmmseg.output.text._CHUNK_TOKENS", 7)
    segmenter = Segmenter(dictionary=["Visual Studio\tproduct-name"], punctuation=False)

    def format_token(token):
        return token.text + pos * f"/{token.pos}" + confidence * "/P"

    lines = [*lines, "。", "", "好", "！", ""]
    output = render(segmenter, lines, delimiter=delimiter, pos=pos, confidence=confidence)
    assert re.sub(r"/[01]\.\d{4}", "/P", output).split("\n")[:-1] == [
        delimiter.join(map(format_token, segmenter.tokenize(line, pos=pos))) for line in lines
    ]


def test_jsonl(segmenter, lines):
    output = render(segmenter, lines, format="jsonl", pos=True, confidence=True)
    assert "\x1b" not in output
    for line, record in zip(lines, output.splitlines(), strict=True):
        tokens = segmenter.tokenize(line, pos=True, confidence=True)
        assert json.loads(record)["tokens"] == [
            pytest.approx(t._asdict(), abs=2e-4) for t in tokens
        ]
    assert (
        render(segmenter, ["好"], format="jsonl")
        == '{"tokens": [{"text": "好", "start": 0, "end": 1}]}\n'
    )


def test_conllu_parses_and_keeps_the_spacing(segmenter, lines):
    def unescape(escaped):
        assert re.fullmatch(r"(\\[st]| )*", escaped)  # UD has no other escape for whitespace
        return escaped.replace(r"\s", " ").replace(r"\t", "\t")

    def normalize(text):
        return re.sub(rf"[^\S\t]|[{INVISIBLE}]", " ", text)

    sentences = conllu.parse(render(segmenter, lines, format="conllu", pos=True, confidence=True))
    assert len(sentences) == sum(bool(line.strip()) for line in lines)
    for sentence in sentences:
        text = unescape(sentence[0]["misc"].get("SpacesBefore", ""))
        for token in sentence:
            bare = token["misc"].get("SpaceAfter") == "No" or token is sentence[-1]
            text += token["form"] + unescape(token["misc"].get("SpacesAfter", "" if bare else " "))
        assert normalize(text) == normalize(lines[int(sentence.metadata["sent_id"]) - 1])


@pytest.mark.parametrize("format", ["text", "jsonl", "bmes", "conllu"])
@pytest.mark.parametrize("pos", [False, True])
def test_train_reads_the_output_back(format, pos, reviews):
    segmenter = Segmenter(dictionary=["Visual Studio\tnz", "北京 大学\tnt", "[笑]\tn"])
    lines = ["约1/2的[人]用a_b/c和{x}", "在北京 大学用Visual Studio[笑]", *reviews[:100]]
    output = render(segmenter, lines, format=format, pos=pos, confidence=format != "bmes")
    words = [
        (word, sentence.tags and sentence.tags[index])
        for sentence in Corpus(write("out.txt", output))
        for index, word in enumerate(sentence.words)
    ]
    assert words == [
        (part, token.pos)
        for token in segmenter.tokenize("\n".join(lines), pos=pos)
        # BMES has no row for a space.
        for part in (token.text.replace(" ", "") if format == "bmes" else token.text).split()
    ]


@pytest.mark.parametrize("format", ["text", "jsonl", "bmes", "conllu"])
def test_blank_input(segmenter, format):
    expected = {"jsonl": '{"tokens": []}\n', "conllu": ""}.get(format, "\n")
    assert render(segmenter, [" "], format=format, pos=True) == expected


def test_field_leaves_the_rest_byte_for_byte(segmenter):
    before, after = '{"id":1.10, "n": {"body": "x"},"e":"\\u4e2d", "body" : ', ' ,"big":1e999}'
    records = [before + '"我们学习\\n好\\"\\ud800"' + after, "", '{"body": null}']
    expected = [before + '"我们 学习\\n好 \\" \\ud800"' + after, "", '{"body": null}', ""]
    assert render(segmenter, records, field="body").split("\n") == expected
    output = render(
        segmenter, ['{"body": "好\\n书"}', '{"body": ""}'], field="body", format="jsonl"
    )
    assert [json.loads(line)["body"] for line in output.splitlines()] == [
        [{"text": "好", "start": 0, "end": 1}, {"text": "书", "start": 2, "end": 3}],
        [],
    ]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("[1]", "not a JSON object"),
        ('{"body": "a"', "not a JSON object"),
        ('{"x": 1}', "no field 'body'"),
        ('{"body": 1}', "not a string"),
        ('{"x":' + "[" * 99999, "nested"),
    ],
    ids=range(5),
)
def test_a_bad_record_stops_after_the_good_ones(segmenter, record, message):
    output, error = render(segmenter, ['{"body": "好"}', record], field="body")
    assert output == '{"body": "好"}\n'
    assert error.startswith("in, line 2: ")
    assert message in error


def test_contradictory_options(segmenter):
    with pytest.raises(OptionError):
        Renderer(segmenter, format="conllu", search=True).check_options()


@pytest.mark.parametrize("delimiter", [" ", "", "\0", " | ", "／", "😀"])
def test_delimited_equals_joining_the_words(delimiter):
    rng, segmenter = random.Random(3), Segmenter(dictionary=["a b"])
    lines = [random_text(rng, rng.randrange(12)).replace("\n", " ") for _ in range(4000)]
    lines += [" ", "  好  ", "a b  ", "\x7f\x80\u07ff\u0800\uffff\U00010000\U0010ffff"]
    output = b"".join(
        render_delimited(segmenter.engine.segment_batch(lines).segmentation, delimiter)
    )
    assert output.decode().split("\n")[:-1] == [*map(delimiter.join, segmenter.cut_many(lines))]


@pytest.mark.parametrize("window", [1, 5, 64])
@pytest.mark.parametrize(
    "options",
    [
        {"format": "jsonl", "search": True},
        {"format": "conllu", "confidence": True},
        {"format": "bmes"},
    ],
)
def test_windows_of_tokens_change_nothing(monkeypatch, segmenter, lines, options, window):
    lines = [*lines[:30], "", "", "他毕业于北京大学" * 9, ""]
    whole = render(segmenter, lines, pos=True, **options)
    monkeypatch.setattr("hmmseg.output.columns._WINDOW_TOKENS", window)
    monkeypatch.setattr("hmmseg.output.renderer._PART_BYTES", 100)
    assert render(segmenter, lines, pos=True, **options) == whole


@pytest.mark.parametrize("format", ["jsonl", "conllu", "bmes"])
def test_a_long_line_takes_little_more_memory_than_its_words(monkeypatch, segmenter, format):
    monkeypatch.setattr("hmmseg.output.columns._WINDOW_TOKENS", 1000)
    monkeypatch.setattr("hmmseg.output.renderer._PART_BYTES", 1000)
    block = Block("我们在图书馆学习。" * 40_000 + "\n", "in", 1, 1)

    def measure_peak_bytes(work):
        tracemalloc.start()
        work()
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    token_bytes = measure_peak_bytes(lambda: segmenter.engine.segment_batch(block).analyze_tokens())

    def find_largest_part():
        return max(len(part[0].data) for part in Renderer(segmenter, format).render_blocks([block]))

    assert measure_peak_bytes(find_largest_part) < 2 * token_bytes
    assert find_largest_part() < 1_500_000  # CoNLL-U's `# text` is one part


@pytest.mark.parametrize(
    ("verb", "expected"),
    [
        ("VERB", [("PRON", None), ("VERB", None), ("PROPN", "nz")]),
        ("VV", [("_", "PRON"), ("_", "VV"), ("_", "nz")]),
    ],
)
def test_universal_tags_go_in_upos_whatever_a_dictionary_adds(verb, expected):
    model = train(write("corpus.txt", f"我/PRON 爱/{verb} 你/PRON\n" * 5))
    segmenter = Segmenter(model, dictionary=["云帆 nz"])
    [sentence] = conllu.parse(render(segmenter, ["我 爱 云帆"], format="conllu", pos=True))
    assert [(token["upos"], token["xpos"]) for token in sentence] == expected


def test_jsonl_escapes_line_separators_and_formats_large_offsets(segmenter):
    line = '\\"\x7f\x9b\b' + " " * 995 + "Visual\u2028Studio Visual\tStudio " + "a" * 9000
    output = render(segmenter, [line], format="jsonl")
    assert output[:-1].isprintable()
    assert [(*token.values(),) for token in json.loads(output)["tokens"]] == [
        token[:3] for token in segmenter.tokenize(line)
    ]
