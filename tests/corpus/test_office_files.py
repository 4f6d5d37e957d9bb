import subprocess
import sys
from datetime import datetime

import docx
import openpyxl
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from hmmseg import InputError
from hmmseg.corpus.document_readers import read_documents
from tests.conftest import write


def write_workbook(path, *sheets):
    workbook = openpyxl.Workbook(write_only=True)
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def test_a_word_document_is_read_as_its_paragraphs():
    document = docx.Document()
    paragraph = document.add_paragraph("一")
    for tag, text in [("ins", "二"), ("del", "删"), ("hyperlink", "三")]:
        xml = f"<w:{tag} {nsdecls('w')}><w:r><w:t>{text}</w:t></w:r></w:{tag}>"
        paragraph._p.append(parse_xml(xml))
    document.add_table(1, 1).cell(0, 0).text = "四"
    document.add_paragraph("五\n六")
    document.save("a.docx")
    assert [each.text for each in read_documents("a.docx")] == ["一二三\n四\n五\n六\n"]


def read_paragraph_xml(xml):
    """Read a document of one paragraph. `[text]` in `xml` is a run."""
    xml = xml.replace("[", "<w:r><w:t>").replace("]", "</w:t></w:r>")
    document = docx.Document()
    document.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w', 'm')}>{xml}</w:p>"))
    document.save("a.docx")
    return "".join(each.text for each in read_documents("a.docx"))


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        ("<w:hyperlink><w:ins>[书]</w:ins><w:moveFrom>[删]</w:moveFrom></w:hyperlink>", "图书馆"),
        ("<w:r><w:ruby><w:rt>[shū]</w:rt><w:rubyBase>[书]</w:rubyBase></w:ruby></w:r>", "图书馆"),
        ("<m:oMath><m:r><m:t>x</m:t></m:r></m:oMath>", "图x馆"),
        ('<w:r><w:br w:type="page"/></w:r>', "图\n馆"),
        (
            '<w:r><w:txbxContent><w:p>[框]</w:p></w:txbxContent><mc:Fallback xmlns:mc="mc">'
            "<w:p>[框]</w:p></mc:Fallback></w:r>",
            "图馆\n框",
        ),
    ],
)
def test_nested_text_is_read_once(xml, expected):
    assert read_paragraph_xml(f"[图]{xml}[馆]") == f"{expected}\n"


def test_a_document_that_embeds_html_is_refused():
    with pytest.raises(InputError, match="save it again"):
        read_paragraph_xml("<w:altChunk/>")


def test_a_workbook_is_read_as_one_table(invoke):
    header = ["id", "Body", "note"]
    first = [["标题"], header, [1, "好！\n书", datetime(2024, 1, 2)], [], [2], [3, 4.5, "+a"]]
    path = write_workbook("a.xlsx", [["说明"]], first, [header, [4, "-书"]])
    assert [(each.id, each.text) for each in read_documents(path, field="body")] == [
        ("a.xlsx:3", "好！\n书"),
        ("a.xlsx:5", ""),
        ("a.xlsx:6", "4.5"),
        ("a.xlsx:8", "-书"),
    ]
    assert invoke("segment", "--field", "body", path).stdout == (
        '\ufeff标题\nid,Body,note\n1,"好 ！\n书",2024-01-02\n,,\n2,,\n3,4.5, +a\n4, - 书,\n'
    )


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ([[["id", "text"]]], "no column 'body'.*'text'"),
        ([[["id", "body"]], [["body"]]], "sheets with different headers"),
    ],
)
def test_a_workbook_without_one_layout_is_refused(sheets, message):
    with pytest.raises(InputError, match=message):
        list(read_documents(write_workbook("a.xlsx", *sheets), field="body"))


@pytest.mark.parametrize("arguments", [["a.docx"], ["a.xlsx", "--field", "body"]])
def test_without_the_extra_the_error_says_what_to_install(arguments):
    write(arguments[0], "")
    script = (
        "import sys; sys.modules.update(docx=None, openpyxl=None); "
        "from hmmseg.cli.launch import run; run()"
    )
    command = [sys.executable, "-c", script, "segment", *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert "pip install '.[documents]'" in result.stderr
