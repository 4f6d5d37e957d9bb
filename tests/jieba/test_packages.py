"""Packages that were written for jieba."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from hmmseg import jieba
from tests.conftest import write


def run_python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_only_install_takes_jiebas_name():
    program = """
import sys
from hmmseg import jieba as ours
assert ours.lcut("a") and "jieba" not in sys.modules and "whoosh" not in sys.modules
ours.install()
import jieba, jieba.analyse, jieba.posseg as pseg
from jieba.analyse import extract_tags
from jieba.analyse.tfidf import IDFLoader, TFIDF
from jieba.analyse.textrank import TextRank
assert TFIDF is ours.analyse.TFIDF and jieba.analyse.tfidf == extract_tags
jieba.add_word("a b", tag="t")
assert jieba is ours and pseg is ours.posseg and extract_tags("a b") == ["a b"]
assert list(jieba.cut(b"a b", cut_all=False)) == ["a b"] and pseg.lcut("a b")[0].flag == "t"
"""
    run_python("-c", program)


def test_whoosh(tmp_path):
    pytest.importorskip("whoosh")
    from whoosh import fields, index, qparser

    schema = fields.Schema(body=fields.TEXT(stored=True, analyzer=jieba.analyse.ChineseAnalyzer()))
    with index.create_in(tmp_path, schema).writer() as writer:
        writer.add_document(body="他在北京大学的图书馆。")
        writer.add_document(body="上海的 Shoes……")
    with index.open_dir(tmp_path).searcher() as searcher:

        def search_highlights(query):
            hits = searcher.search(qparser.QueryParser("body", schema).parse(query))
            return [hit.highlights("body") for hit in hits]

        assert ">北京</b>" in search_highlights("北京")[0]
        assert ">Shoes</b>" in search_highlights("上海 shoe")[0]
        assert [
            len(search_highlights(query)) for query in ("北京大学", "的", "……", "北京 上海")
        ] == [
            1,
            0,
            0,
            0,
        ]


def test_sphinx():
    pytest.importorskip("sphinx")
    write("conf.py", "from hmmseg import jieba\njieba.install()\nlanguage = 'zh_CN'\n")
    write("index.rst", "Title\n=====\n\n2024年他在北京大学。\n")
    run_python("-m", "sphinx", "-q", ".", "site")
    script = Path("site/searchindex.js").read_text("utf-8")
    terms = json.loads(script[script.index("(") + 1 : script.rindex(")")])["terms"]
    assert {"北京", "北京大学", "2024年"} <= set(terms)  # jieba itself never gives the last


def test_rouge_chinese():
    rouge = pytest.importorskip("rouge_chinese").Rouge()
    summary, reference = (" ".join(jieba.cut(text)) for text in ("我们在图书馆", "他们在图书馆"))
    assert rouge.get_scores(summary, reference)[0]["rouge-1"]["r"] == pytest.approx(2 / 3)


def test_textrank4zh():
    pytest.importorskip("textrank4zh")
    program = """
from hmmseg import jieba
jieba.install()
import networkx, textrank4zh
networkx.from_numpy_matrix = networkx.from_numpy_array  # which networkx 3 removed
ranker = textrank4zh.TextRank4Keyword()
ranker.analyze("医院和图书馆。学校和图书馆。2024年的图书馆。")
words = [item.word for item in ranker.get_keywords(9)]
assert words[0] == "图书馆" and "2024年" in words, words
"""
    run_python(write("program.py", program))
