import os

import pytest

from hmmseg import InputError
from hmmseg.corpus.document_readers import list_files, read_documents
from tests.conftest import write


def test_a_directory_is_listed_in_sorted_order_without_hidden_files():
    expected = ["a/z.txt", "a.txt", "b/c/d.txt", "c.txt"]
    for name in [*reversed(expected), ".git/x", "b/.x", "~$a.docx", "out/x"]:
        write(f"in/{name}", "")
    paths = [file.relative_path for file in list_files("in", exclude=["in/out"])]
    assert paths == [*map(os.path.normpath, expected)]


@pytest.mark.skipif(os.name != "posix", reason="needs links and FIFOs")
def test_cycles_and_special_files_do_not_block():
    write("in/a.txt", "")
    os.symlink("..", "in/.hidden")
    os.symlink(".", "in/cycle")
    os.symlink("missing", "in/dangling")
    os.mkfifo("in/fifo")
    assert [(file.relative_path, bool(file.problem)) for file in list_files("in")] == [
        ("a.txt", False),
        ("dangling", True),
        ("fifo", True),
    ]


def test_an_empty_directory_is_refused():
    write("in/.hidden", "好")
    with pytest.raises(InputError, match="has no files"):
        list_files("in")


def test_a_document_is_a_file_in_parts(monkeypatch):
    monkeypatch.setattr("hmmseg.corpus.files.BLOCK_BYTES", 4)
    documents = read_documents([write("a", "一\n二\n"), write("b", ""), "a"])
    parts = [("a", "一\n", False), ("a", "二\n", True)]
    assert [(each.id, each.text, each.is_continuation) for each in documents] == [
        *parts,
        ("b", "", False),
        *parts,
    ]


def test_a_document_is_a_record_with_a_field():
    path = write("a", '\ufeff{"t": "好\\n书"}\r\n\r{"t": null}')
    documents = read_documents(path, field="t", unwrap=True)
    assert [(each.id, each.text) for each in documents] == [("a:1", "好书"), ("a:3", "")]
