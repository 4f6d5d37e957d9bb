import pytest

from hmmseg import ModelError, OptionError, Segmenter, train
from tests.conftest import SAMPLE_GOLD, write


def cut_both_ways(segmenter, text):
    """Return the words, on which the short-text and batch paths must agree."""
    words = segmenter.cut(text)
    assert list(segmenter.cut_many(["", text])) == [[], words]
    return words


def test_stop_words_and_punctuation():
    segmenter = Segmenter(stopwords=["的", "我们"], punctuation=False)
    assert cut_both_ways(segmenter, "我們的书，· 98.6%……👍") == ["书", "98.6%", "👍"]
    assert cut_both_ways(segmenter, "的。") == []


def test_stop_words_match_as_written_or_capitalized():
    segmenter = Segmenter(stopwords=["the", "it", "US", "著"])
    assert cut_both_ways(segmenter, "The the THE IT It it US us 着") == ["THE", "IT", "us", "着"]


def test_a_stop_word_matches_several_whole_tokens(sample_model):
    segmenter = Segmenter(
        sample_model, dictionary=["这", "不", "是", "是非", "书"], stopwords=["不是"]
    )
    assert cut_both_ways(segmenter, "这不是书") == ["这", "书"]
    assert cut_both_ways(segmenter, "不是书不是非 不 是") == ["书", "不", "是非", "不", "是"]


def test_default_stop_words():
    write("default", "学习\n")  # the name means the bundled list, even beside such a file
    assert Segmenter(stopwords="default").cut("我们在图书馆学习") == ["图书馆", "学习"]
    assert Segmenter(stopwords=("default", "图书馆")).cut("我們在图书馆学习") == ["学习"]
    assert "学习" not in Segmenter(stopwords="./default").cut("我们在图书馆学习")


def test_keycaps_numerals_and_emoji_are_not_punctuation():
    words = Segmenter(punctuation=False).cut("#️⃣，*⃣ 1️⃣ # ½，②【好】😀·")
    assert words == ["#️⃣", "*⃣", "1️⃣", "½", "②", "好", "😀"]


@pytest.mark.parametrize("keep_pos", ["n,v", "v n", ["n", "v"], iter(["n, v"])])
def test_keep_pos_matches_tag_prefixes(keep_pos, sample_model):
    entries = ["他 5 r", "北京 5 ns", "研究 5 vn", "图书馆 5 n", "很 5 d", "安全 5 an"]
    segmenter = Segmenter(sample_model, dictionary=entries, keep_pos=keep_pos)
    assert cut_both_ways(segmenter, "他研究北京图书馆很安全") == ["研究", "北京", "图书馆"]
    assert [token.pos for token in next(segmenter.tokenize_many(["他研究"]))] == [None]


def test_keep_pos_uses_the_tags_of_the_whole_sentence(segmenter, reviews):
    text = "\n".join(reviews[:30])
    expected = [token for token in segmenter.tokenize(text, pos=True) if token.pos[0] == "v"]
    assert Segmenter(keep_pos="v", punctuation=False).tokenize(text, pos=True) == expected


def test_keep_pos_is_validated():
    with pytest.raises(OptionError, match="no tag of this model starts with 'NOUN'"):
        Segmenter(keep_pos="n,NOUN")
    with pytest.raises(OptionError, match="names no tag"):
        Segmenter(keep_pos=",")
    with pytest.raises(ModelError, match="no part-of-speech tagger"):
        Segmenter(train(SAMPLE_GOLD), keep_pos="n")
