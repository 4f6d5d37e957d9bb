import random

import pytest

from hmmseg import split_sentences
from tests.conftest import run


@pytest.mark.parametrize(
    "marked",
    [
        "他来了。|她走了！|你呢？|不知道",
        "他说：“走吧！”|她没动。",
        "他说：「她问『好吗？』」|我笑了。",
        '他说："走吧。"|她没动。|"为什么？"|没人回答。',
        "真的吗？！|真的。。。|好吧。……|再见",
        "涨了3.5%。|跌了３．５元。",
        "好吃!|下次再来?|一定",
        "详见https://a.com/?b=1!c和a.pdf。|若a != b则停止。",
        "《谁动了我的奶酪？》是一本书。",
        "他来了（真的吗？）又走了。",
        "他走了。|（她没走。）|天黑了。",
        "他问“去吗？”，我没回答。",
        "他提出“我是谁？”的问题。",
        "“好。”|的确如此。",
        "太好了！😀|走吧。***",
        "1. 约翰.史密斯和约翰．史密斯……都是 Mr. Smith",
        "It works.| Try it!| 我们走了.| 他来了",
        "样品（上周到货。外箱受潮）已送检。|周五出结果。",
        "（请签名。|勿折叠。）|谢谢。",
        "他说：“走吧。|天黑了。”|她没动。",
        "“走吧。天黑了，”他说。|她没动。",
        "“走吧！”他说。|她没动。",
        "他喊了一声“快跑！别回头！”就走了。|没人动。",
        "墙上写着“禁止吸烟。”|他还是点了一根。",
        "不开心:(算了。|" + "很" * 300 + "好。|1)走吧。",
        "好。|**注意**安全。|**先备份。**|再升级。",
        "更快。[1][2-4]|后来改进了。¹|<p>是的。</p>|好",
        "好嗎﹖|好︒|真的⁉|他說﹁走。﹂|好।|走",
        "一．总则．|二.细则.|（三）.附则",
        "涨了三.五倍.|揉成团.|2.盖上布",
        "加西亞．馬奎斯寫了它．|馬克．吐溫沒寫．",
        "好吧...再见",
    ],
)
def test_sentences(marked):
    assert split_sentences(marked.replace("|", "")) == [s.strip() for s in marked.split("|")]


def test_only_whitespace_is_lost():
    rng = random.Random(0)
    for _ in range(500):
        text = "".join(rng.choices('好的a1。！?.“”"（）《》…， \n', k=rng.randrange(20)))
        sentences = split_sentences(text)
        assert "".join("".join(sentences).split()) == "".join(text.split())
        assert all(sentences)


def test_segment_numbers_sentences():
    output = run(
        "segment", "--sentences", "--format", "conllu", stdin="他来了。她走了！\n好"
    ).stdout
    assert [line for line in output.splitlines() if line.startswith("#")] == [
        line
        for number, text in enumerate(["他来了。", "她走了！", "好"], 1)
        for line in (f"# sent_id = {number}", f"# text = {text}")
    ]
    assert "--sentences" in run("segment", "--sentences", "--field", "a", status=2).stderr
