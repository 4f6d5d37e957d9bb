"""How time and memory grow with the input, and with the length of one line."""

from collections.abc import Iterator

from benchmarks.measure import create_hmmseg_job, measure_jobs, print_table
from benchmarks.texts import DAILY, Texts, read_lines

_LINE_BYTES = 30_000_000


def _tenfold(texts: Texts, rounds: int) -> Iterator[tuple[object, ...]]:
    daily = read_lines(DAILY)
    corpora = DAILY, texts.write("corpus.txt", "\n".join(daily * 10))
    raw = texts.get_sized_file(5), texts.get_sized_file(50)
    for work, size, inputs in (
        ("segment -j 1", "50 MB", (texts.get_sized_file(50), texts.get_sized_file(500))),
        ("segment -j 1 --confidence", "5 MB", raw),
        ("score", "5 MB", raw),
        ("discover", "5 MB", raw),
        ("eval", "10 MB", corpora),
        ("train", "10 MB", corpora),
    ):
        output = ["-o", texts.scratch / "grown.npz"] if work == "train" else []
        usual, tenfold = measure_jobs(
            [create_hmmseg_job(*work.split(), path, *output) for path in inputs], rounds
        )
        yield f"`{work}`", size, usual, tenfold, f"{tenfold.seconds / usual.seconds:.1f}×"


def _long_lines(texts: Texts, rounds: int) -> Iterator[tuple[object, ...]]:
    ordinary = texts.get_sized_file(_LINE_BYTES // 10**6)
    han = "".join(c for c in ordinary.read_text("utf-8") if "一" <= c <= "鿿")
    units = {"unpunctuated Chinese": han, "one repeated character": "哈", "digits": "1234567890"}
    for name, unit in (units | {"`a.a.a.`": "a.", "`@@@`": "@"}).items():
        data = unit.encode() * (_LINE_BYTES // len(unit.encode()) + 1)
        line = texts.write("line.txt", data[:_LINE_BYTES].decode())
        usual, long = measure_jobs(
            [create_hmmseg_job("segment", "-j", 1, path) for path in (ordinary, line)], rounds
        )
        yield name, long, f"{long.seconds / usual.seconds:.1f}×"
    paths = texts.get_sized_file(60), texts.write("line.txt", (han * 4)[:20_000_000])
    options = "segment -j 1 --pos --format jsonl".split()
    usual, long = measure_jobs([create_hmmseg_job(*options, path) for path in paths], 1)
    name = "20 million characters (60 MB), with `--pos --format jsonl`"
    yield name, long, f"{long.seconds / usual.seconds:.1f}×"


def run(texts: Texts, rounds: int) -> None:
    print_table(["work", "input", "cost", "ten times the input", "time"], _tenfold(texts, rounds))
    print_table(["one 30 MB line", "cost", "against ordinary lines"], _long_lines(texts, rounds))
