import random

from hmmseg import Segmenter


def test_cached_constraints_are_not_reused_where_the_characters_decide():
    # Pieces with equal character classes, to which different rules apply.
    pieces = (
        "三点五米 的点心好 <b> !b! <a> ˙ㄅ !a 1,234 1，234 5G 5g a-1 a/1 1. a.b 3:1 的 a 1".split()
    )
    generator, segmenter = random.Random(0), Segmenter()
    texts = ["".join(generator.choices(pieces, k=generator.randint(1, 3))) for _ in range(3000)]
    constraints = [segmenter.engine.short.decode_text(text)[3] for text in texts]
    expected = [
        segmenter.engine.segment_batch([text]).segmentation.rule_constraints.tobytes()
        for text in texts
    ]
    assert constraints == expected
