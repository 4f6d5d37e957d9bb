import inspect
import io
import pickle
import random
from importlib import import_module
from operator import attrgetter
from types import GeneratorType

import pytest

import hmmseg
from hmmseg import jieba
from hmmseg.jieba.dictionary import UserWords
from tests.conftest import write

PIECES = [*"台中平好用户 \t\r\n\u200b\u3000，aB1.😀\0\ud800\u0301", "\r\n", "图书馆", "a b"]


@pytest.mark.parametrize(
    "name",
    "cut cut_for_search tokenize Tokenizer load_userdict add_word del_word suggest_freq initialize "
    "set_dictionary enable_parallel disable_parallel setLogLevel get_FREQ posseg.cut posseg.lcut "
    "posseg.pair posseg.POSTokenizer analyse.extract_tags analyse.textrank analyse.set_stop_words "
    "analyse.set_idf_path analyse.TFIDF analyse.TextRank".split(),
)
@pytest.mark.filterwarnings("ignore::ResourceWarning")  # jieba leaves its IDF file open
def test_signatures_are_jiebas(name):
    import_module("jieba.analyse")
    ours, theirs = (
        [
            (p.name, p.default)
            for p in inspect.signature(attrgetter(name)(module)).parameters.values()
            if p.kind != p.KEYWORD_ONLY
        ]
        for module in (jieba, import_module("jieba"))
    )
    assert ours == theirs


def test_words_are_the_engines(segmenter, reviews):
    for text in reviews[:50]:
        text = text.replace("·", "")
        assert [word for word in jieba.cut(text) if word.strip()] == segmenter.cut(text)


def test_a_middle_dot_is_a_token_unless_an_entry_holds_it(tokenizer):
    assert tokenizer.lcut("·埃隆·马斯克·") == ["·", "埃隆", "·", "马斯克", "·"]
    tokenizer.add_word("埃隆·马斯克")
    assert tokenizer.lcut("埃隆·马斯克") == ["埃隆·马斯克"]


def test_search_mode_counts_an_unknown_word_twice(sample_model):
    tokenizer = jieba.Tokenizer(model=sample_model)
    terms = tokenizer.lcut_for_search("三点六五，学习")  # a rule joins the number
    assert (terms.count("三点六五"), terms.count("学习")) == (2, 1)
    tokenizer.add_word("三点六五")
    assert tokenizer.lcut_for_search("三点六五").count("三点六五") == 1


def test_a_general_dictionary_leaves_known_words_to_the_model(tokenizer):
    entries = ["中将 900000", "比赛中 900000", "云原生 900000"]
    characters = [f"{chr(code)} 5" for code in range(0x3400, 0x3400 + 1000)]
    tokenizer.load_userdict(entries + characters)
    assert tokenizer.lcut("他们中将会") == ["他们", "中", "将", "会"]
    tokenizer.load_userdict(entries)
    assert tokenizer.lcut("他们中将会") == ["他们", "中将", "会"]


def test_a_suggested_frequency_joins_its_word(tokenizer):
    tokenizer.add_word("我的", tokenizer.suggest_freq("我的"))
    assert tokenizer.lcut("我的书") == ["我的", "书"]
    tokenizer.add_word("我的", tokenizer.FREQ["我的"] // 10)
    assert tokenizer.lcut("我的书") == ["我", "的", "书"]


def test_self_overlapping_entries_take_linear_work(tokenizer):
    class CountingString(str):
        copied = 0

        def __getitem__(self, index):
            self.copied += len(part := super().__getitem__(index))
            return part

    tokenizer.add_word("a" * 3)
    tokenizer.add_word("哈" * 3)
    for character in "a哈":  # the rules make one token of the letters
        text = CountingString(character * 1000)
        assert "".join(tokenizer.lcut(text)) == text
        assert text.copied < 30 * len(text)


def test_a_call_sees_the_old_dictionary_or_the_new(tokenizer, monkeypatch):
    tokenizer.set_dictionary(write("old.txt", "我们学习\n在图书馆\n"))
    results, add = [], UserWords.add

    def add_and_cut(*arguments):
        add(*arguments)
        results.append(tokenizer.lcut("我们学习在图书馆"))

    monkeypatch.setattr(UserWords, "add", add_and_cut)
    tokenizer.set_dictionary(write("new.txt", "我们\n学习在图书馆\n"))
    assert results == [["我们学习", "在图书馆"]] * 2
    assert tokenizer.lcut("我们学习在图书馆") == ["我们", "学习在图书馆"]


def test_attributes_that_programs_use(tokenizer):
    assert (tokenizer.tmp_dir, tokenizer.cache_file, tokenizer.initialized) == (None, None, False)
    total = tokenizer.total
    tokenizer.add_word("我们学习", 7000)
    assert (tokenizer.lcut("我们学习"), tokenizer.total) == (["我们学习"], total + 7000)
    tokenizer.initialized = False
    assert not tokenizer.initialized
    assert (tokenizer.lcut("我们学习"), tokenizer.total) == (["我们", "学习"], total)


def test_return_types():
    for function in (jieba.cut, jieba.cut_for_search, jieba.tokenize, jieba.posseg.cut):
        assert isinstance(function("你好"), GeneratorType)
        assert list(function("")) == []
        assert list(function("你好 a".encode())) == list(function("你好 a"))
    assert jieba.lcut("你好  a\r\n\n") == ["你好", " ", " ", "a", "\r\n", "\n"]
    assert list(jieba.tokenize("你好 a")) == [("你好", 0, 2), (" ", 2, 3), ("a", 3, 4)]


def test_bad_input_is_named(tokenizer):
    with pytest.raises(ValueError, match="not UTF-8"):
        jieba.lcut("你好".encode("gbk"))
    with pytest.raises(TypeError, match="not float"):
        jieba.lcut(float("nan"))
    with pytest.raises(ValueError, match="0 or more"):
        tokenizer.add_word("你好", -1)
    with pytest.raises(ValueError, match=r"gbk\.txt, line 2"):
        tokenizer.load_userdict(write("gbk.txt", "a b c\n云原生\n", "gbk"))
    assert tokenizer.lcut("a b c")[0] == "a"
    with pytest.raises(FileNotFoundError):
        tokenizer.load_userdict("missing.txt")


def test_no_character_is_lost_whatever_the_entries():
    rng = random.Random(0)
    for _ in range(150):
        tokenizer, text = jieba.Tokenizer(), "".join(rng.choices(PIECES, k=rng.randrange(20)))
        for _ in range(4):
            start = rng.randrange(len(text) + 1)
            tokenizer.add_word(text[start : start + rng.randrange(5)], rng.choice([None, 0, 10**9]))
        words = tokenizer.lcut(text)
        assert "".join(words) == text
        assert all(words)
        assert [p.word for p in jieba.posseg.POSTokenizer(tokenizer).cut(text)] == words
        tokens = list(tokenizer.tokenize(text, "search"))
        assert [text[start:end] for _, start, end in tokens] == tokenizer.lcut_for_search(text)
        assert set("".join(tokenizer.cut(text, cut_all=True))) == set(text)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("台中", "我|去|台中"),
        ("台中", "平台|中|的|数据"),
        ("好用 300", "做好|用户"),
        ("研究生", "研究|生命|的|起源"),
        ("图书", "在|图书馆"),
        ("在图书馆", "我们|在图书馆"),
        ("在图书馆 1", "我们|在|图书馆"),
        ("在图书馆 5000", "我们|在图书馆"),
        ("江大桥 20000", "南京市|长江|大桥"),
        ("中将 1", "比赛|中|将|会"),
        ("中将", "比赛|中将|会"),
        ("云原生 3 n", "云原生"),
        ("machine learning", "用|machine learning"),
        ("Edu Trust认证 2000", "有|Edu Trust认证"),
        ("easy_install 3 eng", "用|easy_install"),
        ("你好,世界", "说|你好,世界"),
        ("Java", "用|JavaScript"),
        ("大魔法师图书", "大魔法师图书|馆"),
        ("台中 1000000000000000", "平|台中|的|数据"),
    ],
)
def test_an_entry_is_strong_evidence(tokenizer, entry, expected):
    tokenizer.load_userdict([entry])
    assert tokenizer.lcut(expected.replace("|", "")) == expected.split("|")


def test_an_entry_cuts_through_a_word_that_the_model_made_up(tokenizer):
    tokenizer.add_word("热合曼")
    assert tokenizer.lcut("他叫阿卜杜热合曼")[-1] == "热合曼"


def test_of_overlapping_entries_the_longer_then_the_commoner_wins(tokenizer):
    tokenizer.load_userdict(["我们学习 5", "学习中文 5000"])
    assert tokenizer.lcut("我们学习中文") == ["我们", "学习中文"]
    tokenizer.add_word("在我们学习", 5000)
    assert tokenizer.lcut("在我们学习中文") == ["在我们学习", "中文"]


def test_forbidding_and_splitting(tokenizer):
    tokenizer.del_word("图书馆")
    assert tokenizer.lcut("在图书馆") == ["在", "图书", "馆"]
    assert "图书馆" not in tokenizer.lcut("在图书馆", cut_all=True)
    assert tokenizer.suggest_freq(("图", "书馆"), True) == tokenizer.FREQ["图书馆"] == 0
    assert tokenizer.lcut("在图书馆") == ["在", "图", "书馆"]
    assert tokenizer.suggest_freq("在图书馆") > 0
    assert "在图书馆" not in tokenizer.FREQ
    tokenizer.suggest_freq("图书馆", tune=True)
    assert tokenizer.lcut("在图书馆") == ["在", "图书馆"]
    tokenizer.del_word("图书")
    assert "图书" not in tokenizer.lcut_for_search("在图书馆")


def test_adding_a_word_rebuilds_nothing_and_stays_local(tokenizer):
    segmenter = tokenizer.segmenter
    tokenizer.add_word("我们学习")
    assert tokenizer.lcut("我们学习") == ["我们学习"]
    assert tokenizer.segmenter is segmenter
    assert jieba.lcut("我们学习") == hmmseg.cut("我们学习") == ["我们", "学习"]
    assert pickle.loads(pickle.dumps(tokenizer.lcut))("我们学习") == ["我们学习"]


@pytest.mark.parametrize("form", ["str", "path", "text", "binary"])
def test_dictionary_files(tokenizer, form):
    content = "\ufeff我们学习 7 nz\r\n\r\n在图书馆\t9\r\niPhone 15\r\n图书馆 0\r\n"
    path = write("words.txt", content)
    files = {
        "str": str(path),
        "path": path,
        "text": io.StringIO(content),
        "binary": io.BytesIO(content.encode()),
    }
    tokenizer.load_userdict(files[form])
    assert [*map(tokenizer.FREQ.get, ["我们学习", "在图书馆", "iPhone", "图书馆"])] == [7, 9, 15, 0]
    assert tokenizer.user_word_tag_tab == {"我们学习": "nz"}


def test_a_main_dictionary_replaces_the_entries(tokenizer):
    tokenizer.add_word("我们学习")
    tokenizer.set_dictionary(path := write("main.txt", "学习中文 3 n\n"))
    for same in (tokenizer, jieba.Tokenizer(path)):
        assert same.lcut("我们学习，学习中文") == ["我们", "学习", "，", "学习中文"]


def test_frequencies():
    assert jieba.get_FREQ("图书馆") == jieba.get_FREQ("圖書館") > 0
    assert (jieba.get_FREQ("馆书图"), jieba.get_FREQ("馆书图", 0)) == (None, 0)
    assert len(jieba.dt.FREQ) == len(list(jieba.dt.FREQ)) > 10_000


@pytest.mark.parametrize(
    ("word", "parts"),
    [
        ("北京大学", "北京 大学"),
        ("圖書館", "圖書"),
        ("埃隆·马斯克", "埃隆 马斯克"),
        ("COVID-19", "19 COVID"),
        ("2024年", "2024"),
        ("Python", ""),
    ],
)
def test_search_mode(tokenizer, word, parts):
    tokenizer.add_word(word)
    *terms, last = tokenizer.cut_for_search(word)
    assert last == word
    assert [part for part in terms if part in parts.split()] == parts.split()
    assert parts or not terms


def test_full_mode():
    words = jieba.lcut("猫来到北京大学，2012", cut_all=True)
    assert words[:2] == ["猫", "来到"]
    assert words[-3:] == ["大学", "，", "2012"]
    assert words.index("北京") + 1 == words.index("北京大学")


def test_full_mode_keeps_runs_whole_and_gives_each_once():
    runs = [
        "C++",
        "cafe\u0301",
        "３．５％",
        "……",
        "👨‍👩‍👧",
        "1️⃣",
        "हिन्दी",
        "葛\U000e0100",
        "\r\n",
        "2012",
        "三点六五",
        "<br/>",
    ]
    for run in runs:
        assert jieba.lcut(f"猫{run}猫", cut_all=True) == ["猫", run, "猫"]


def test_full_mode_gives_mixed_words_but_none_that_starts_inside_a_latin_word():
    assert "T恤" in jieba.lcut("买T恤", cut_all=True)
    assert "T恤" not in jieba.lcut("买GPT恤", cut_all=True)


def test_deleting_an_added_pair_leaves_the_longer_entry(tokenizer):
    tokenizer.load_userdict(["猫和", "猫和狗"])
    tokenizer.del_word("猫和")
    assert tokenizer.lcut("猫和狗", cut_all=True) == ["猫和狗"]


def test_full_mode_gives_overlapping_entries_and_not_their_characters(tokenizer):
    tokenizer.load_userdict(["他和 5", "和我 5000"])
    assert tokenizer.lcut("他和我") == ["他", "和我"]
    assert tokenizer.lcut("他和我", cut_all=True) == ["他和", "和我"]


def test_a_pickle_from_0_2_0_keeps_its_entries_and_model():
    data = "ccopy_reg\n_reconstructor\np0\n(chmmseg.jieba.tokenizer\nTokenizer\np1\nc__builtin__\nobject\np2\nNtp3\nRp4\n(dp5\nVdictionary\np6\nNsV_model\np7\nNsV_user\np8\ng0\n(chmmseg.jieba.userwords\nUserWords\np9\ng2\nNtp10\nRp11\n(dp12\nVfrequencies\np13\n(dp14\nV\\u4e66\\u9986\\u5b66\\u4e60\np15\nI100\nsV\\u56fe\\u4e66\\u9986\np16\nI0\nssVfinder\np17\ng0\n(chmmseg.jieba.lexicon\nWordFinder\np18\ng2\nNtp19\nRp20\n(dp21\nV_longer\np22\nc__builtin__\nset\np23\n((lp24\ng15\natp25\nRp26\nsV_lengths\np27\n(dp28\nV\\u4e66\\u9986\np29\n(I4\ntp30\nssbsV_splits\np31\n(dp32\ng16\n(lp33\nssbsVuser_word_tag_tab\np34\n(dp35\ng15\nVnz\np36\nssVFREQ\np37\ng0\n(chmmseg.jieba.tokenizer\n_Frequencies\np38\ng2\nNtp39\nRp40\n(dp41\nV_tokenizer\np42\ng4\nsbsb."  # noqa: E501
    tokenizer = pickle.loads(data.encode("latin1"))
    assert tokenizer.lcut("中文，书馆学习") == ["中文", "，", "书馆学习"]
    assert "图书馆" not in tokenizer.lcut("我在图书馆")
    assert tokenizer.user_word_tag_tab == {"书馆学习": "nz"}
    assert tokenizer.segmenter.model.terms == jieba.Tokenizer(model="pku").segmenter.model.terms


@pytest.mark.parametrize(("idf_by_word", "expected"), [({}, "中文"), ({"今天": 9.0}, "今天")])
def test_a_ranker_pickled_by_0_2_0_keeps_its_idf(idf_by_word, expected):
    ranker = pickle.loads(b"chmmseg.jieba.analyse.rankers\nTFIDF\n)\x81.")
    state = {"tokenizer": jieba.dt, "postokenizer": None, "stop_words": set()}
    ranker.__setstate__(state | {"idf_freq": idf_by_word, "median_idf": float(len(idf_by_word))})
    assert ranker.extract_tags("今天，中文", 1) == [expected]
