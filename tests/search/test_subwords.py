import pytest

from hmmseg import Segmenter
from hmmseg.search.subwords import compute_shape, find_atoms, list_concatenations, normalize_term

JOINING_WEIGHTS = {"S": 1e-6, "B": 1e-6, "E": 1e-6, "M": 1e6}


def list_subwords(segmenter, word, **options):
    """Return the search tokens after `word`, which must be one token."""
    texts = [token.text for token in segmenter.cut_for_search(word, **options)]
    assert texts[0] == word
    return " ".join(texts[1:])


@pytest.fixture(scope="module")
def joining_segmenter(sample_model):
    """Knows few words, and has a boundary only where a rule forces one."""
    return Segmenter(sample_model, tag_weights=JOINING_WEIGHTS)


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("埃隆·马斯克", "埃隆 马斯克 马斯 斯克"),
        ("埃隆・北京", "埃隆 北京"),
        ("COVID-19", "COVID 19"),
        ("java.util.HashMap", "java util HashMap Hash Map"),
        ("TCP/IP", "TCP IP"),
        ("max_retry", "max retry"),
        ("2031-06-18", "2031 06 18"),
        ("卡拉OK", "卡拉 OK"),
        ("C++11", "C++ 11"),
        ("栖雾岭", "栖雾 雾岭"),
        ("getUserInfo", "getUser get UserInfo User Info"),
        ("XMLParser", "XML Parser"),
        ("Mate60Pro", "Mate60 Mate 60Pro 60 Pro"),
        ("47.35%", "47.35 47 35"),
        ("http://ab.cn/cd-ef", "http ab.cn ab cn cd-ef cd ef"),
        ("li.lei@ab.cn", "li.lei li lei ab.cn ab cn"),
        *[(word, "") for word in ["图书馆", "C++", "C#", "hello", "&nbsp;"]],
    ],
)
def test_subwords(word, expected, joining_segmenter):
    assert list_subwords(joining_segmenter, word) == expected


def test_known_words_may_span_scripts_but_not_split_a_segment(sample_model):
    segmenter = Segmenter(sample_model, dictionary=["A股市场abc", "A股", "市场", "场ab"])
    assert list_subwords(segmenter, "A股市场abc") == "A股 股市场 股市 市场 abc"


def test_a_banned_word_is_no_subword(sample_model):
    segmenter = Segmenter(sample_model, hints=["雾岭 0"], tag_weights=JOINING_WEIGHTS)
    assert list_subwords(segmenter, "栖雾岭") == "栖雾"


def test_the_dictionary_overrides_hints_on_known_words(sample_model):
    segmenter = Segmenter(sample_model, dictionary=["栖雾岭", "雾岭"], hints=["雾岭 0", "栖雾"])
    assert list_subwords(segmenter, "栖雾岭") == "栖雾 雾岭"


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("Wi-Fi", ["WiFi"]),
        ("a_b_c", ["ab", "abc", "bc"]),
        ("COVID-19", ["COVID19"]),
        ("1,000", ["1000"]),
        ("3.5", []),
        ("v3.5", []),
        ("https://ab.cn/cd", ["abcn"]),
    ],
)
def test_concatenations(word, expected):
    assert [text for text, _, _ in list_concatenations(word, compute_shape(word))] == expected


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("iPhone15Pro", "iPhone 15 Pro"),
        ("C++11", "C++ 11"),
        ("a#b", "a b"),
        ("v1.2.3", "v 1.2 2.3"),
    ],
)
def test_atoms(word, expected):
    assert " ".join(word[start:end] for start, end in find_atoms(word)) == expected


def test_normalize_term():
    assert normalize_term("Ｃafe\u0301 ﬁleⅡ’ß國") == "caféfileii'ss国"


@pytest.mark.parametrize("unit", ["aB", "a-", "1.", "a1"])
def test_the_number_of_terms_is_linear_in_the_length_of_a_word(unit, joining_segmenter):
    word = unit * 1000
    assert len(joining_segmenter.search_terms(word)) < 10 * len(word)
