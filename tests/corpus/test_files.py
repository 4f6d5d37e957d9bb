import gzip
import random
import zlib

import pytest

from hmmseg import InputError, OptionError
from hmmseg.corpus import files
from tests.conftest import write


def read_lines(path, encoding="utf-8"):
    return [line for _, line in files.iter_numbered_lines(files.read_blocks(path, encoding))]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gb18030", "utf-16"])
def test_line_ends_and_block_size_change_nothing(encoding, monkeypatch):
    rng = random.Random(0)
    for _ in range(60):
        expected = [
            "".join(rng.choices("中文a \x0b\x85\u2028𠮷", k=rng.randint(1, 5))) for _ in range(5)
        ]
        text = (
            "".join(line + rng.choice(["\n", "\r\n", "\r"]) for line in expected[:-1])
            + expected[-1]
        )
        monkeypatch.setattr(files, "BLOCK_BYTES", rng.randint(1, 20))
        path = write("in.txt", text + rng.choice(["", "\r\n"]), encoding)
        assert read_lines(path, encoding.removesuffix("-sig")) == expected


def test_gzip():
    assert read_lines(write("in.gz", gzip.compress("一\n\n二\n".encode()))) == ["一", "", "二"]


@pytest.mark.parametrize("block", [1000, 1 << 20])
def test_a_truncated_gzip_gives_its_readable_lines_first(block, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", block)
    data = gzip.compress("".join(f"第{n}行\n" for n in range(9000)).encode())[:-3000]
    readable = zlib.decompressobj(31).decompress(data).decode(errors="ignore").split("\n")[:-1]
    lines = []
    with pytest.raises(InputError, match=rf"cut\.gz, line {len(readable) + 1}: .*truncated"):
        lines.extend(files.iter_numbered_lines(files.read_blocks(write("cut.gz", data))))
    assert lines == list(enumerate(readable, 1))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_byte_order_mark_names_the_flag(encoding):
    with pytest.raises(InputError, match=f"line 1: .*pass --encoding {encoding[:6]}$"):
        read_lines(write("in.txt", "\ufeff我们\n", encoding))


@pytest.mark.parametrize("block", [2, 7, 1000])
@pytest.mark.parametrize("tail", ["三".encode("gbk") + b"\n", "三".encode()[:2]])
def test_bad_bytes_stop_after_the_earlier_lines(block, tail, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", block)
    lines = files.iter_numbered_lines(
        files.read_blocks(write("in.txt", "一\r二\r\n".encode() + tail))
    )
    assert [next(lines), next(lines)] == [(1, "一"), (2, "二")]
    with pytest.raises(InputError, match=r"in\.txt, line 3: .*--encoding"):
        next(lines)


def test_an_overlong_line_is_refused(monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_CHARACTERS", 100)
    monkeypatch.setattr(files, "BLOCK_BYTES", 30)
    assert read_lines(write("in.txt", "a" * 100 + "\n")) == ["a" * 100]
    with pytest.raises(InputError, match="line 2: longer than 100"):
        read_lines(write("in.txt", "a\n" + "a" * 101))


@pytest.mark.parametrize("name", ["klingon", "hex"])
def test_unknown_encoding(name):
    with pytest.raises(OptionError, match="unknown encoding"):
        read_lines(write("in.txt", "a"), name)


@pytest.mark.parametrize(
    ("name", "head", "message"),
    [
        ("a.pdf", b"%PDF-1.7\n", "a PDF file"),
        ("a.doc", b"\xd0\xcf\x11\xe0\xa1", "legacy or encrypted Office file"),
        ("a.txt", gzip.compress(b"a"), "gzip data"),
        ("a.xlsx", b"PK\x03\x04", "Excel workbook.*--field"),
        ("a.docx", b"PK\x03\x04", "not a valid .docx file"),
    ],
    ids=range(5),
)
def test_a_binary_file_is_named(name, head, message):
    with pytest.raises(InputError, match=f"{name} is .*{message}"):
        read_lines(write(name, head), "gb18030")
