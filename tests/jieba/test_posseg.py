import pickle

import hmmseg
from hmmseg.jieba import Tokenizer, posseg
from tests.conftest import write


def get_flags(text, tagger=posseg):
    return " ".join(flag for _, flag in tagger.cut(text))


def test_tags_have_jiebas_names(tokenizer):
    assert (
        get_flags("我的朋友去了北京，hello ＮＢＡ\n3.5😀<p>", posseg.POSTokenizer(tokenizer))
        == "r uj n v ul ns x eng x eng x m x x"
    )


def test_a_pair_behaves_as_jiebas():
    (item,) = posseg.lcut("北京")
    assert (item.word, item.flag) == tuple(item) == ("北京", "ns")
    assert (str(item), repr(item)) == ("北京/ns", "pair('北京', 'ns')")
    assert {item} == {posseg.pair("北京", "ns")}
    assert item.encode("gbk") == "北京/ns".encode("gbk")


def test_the_tag_of_an_entry_overrides_the_model(tokenizer):
    tagger = posseg.POSTokenizer(tokenizer)
    tagger.add_word("hello", tag="greeting")
    tokenizer.add_word("北京", tag="city")
    assert get_flags("hello北京", pickle.loads(pickle.dumps(tagger))) == "greeting city"


def test_universal_tags_are_translated():
    line = "我/PRON 的/PART 朋友/NOUN 们/PART 去/VERB 了/AUX 北京/PROPN 吗/PART ？/PUNCT\n"
    model = hmmseg.train(write("corpus.txt", line * 5))
    tagger = posseg.POSTokenizer(Tokenizer(model=model))
    assert get_flags("我的朋友们去了北京吗？", tagger) == "r uj n k v ul nz y x"
    tagger.set_model(None)
    assert get_flags("北京", tagger) == "ns"


def test_word_tag_tab_reads_and_overrides_flags(sample_model):
    tagger = posseg.POSTokenizer(Tokenizer(model=sample_model))
    assert tagger.word_tag_tab["学习"] == get_flags("学习", tagger)
    assert "馆书图" not in tagger.word_tag_tab
    tagger.word_tag_tab["学习"] = "study"
    assert get_flags("学习", tagger) == "study"


def test_entities_are_flagged_under_any_tag_set():
    line = "他/PRON 在/ADP 世界/NOUN 卫生/NOUN 组织/NOUN 见/VERB 王明/PROPN 。/PUNCT\n"
    labels = "O O B-ORG I-ORG I-ORG I-ORG I-ORG I-ORG O B-PER I-PER O".split()
    text = "他在世界卫生组织见王明。"
    rows = "".join(f"{character} {label}\n" for character, label in zip(text, labels, strict=True))
    model = hmmseg.train([write("words.txt", line * 20), write("names.bio", f"{rows}\n" * 20)])
    tokenizer = Tokenizer(model=model)
    pairs = posseg.POSTokenizer(tokenizer).lcut(text)
    assert [item.word for item in pairs] == tokenizer.lcut(text)
    assert " ".join(item.flag for item in pairs) == "r p nt nt nt v nr x"
