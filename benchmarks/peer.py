"""`peer.py WORK FILE [DICTIONARY]` streams a file through a peer, in that peer's fastest form.

The work `lines` calls `rjieba.cut` on each line, as most programs do.
"""

import sys
from collections.abc import Callable

# rjieba is fastest on about this many characters a call: 12% faster than line by line.
_BLOCK = 4096


def create_converter(work: str, *dictionaries: str) -> Callable[[str], str]:
    if work == "jieba":
        import jieba

        jieba.setLogLevel("ERROR")
        for dictionary in dictionaries:
            jieba.load_userdict(dictionary)
        return lambda text: " ".join(jieba.lcut(text))
    if work == "thulac":
        from contextlib import redirect_stdout

        import thulac

        with redirect_stdout(None):
            cut = thulac.thulac(seg_only=True).cut
        return lambda text: "".join(cut(line, text=True) + "\n" for line in text.split("\n")[:-1])

    import rjieba

    if work == "jsonl":
        import json

        encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode

        def record(line: str) -> str:
            tokens = [{"text": t, "start": s, "end": e} for t, s, e in rjieba.tokenize(line)]
            return encode({"tokens": tokens}) + "\n"

        return lambda text: "".join(map(record, text.split("\n")[:-1]))
    if work == "pos":
        return lambda text: " ".join(map("/".join, rjieba.tag(text)))
    split = rjieba.cut_for_search if work == "search" else rjieba.cut
    return lambda text: " ".join(split(text))


if __name__ == "__main__":
    work, path, *dictionaries = sys.argv[1:]
    convert = create_converter(work, *dictionaries)
    with open(0 if path == "-" else path, encoding="utf-8") as file:
        blocks = iter(lambda: file.read(_BLOCK) + file.readline(), "")
        for text in file if work == "lines" else blocks:
            sys.stdout.buffer.write(convert(text).encode())
