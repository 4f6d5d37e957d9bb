import json
import random
import re
import uuid
from itertools import accumulate

import numpy as np
import pytest

from hmmseg import Model, Segmenter, split_sentences
from hmmseg.model.registry import BUNDLED_PATHS
from hmmseg.text.addresses import constrain_addresses
from hmmseg.text.characters import CHARACTER_CLASSES, normalize_characters, to_code_points, to_text
from hmmseg.text.constraints import JOINED
from hmmseg.text.rules import compute_rule_constraints, mark_rule_decided_words
from tests.conftest import ROOT, write
from tests.reference import random_text, solid

CASES = [
    json.loads(line) for line in (ROOT / "tests/data/cases.jsonl").read_text("utf-8").splitlines()
]


def passes_case(case, model=None, *, check_search=True):
    """Return whether `model` meets the expectations of a line of cases.jsonl."""
    if "sentences" in case and split_sentences(case["text"]) != case["sentences"]:
        return False
    lists = {
        key: write(f"{key}.txt", "\n".join(case[key])) for key in ("dict", "hints") if key in case
    }
    segmenter = Segmenter(model, dictionary=lists.get("dict"), hints=lists.get("hints"))
    tokens = segmenter.tokenize(case["text"])
    words = {token.text for token in tokens}
    boundaries = {token.start for token in tokens} | {token.end for token in tokens}
    expected_boundaries = {
        case["text"].index(cut.replace("|", "")) + cut.index("|") for cut in case.get("cut", [])
    }
    if check_search and "search" in case:
        search_words = {token.text for token in segmenter.cut_for_search(case["text"])}
        if not set(case["search"]) <= search_words:
            return False
    return (
        set(case["whole"]) <= words
        and words.isdisjoint(case.get("never", []))
        and expected_boundaries <= boundaries
    )


@pytest.fixture(scope="module", params=sorted(BUNDLED_PATHS))
def bundled_model(request):
    return request.param, Model.load(request.param)


@pytest.mark.parametrize(
    "case", [c for c in CASES if c["group"] in ("rule", "sentences")], ids=lambda c: c["id"]
)
def test_rule_case(case, bundled_model):
    name, model = bundled_model
    if name == "ud":  # its standard splits these words, and no rule should overrule a standard
        case = case | {"whole": [w for w in case["whole"] if w not in ("10月", "图书\u200b馆")]}
    assert passes_case(case, model)


WHOLE = [
    "47.35", "98.6%", "2,480,915", "２，４８０，９１５", "３．１４", "１２％", "12:30",
    "192.168.0.1", "1e-5", "6.02E23", "2.5e+10", "RTX4090Ti", "a1234567b",
    "café", "cafe\u0301s", "спасибо", "감사합니다", "don't", "H5N1", "MP3", "हिन्दी",
    "https://example.com/a_(b)?x=1&y=%E4#top", "www.example.museum/a", "163.com",
    "a.b+c@mail.example.org",
    "👨‍👩‍👧‍👦", "👍🏽", "🇨🇳", "1️⃣", "❤️", "🏴󠁧󠁢󠁳󠁣󠁴󠁿", "葛\U000e0100", "……", "——",
    "2031-06-18", "7-18", "3.5-4.5", "010-00000000", "２０３１－０６－１８", "-5", "−0.5", "5G",
    "CO₂", "H₂O", "Ca²⁺", "10⁻³", "¹⁴C", "C++", "C++11", "C#", "GPT-4o", "COVID-19", "COVID‑19",
    "max_retry_count", "__init__", "report_v2.pdf", "2024.xlsx", ".NET", ".pdf", "ASP.NET",
    "v2.10.3", "Llama-3.1-70", "s3://b", "git+https://a.cn/b", "socks5://a:1080",
    "www.example.com?x=1", "http://a.cn/?a[b]=1&c[]=2", "http://[::1]:80/a",
    "6cff30a", "123abcd", "1920x1080", "3dsmax", "7b-chat", "GPT-35t", "v1_70b",
    "三点六五", "十二點〇五", "零点五", "˙ㄉㄜ", "ㄇㄚ˙", "ㄇㄚˇ",
    "&nbsp;", "&#8230;", "&#x4E2D;", "<p>", "</h1>", "<br/>", "<dc:title>", "<!--", "-->",
    "http://a.cn/?a=1&amp;b=2",
]  # fmt: skip


@pytest.mark.parametrize("unit", WHOLE)
def test_never_cut_inside_whatever_the_model_prefers(unit, sample_model):
    splitter = Segmenter(sample_model, tag_weights={"S": 1e6})
    assert splitter.cut(f"见{unit}好") == ["见", unit, "好"]


@pytest.mark.parametrize("weight", [1e-6, 1e6])
@pytest.mark.parametrize(
    "text",
    [
        "8:30|-|17:00", "8|-|9:30", "4月1日|-|10月", "3万|-|5万", "10公里|-|20公里", "10%|-|20%",
        "5kg|-|10kg", "5℃|-|8℃", "三月下旬|-|4月", "十|-|12", "(1)|-|5", "1|-|-|5", "８日|－|９日",
        "Node.js|/|ASP.NET", "C++|/|C#", "http://a.cn/x|[|doge|]", "www.a.com|?|Yes",
        "铀|-|235", "”|-|2",
        "是|-5", "1月为|-5", "12月最低|-5", "3|=|-2", "好|。|¹",
    ],
)  # fmt: skip
def test_connectors_whatever_the_model_prefers(text, weight, sample_model):
    segmenter = Segmenter(sample_model, tag_weights={"S": weight})
    cut = "|".join(segmenter.cut(text.replace("|", "")))
    assert re.findall(r".?[-－/[?¹].?", cut) == re.findall(r".?[-－/[?¹].?", text)


@pytest.mark.parametrize("weight", [1e-6, 1e6])
@pytest.mark.parametrize(
    "marked",
    [
        "12GB|+|512GB", "8|+|256GB", "Ctrl|+|C", "C|/|Rust|/|Zig", "C|/|Go|/|R", "Python|/|C",
        "x86|/|x64", "8GB|/|256GB", "5cm|×|10cm", "TiO₂|膜", "(OH)|₃|等", "\uf0b7|会", "a|&nbsp;|b",
        "x|<br>|y", "<b>|1|</b>", "&lt;|&gt;", "<!--|-->", "http://a.cn/x|&nbsp;|y",
        "List|<|String|>", "Jerry|;",
    ],
)  # fmt: skip
def test_forced_boundaries_whatever_the_model_prefers(marked, weight, sample_model):
    segmenter = Segmenter(sample_model, tag_weights={"S": weight})
    ends = {token.end for token in segmenter.tokenize(marked.replace("|", ""))}
    assert set(accumulate(map(len, marked.split("|")))) <= ends


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("高三点六五米", "三点六五"),
        ("长三点五米", "三点五"),
        ("百分之十二点五的", "十二点五"),
        ("八点零五分", None),
        ("三点二十", None),
        ("三点一刻", None),
        ("这一点一定", None),
        ("一点一点", None),
        ("Tom&Jerry;", "Tom Jerry"),
        ("重50kg", "50 kg"),
        ("重5-10kg", "5-10 kg"),
    ],
)
@pytest.mark.parametrize("padding", ["", "好" * 3000], ids=["short", "long"])
def test_rules_join_no_more_than_they_should(text, expected, padding):
    text = f"{padding}{text}\n"
    codes = to_code_points(text)
    is_joined = compute_rule_constraints(text, codes, CHARACTER_CLASSES[codes]) >= JOINED
    spans = [run.span() for run in re.finditer(b"\1+\0", is_joined.tobytes())]
    assert (" ".join(text[start:end] for start, end in spans) or None) == expected


def test_uuids_and_hashes_are_whole(sample_model):
    rng = random.Random(0)
    identifiers = [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(1000)]
    identifiers += [f"{rng.getrandbits(28):07x}" for _ in range(1000)]
    identifiers += [identifier.upper() for identifier in identifiers]
    splitter = Segmenter(sample_model, tag_weights={"S": 1e6})
    assert splitter.cut("见".join(identifiers))[::2] == identifiers


def test_no_punct_drops_markup_and_text_pictographs(sample_model):
    segmenter = Segmenter(sample_model, punctuation=False)
    text = "<p>好&nbsp;</p><!--‼©®▪▶-->▶\ufe0f👍☝🏽½ a<br/>"
    expected = ["好", "▶\ufe0f", "👍", "☝🏽", "½", "a"]
    assert segmenter.cut(text) == expected
    assert segmenter.cut(text * 10) == expected * 10
    assert segmenter.cut("<p>好&nbsp;©-->") == ["好"]


def test_rule_decided_words():
    decided = [
        "a@b.cn",
        "ｗｗｗ．ａ．ｃｏｍ",
        "13800000000",
        "０１０—６２７５",
        "11010X777",
    ]
    others = ["1998年", "3.14", "图书馆", "Node.js", ""]
    assert mark_rule_decided_words(decided + others).tolist() == [True] * 5 + [False] * 5


def test_rules_do_not_depend_on_the_batch(segmenter):
    rng = random.Random(0)
    pieces = [*"-_+#./:0aN日是好 ²\u20e3\u200b", "a@b.cn", "s3://b", "NET", "著作", "國"]
    pieces += ["1.2", "12", "1,000", "，"]
    pieces += ["三点五", "三个五", "米", "<p>", "-->", "--。", "&lt;", "℃"]
    texts = ["".join(rng.choices(pieces, k=rng.randint(1, 6))) for _ in range(1500)]
    texts.append("a@b.cn\u20e3")
    assert list(segmenter.cut_many(texts)) == [segmenter.cut(text) for text in texts]


def test_radicals_are_read_as_their_ideographs(segmenter):
    assert (
        to_text(normalize_characters(to_code_points("⽅⾼⼯⻓⻔⻘⾭⼾⻄⺠⾞")))
        == "方高工长门青青户西民车"
    )
    assert segmenter.cut("⻄⽅的⻘年") == ["⻄⽅", "的", "⻘年"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("100，200", ["100", "，", "200"]),
        ("2019,2020", ["2019", ",", "2020"]),
        ("共3.14.", ["共", "3.14", "."]),
        ("🇨🇳🇺🇸🇯", ["🇨🇳", "🇺🇸", "🇯"]),
        ("1️⃣2️⃣👍👍", ["1️⃣", "2️⃣", "👍", "👍"]),
        ("(http://a.cn/x).", ["(", "http://a.cn/x", ")", "."]),
        ("a \u0301b", ["a", "\u0301", "b"]),
        ("好\0\0", ["好", "\0", "\0"]),
        ("", []),
        (" \n\u3000", []),
    ],
)
def test_cuts_that_rules_force(text, words, segmenter):
    assert segmenter.cut(text) == words


@pytest.mark.parametrize("unit", ["a.com.", "www.", "a@b.cn", "a@b.cn.", "http://a"])
def test_runs_of_addresses_are_not_scanned_again_and_again(unit):
    class CountingString(str):
        copied = 0

        def __getitem__(self, part):
            self.copied += len(found := super().__getitem__(part))
            return found

    text = CountingString(unit * 500 + "\n")
    constrain_addresses(text, np.zeros(len(text), np.uint8))
    assert 0 < text.copied <= 4 * len(text)


@pytest.mark.parametrize("padding", ["", "很" * 30])
def test_thousands_of_connectors_are_classified_as_they_are_alone(padding, segmenter):
    rng = random.Random(0)
    pieces = [*"-_+#./0aN日是", "NET", "a@b.cn"]
    lines = [padding + "".join(rng.choices(pieces, k=rng.randint(1, 12))) for _ in range(700)]
    assert list(segmenter.cut_many(lines * 3)) == [segmenter.cut(line) for line in lines] * 3


def test_tokens_hold_every_character_in_place(segmenter):
    rng = random.Random(0)
    for length in [*range(1, 12)] * 40 + [40] * 100 + [3000] * 5:
        text = random_text(rng, length, surrogates=True)
        tokens = segmenter.tokenize(text)
        assert [token.text for token in tokens] == segmenter.cut(text)
        assert solid(token.text for token in tokens) == solid(text)
        assert all(text[token.start : token.end] == token.text for token in tokens)


def test_traditional_text_is_cut_like_simplified(segmenter, sample_model):
    for each in (segmenter, Segmenter(sample_model)):
        assert (
            each.cut("老師建議我們認真閱讀這篇文章")
            == "老師 建議 我們 認真 閱讀 這 篇 文章".split()
        )
