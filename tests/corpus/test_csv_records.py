import csv
import gzip
import io
import json
import random

import pytest

from hmmseg import InputError
from hmmseg.corpus.document_readers import DocumentReader, InputFile, read_documents
from hmmseg.output.records import rewrite_records
from tests.conftest import run, write


def test_a_column_is_segmented_and_the_rest_is_copied(invoke):
    table = '\ufeffid,body,note\r\n"007",好！,"a\r\n""b"""\r\n\r\n8,"好,\r\n书\r好",\r\n9,,x'
    write("a.CSV", table)
    write("b.csv.gz", gzip.compress("ID,Body,note\n1.50,书！,\n".encode()))
    assert invoke("segment", "--field", "body", "a.CSV", "b.csv.gz").stdout == (
        '\ufeffid,body,note\n"007",好 ！,"a\r\n""b"""\n\n8,"好 ,\r\n书\r好",\n9,,x\n1.50,书 ！,\n'
    )
    output = invoke("segment", "--field", "body", "--format", "jsonl", "b.csv.gz").stdout
    [row] = csv.DictReader(io.StringIO(output))
    assert [token["text"] for token in json.loads(row["Body"])] == ["书", "！"]


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.tsv", "id\tbody\n1\t", "\n"),
        ("a.csv", "sep=;\nid;body\n1,5;", "\n"),
        ("a.csv", "sep=|\nid|body\n1|", "\n"),
        ("a.csv", "评论汇总,\n\nid,body\n1,", "\n"),
        ("a.csv", "Id, BODY \n1,", "\n"),
        ("a.csv", 'id, "x,y", "body"\n1, "a,""b",', "\n"),
        ("a.txt", "body,id\n", ",1\n"),
    ],
)
def test_table_layouts(invoke, name, before, after):
    output = invoke("segment", "--field", "body", write(name, f"{before}好！{after}")).stdout
    assert output == f"{before}好 ！{after}"


def test_a_piped_table_with_a_space_before_a_quoted_cell():
    output = run("segment", "--field", "body", stdin='id,body\n1, "好,书"\n').stdout
    assert output == 'id,body\n1,"好 , 书"\n'


def test_quotation_marks_in_plain_tsv_are_text(invoke):
    path = write("a.tsv", 'id\tbody\n1\t"好\n2\t"书"好\n3\t"好\t书"\n')
    output = invoke("segment", "--field", "body", path).stdout
    assert output == 'id\tbody\n1\t" 好\n2\t" 书 " 好\n3\t好 书\n'


@pytest.mark.parametrize("cell", [" =1+1", " +86 10", "＝SUM", "＠好", "\t-a"])
def test_no_text_becomes_a_formula(invoke, cell):
    path = write("a.csv", f"id,body\n1,{cell}\n")
    output = invoke("segment", "--fold", "--field", "body", path).stdout
    assert output.splitlines()[1][:4] in ("1, =", "1, +", "1, @", "1, -")


def test_a_table_in_another_encoding_gets_a_bom(invoke):
    path = write("a.csv", "body\n好\n", "gbk")
    assert invoke("segment", "--field", "body", "--encoding", "gbk", path).stdout[0] == "\ufeff"


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_any_table_survives_any_block_size(monkeypatch, delimiter, line_end):
    rng = random.Random(0)
    monkeypatch.setattr("hmmseg.corpus.files.BLOCK_BYTES", 23)
    monkeypatch.setattr("hmmseg.corpus.csv_records._BLOCK_CHARACTERS", 40)

    def create_cell():
        return "".join(rng.choices('好a ",;\t\r\n', k=rng.randrange(5)))

    rows = [["x", "body", "y"], *([create_cell(), create_cell(), "z"] for _ in range(200))]
    text = ""
    for row in rows:
        quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
        csv.writer(buffer := io.StringIO(), delimiter=delimiter, quoting=quoting).writerow(row)
        text += buffer.getvalue().removesuffix("\r\n") + line_end
    blocks = [*DocumentReader(field="body").read_blocks(InputFile(str(write("a.csv", text)), 0))]
    results = rewrite_records(blocks, "body", lambda values: (f"<{v[::-1]}" for v in values))
    output = b"".join(data for data, _ in results).decode()
    assert [*csv.reader(io.StringIO(output, newline=""), delimiter=delimiter)] == [
        rows[0],
        *([x, f"<{body[::-1]}", y] for x, body, y in rows[1:]),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("标题\nid,text\n", "line 2: no column 'body'.*'id', 'text'"),
        ("body,body\n", "more than one column"),
        ('id,body\n1,"a\nb"\n2,c,d\n', "line 4: 3 cells where the header has 2"),
        ("id,body\n1\n", "line 2: 1 cells"),
        ('id,body\n1,a\n2,"b\n3,c\n', "line 3: not valid CSV"),
    ],
)
def test_an_invalid_table_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        list(read_documents(write("a.csv", text), field="body"))


@pytest.mark.parametrize("second", ["body,id\n", '{"body": ""}\n'])
def test_files_with_another_layout_are_refused_after_the_earlier_rows(invoke, second):
    paths = write("a.csv", "id,body\n1,a\n"), write("b.txt", second)
    result = invoke("segment", "--field", "body", *paths, status=1)
    assert result.stdout == "id,body\n1,a\n"
    assert "b.txt, line 1: the header or format differs" in result.stderr


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", "t\nbody,x\na\nb,1,\n", "t\nbody,x,n\na,,1\nb,1,1\n"),
        ("a.jsonl", '{"body": "a" }\n', '{"body": "a", "n": 1}\n'),
        ("a.jsonl", '{"n": [], "body": "a"}\n', '{"n": 1, "body": "a"}\n'),
    ],
)
def test_a_new_field_keeps_the_old_one(name, text, expected):
    blocks = [*DocumentReader(field="body").read_blocks(InputFile(str(write(name, text)), 0))]
    results = rewrite_records(blocks, "body", lambda v: "1" * len(v), as_json=True, new_field="n")
    assert b"".join(data for data, _ in results).decode() == expected
