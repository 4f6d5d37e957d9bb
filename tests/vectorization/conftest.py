import random

import pytest

FRAGMENTS = [
    *"Python python ＰＹＴＨＯＮ 2024 3.5% 😀 ②".split(),
    *"圖書館 图书馆 乾隆 环\u200b境 米² 𠀀 …… 。 ，".split(),
    *[" ", "\n", "\0", "\ud800", "\u200b", "不是", "的"],
]


@pytest.fixture(scope="session")
def documents(reviews):
    """Seeded documents without post markup, some of them empty."""
    rng = random.Random(0)
    sentences = [text for text in reviews[:400] if not set(text) & set("@#[.&<＠＃")]
    return [
        "".join(rng.choice(rng.choice([sentences, FRAGMENTS])) for _ in range(rng.randrange(8)))
        for _ in range(80)
    ]
