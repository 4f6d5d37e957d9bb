"""`crf_peer.py CORPUS MODEL` trains python-crfsuite with the usual character templates."""

import sys

import pycrfsuite

# Offsets into a window of five characters: each one, each pair, and the two neighbours.
_TEMPLATES = [(0,), (1,), (2,), (3,), (4,), (0, 1), (1, 2), (2, 3), (3, 4), (1, 3)]


def features(text: str) -> list[list[str]]:
    padded = f"^^{text}$$"
    return [
        [f"{n}{''.join(padded[i + k] for k in offsets)}" for n, offsets in enumerate(_TEMPLATES)]
        for i in range(len(text))
    ]


def tags(word: str) -> str:
    return "S" if len(word) == 1 else f"B{'M' * (len(word) - 2)}E"


if __name__ == "__main__":
    corpus, model = sys.argv[1:]
    # Left to converge it takes several times as long, which would flatter us.
    trainer = pycrfsuite.Trainer(params={"max_iterations": 100}, verbose=False)
    with open(corpus, encoding="utf-8") as file:
        for line in file:
            if words := [token.rpartition("/")[0] for token in line.split()]:
                trainer.append(features("".join(words)), list("".join(map(tags, words))))
    trainer.train(model)
