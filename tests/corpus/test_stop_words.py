from collections import Counter

import hmmseg
from hmmseg.corpus.stop_words import load_default_stop_words
from models.build_stop_words import derive_stop_words


def test_the_default_list_has_function_words_in_both_scripts():
    words = set(load_default_stop_words())
    assert set("的 在 是 为 一 和 我们 我們 这个 這個 因为 因為".split()) <= words
    assert not set("发展 经济 中国 学习 问题 好".split()) & words
    assert hmmseg.Segmenter(stopwords="default").count("我們在圖書館") == {"圖書館": 1}


def test_a_stop_word_is_grammatical_and_frequent_in_most_genres():
    shared = {"这个/r": 50, "這個/r": 5, "是/v": 2000, "学习/v": 300, "问题/n": 2000, "。/w": 10**6}
    genres = [Counter(shared), Counter(shared), Counter(shared | {"兹/r": 900})]
    assert derive_stop_words(genres) == ["是", "这个", "這個"]
