"""The invented names in the default model's corpus."""

from models import augmentation

PEOPLE = "王小明 王小红 李小明 李建红 王建国 李建国".split()
LINES = [[(name, "nr"), ("来", "v"), ("了", "u"), ("。", "w")] for name in PEOPLE]


def test_names_are_distinct_and_are_no_known_words(monkeypatch):
    monkeypatch.setattr(augmentation, "_NAME_COUNT", 12)
    names = augmentation.generate_names(LINES, PEOPLE)
    possible = {a + b + c for a in "王李" for b in ("", "小", "建") for c in "明红国"}
    assert sorted(names) == sorted(possible - {*PEOPLE})


def test_a_name_replaces_a_name_or_a_singular_pronoun():
    lines = [
        LINES[0],
        [("她", "r"), ("笑", "v"), ("了", "u"), ("。", "w")],
        [("他", "r"), ("們", "k"), ("走", "v"), ("。", "w")],
    ]
    generated = augmentation.generate_name_lines(lines, ["赵云"] * 40)
    clauses = "".join(word for line in generated for word in line).split("。")[:-1]
    assert len(clauses) == 40
    assert {*clauses} == {"赵云来了", "赵云笑了"}
