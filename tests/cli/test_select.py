from tests.conftest import write


def test_skip_ignores_invisible_characters(invoke):
    raw = write("raw.txt", "我们\u200b学习，\u2060图\u00ad书馆\n")
    invoke("select", raw, "-o", "labelled.txt")
    write("raw.txt", raw.read_text("utf-8") + "好\n")
    assert invoke("select", raw, "--skip", "labelled.txt").stdout == "好\n"


def test_a_corrected_file_is_never_replaced(invoke):
    corrected = write("labelled.txt", "我们 学习\n")
    stderr = invoke("select", write("raw.txt", "好"), "-o", corrected, status=1).stderr
    assert "--skip labelled.txt" in stderr
    assert corrected.read_text("utf-8") == "我们 学习\n"


def test_lines_come_from_the_field_of_a_directory(invoke):
    write("in/a.csv", "id,body\n1,好。书\n")
    output = invoke("select", "in", "--field", "body", "--sentences").stdout
    assert sorted(output.splitlines()) == ["书", "好 。"]
