"""Slow, obvious versions of the fast code, and seeded random text to compare them on."""

import itertools

import numpy as np

from hmmseg.text.ignorable import INVISIBLE

POOLS = [
    "我们在图书馆学习中国人民的发展研究生命起源哈哈",
    "國學習們個",
    "0123456789１２３",
    "abcXYZéüяж한ｗ",
    "，。、！？“”（）.,:;%-/@#_…—'·\"\\[]",
    " \t\u3000\u00a0\n\r\x0b\x1c\x85\u2028",
    "\u0301\ufe0f\u200d\u20e3\U0001f3fd\U000e0100",
    "👍👨🎉🇨🇳🇺",
    "\x00\x1b\x7f\ufeff\u200b𠮷\U0010ffff",
    ["http://a.cn/x", "a@b.com", "www.a.org", "1,000", "3.5", "……"],
]


def random_text(rng, length, *, surrogates=False):
    parts = []
    while len(parts) < length:
        if rng.random() < 0.05:
            code = rng.randrange(0x110000)
            parts.append(chr(code) if surrogates or not 0xD800 <= code < 0xE000 else "?")
        else:
            parts += rng.choices(rng.choice([POOLS[0], *POOLS]), k=rng.randint(1, 4))
    return "".join(parts[:length])


def solid(pieces):
    """Join pieces of text, without the characters that may be dropped between words."""
    return "".join(c for c in "".join(pieces) if not c.isspace() and c not in INVISIBLE)


def path_scores(start, edges):
    """Yield every labelling of a lattice with its score, the labels before step 0 included."""
    steps, labels, middle, _ = edges.shape
    history = 1 if middle == 1 else 2
    for path in itertools.product(range(labels), repeat=steps + history):
        windows = [path[t : t + history + 1] for t in range(steps)]
        score = float(start.reshape((labels,) * history)[path[:history]])
        score += sum(
            float(edges[t].reshape((labels,) * (history + 1))[w]) for t, w in enumerate(windows)
        )
        yield path[history:], score


def brute_force_path(start, edges):
    """Return the best labelling; of equals, the lowest when read from the end."""
    return list(min(path_scores(start, edges), key=lambda item: (-item[1], item[0][::-1]))[0])


def sequential_best_score(start, edges):
    scores = start.astype(np.int64)
    for edge in edges.astype(np.int64):
        scores = (scores[:, :, None] + edge).max(axis=0)
    return int(scores.max())


def find_winning_entries(text, words, allows_boundary):
    """Return the spans that a dictionary forces: the longest first, then the leftmost."""
    found = [
        (start, start + len(word))
        for word in set(words)
        for start in range(len(text))
        if text.startswith(word, start)
        and allows_boundary[start - 1]
        and allows_boundary[start + len(word) - 1]
    ]
    winners, covered = [], set()
    for start, end in sorted(found, key=lambda span: (span[0] - span[1], span[0])):
        if covered.isdisjoint(range(start, end)):
            covered.update(range(start, end))
            winners.append((start, end))
    return winners


def mutated(rng, data):
    """Corrupt `data` by replacing, deleting, inserting or duplicating bytes."""
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        index = rng.randrange(len(data) + 1)
        action = rng.randrange(4)
        if action == 0:
            data[index : index + 1] = bytes([rng.randrange(256)])
        elif action == 1:
            del data[index : index + rng.choice([1, 3, 50, len(data)])]
        elif action == 2:
            data[index:index] = rng.choice(
                ["/", "[", "]", "\t", " ", "\n", "0", "{", "_", "\0", "中"]
            ).encode()
        else:
            data[index:index] = data[rng.randrange(len(data) + 1) :][:20]
    return bytes(data)
