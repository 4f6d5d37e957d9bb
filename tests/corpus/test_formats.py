import json

import pytest

from hmmseg import InputError
from hmmseg.corpus.formats import join_split_names, restore_text
from hmmseg.corpus.reader import Corpus
from tests.conftest import write

CONLLU = """# text = 我爱书
1-2\t我爱\t_\t_\t_\t_\t_\t_\t_\t_
1\t我\t我\tPRON\tPN\t_\t2\tnsubj\t_\t_
2\t爱\t爱\tVERB\tVV\t_\t0\troot\t_\t_
3\t#\t#\tSYM\tPU\t_\t2\tobj\t_\t_
"""
FORMATS = [
    (
        "tagged",
        "19980101-01-001-001/m  [中国/ns  政府/n]nt  上{shang4}/f\n",
        "中国 政府 上",
        "ns n f",
    ),
    (
        "tagged",
        "[[南方/s 电网/n]/nz 学院/nis]/nt [/w 1/3/m //w ]/w\n",
        "南方 电网 学院 [ 1/3 / ]",
        "s n nis w m w w",
    ),
    ("tagged", "中国_NR 很_AD 大_VA\n", "中国 很 大", "NR AD VA"),
    ("tagged", "用/p Visual Studio/nz 写/v 书/n\n", "用 Visual Studio 写 书", "p nz nz v n"),
    ("words", "约\u30001/2\t的  km/h 速度\n", "约 1/2 的 km/h 速度", None),
    ("tagged", "北京 大学 医院/nt\n", "北京 大学 医院", "nt nt nt"),
    ("tagged", "Hi/nx/0.9000 [笑]/n/1.0000\n", "Hi [笑]", "nx n"),
    ("words", "学习/0.9000 中文/1.0000\n", "学习 中文", None),
    ("words", "男 / 女 比例\n", "男 / 女 比例", None),
    ("jsonl", '{"tokens": [{"text": "A 股", "start": 0, "end": 3, "pos": "n"}]}\n', "A 股", "n n"),
    ("conllu", CONLLU, "我 爱 #", "PRON VERB SYM"),
    ("bmes", "图\tB\n书\tI\n馆\tE\n大 S\n", "图书馆 大", None),
    ("bmes", "中\tB-ns\n国\tE-ns\n大\tS-a\n", "中国 大", "ns a"),
    ("conllu", "中国\tNR\t2\tSUB\n#\tPU\t0\tROOT\n", "中国 #", "NR PU"),
    ("conllu", "中国 NR 2 SUB\n大 VA 0 ROOT\n", "中国 大", "NR VA"),
    ("conllu", "1\t中国\tNR\t2\n2\t大\tVA\t0\n", "中国 大", "NR VA"),
    ("conllu", "1\t中国\t中国\tn\tns\t_\t0\t核心成分\n", "中国", "n"),
    ("conllu", "1 中国 _ NR NR _ 0 ROOT\n", "中国", "NR"),
    ("conllu", "1\t中国\t中国\t中国\tNR\tNN\t_\t_\t0\t0\tROOT\tROOT\t_\t_\n", "中国", "NR"),
    ("conllu", "# global.columns = ID UPOS FORM\n1\tPROPN\t中国\n", "中国", "PROPN"),
    ("conllu", f"# {'licence ' * 100}\n" * 250 + CONLLU, "我 爱 #", "PRON VERB SYM"),
    (
        "treebank",
        "(IP (NR 中国) (VP (-NONE- *pro*) (VA 大)) (PU -LRB-))\n",
        "中国 大 (",
        "NR VA PU",
    ),
    ("treebank", "<S ID=1>\n( (IP (NP (NR 中国))\n  (PU ))\n))\n</S>\n", "中国 )", "NR PU"),
    ("words", "( 1 ) 我们 学习\n", "( 1 ) 我们 学习", None),
    ("words", "1\t我们\t在\t学习\t中文\n", "1 我们 在 学习 中文", None),
    ("words", "#话题# 很 好\n", "#话题# 很 好", None),
]


@pytest.mark.parametrize(("format", "text", "words", "tags"), FORMATS)
@pytest.mark.parametrize("start", ["", "\ufeff\n"])
@pytest.mark.parametrize("end", ["\n", "\r\n", " \r"])
def test_formats_are_detected_and_parsed(format, text, words, tags, start, end):
    corpus = Corpus(write("in.txt", start + text.replace("\n", end)))
    [sentence] = [sentence for sentence in corpus if sentence.words]
    assert corpus.format == format
    assert " ".join(sentence.words) == words
    assert (sentence.tags and " ".join(sentence.tags)) == tags


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("今天下午的天气很好，我们去公园。\n", "line 1: .*unsegmented"),
        ("我/r 爱/v 书/n\n他/r 来/v 了\n", "line 2: '了' is not in word/tag form"),
        ("我 爱 书\n" * 300 + "他/r 来/v\n", "line 301: word/tag tokens"),
        ("我 爱 书\n他 来\n他_PN 来_VV\n", "line 3: word/tag tokens"),
        ("我/r 爱/v 书/n\n他/r 来 了/u\n", "line 2: '来' is not in word/tag form"),
        *(
            (before + f"{mark.join(words)}\n" * 3, f"line {line}: words seem to be joined")
            for mark in [" / ", "/ ", " | ", ", "]
            for words in [["我们", "在", "学习", "中文"]]
            for before, line in [("", 1), ("我 爱 书\n" * 300, 301)]
        ),
        ("我们/r / 学习/v\n", "line 1: words seem to be joined by '/'"),
        ("我 爱 书\n" * 300 + "今天天气很好。\n", "line 301: .*unsegmented"),
        ("我 爱 书\n" * 300 + "我们在图书馆学习\n\n" * 3, "line 301: .*unsegmented"),
        ("我 爱 书\n" * 300 + '{"tokens": []}\n', "line 301: JSON"),
        ('[\n {\n  "tokens": [\n', "line 3: JSON"),
        ("我们\n学习\n" * 20, "each line has one word"),
        ('{"body": "我们 学习"}\n', "line 1: not the JSON"),
        ('{"tokens": [{"text": 1}]}\n', "line 1: not the JSON"),
        (
            '{"tokens": [{"text": "大", "start": 0, "end": 1}, '
            '{"text": "大学", "start": 0, "end": 2}]}',
            "without --search",
        ),
        ("我/B 们/E 好/S\n", "its position in a word"),
        *(
            (f"我们{tag} 学习{tag}\n", "seems to hold tags")
            for tag in ["|r", "#PN", "(Nh)", ",B", "/代词", "/r/0.99"]
        ),
        ("中国\tns\n很\td\n大\ta\n", "a word and its tags on each line"),
        *(
            ("".join(map(row.format, "北京大", labels, strict=True)), "line 1: .*and its label")
            for row in ["{1}\t{0}\n", "{};{}\n", '"{}"\t"{}"\n']
            for labels in ["BES", ["B-LOC", "I-LOC", "O"]]
        ),
        ("中\tB\n国\tE\n大\tX\n", "line 3: expected a character"),
        ("中\tB\n国\tE\n大\tE\n", "line 3: E continues a word"),
        (CONLLU + "4\t书\n", "line 6: not a CoNLL-U row"),
        ("1\t中国\t_\tNR\t0\tROOT\n", "line 1: .*6 CoNLL columns.*global.columns"),
        ("# global.columns = ID UPOS\n1\tX\n", "line 2: cannot tell which"),
        ("(IP (NR 中国)\n(VA 大)\n", "line 1: .*closing bracket"),
        ("(IP (NR 中国))\n(IP (NR 中国) 大)\n", "line 2: not a bracketed tree"),
        ("中 B-LOC\n国 I-LOC\n大 O\n好\n", "line 4: expected a token and a label"),
        ("id,text\n1,我们 学习\n2,他们 来 了\n", "--field"),
        ("id\ttext\n1\t我们 学习\n2\t他们 来 了\n", "--field"),
        *(
            (json.dumps({"text": "去北京", "entities": entities}), message)
            for entities, message in [
                ([{"text": "北京", "start": 0, "end": 2, "type": "LOC"}], "has '去北'"),
                ([{"start": 1, "end": 4, "type": "LOC"}], "end=4"),
                ([{"start": n, "end": 3, "type": "LOC"} for n in (0, 1)], "overlaps"),
                ([{"start": 1, "end": 3, "type": "A B"}], "single word"),
                ([{"start": 1, "end": 3}], "not the JSON"),
            ]
        ),
        ('{"entities": []}', '"text" and "entities"'),
    ],
)
def test_malformed_corpora_are_rejected(text, message):
    with pytest.raises(InputError, match=message):
        list(Corpus(write("in.txt", text)))


def test_one_long_name_or_menu_is_accepted():
    text = "我 爱 书\n" * 300 + "中华人民共和国国务院\n我 来\n首页 / 新闻 / 体育\n我 来\n" * 3
    assert len(list(Corpus(write("in.txt", text)))) == 312


def test_format_overrides_detection():
    [sentence] = Corpus(write("in.txt", "元/kg 米/s"), format="words")
    assert sentence.words == ["元/kg", "米/s"]


def test_join_split_names():
    text = "王/nr 小明/nr 李/nr 华/nr 欧阳/nr 修/nr 和/c 克林顿/nr 布莱尔/nr "
    text += "钟/nrf 敬之/nrg 老/h 王/nr"
    [sentence] = Corpus(write("in.txt", text))
    assert (
        join_split_names(sentence).words
        == "王小明 李华 欧阳修 和 克林顿 布莱尔 钟敬之 老 王".split()
    )


def test_spacing_survives_ranges_and_joined_names():
    rows = [
        "1-2 我爱 _ _",
        "1 我 r _",
        "2 爱 v _",
        "3 王 nr SpaceAfter=No",
        "4 明 nr _",
        "5 啊 y _",
    ]
    template = "{}\t{}\t_\t_\t{}\t_\t_\t_\t_\t{}\n"
    [sentence] = Corpus(write("in.conllu", [template.format(*row.split()) for row in rows]))
    assert restore_text(sentence) == restore_text(join_split_names(sentence)) == "我爱 王明 啊"


def test_only_the_attribute_space_after_removes_a_space():
    rows = [("a", "CorrectSpaceAfter=No"), ("b", "X=1|SpaceAfter=No"), ("书", "_")]
    lines = [f"{n}\t{form}\t_\t_\t_\t_\t_\t_\t_\t{misc}\n" for n, (form, misc) in enumerate(rows)]
    assert [*map(restore_text, Corpus(write("in.conllu", lines)))] == ["a b书"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[[南方/s 电网/n]/nt [上海/ns 分部/n]ns]/nt", [(0, 8, "ORG")]),
        ("京 S-LOC\n沪 E-LOC\n深 I-LOC\n好 O", [(0, 1, "LOC"), (1, 2, "LOC"), (2, 3, "LOC")]),
    ],
)
def test_entity_spans_are_disjoint(text, expected):
    [sentence] = Corpus(write("in.txt", text))
    assert sentence.entities == expected
