import pytest


@pytest.mark.parametrize(
    ("post", "expected"),
    [
        ("@张三 学习", "学习"),
        ("学习//@user_01:学习", "学习 学习"),
        ("＠小-明，学习", "学习"),
        ("学习[捂脸][doge][笑cry]", "学习"),
        ("#学习# #AI# ＃Python＃", "学习 AI Python"),
        ("#Python3 学习", "Python3 学习"),
        ("学习 https://example.com/@a#b[doge] a@example.com", "学习"),
        ("学习&nbsp;<br/>", "学习"),
        ("C#和F#", "C# 和 F#"),
        ("[1] a[i] [学习，学习]", "1 a i 学习 学习"),
    ],
)
def test_only_the_text_of_a_post_is_counted(segmenter, post, expected):
    assert sorted(segmenter.count(post).elements()) == sorted(expected.split())
