"""Bring the 2016 training split of UD Chinese GSD up to the current release's tags and marks.

The rules follow the current dev split.
"""

import gzip
from pathlib import Path

from hmmseg.atomic_write import open_atomic

FORM, UPOS, XPOS, RELATION, MISC = 1, 3, 4, 7, 9

MARKS = dict(zip(",.():;?!", "，。（）：；？！", strict=True)) | {"......": "……"}
BY_XPOS = {"AS": "AUX", "CC": "CCONJ", "UH": "PART"}
BY_RELATION = {
    ("DEC", "acl:relcl"): "SCONJ",
    ("RB", "mark"): "SCONJ",
    ("VC", "cop"): "AUX",
}


def current_tag(row: list[str]) -> str:
    form, xpos = row[FORM], row[XPOS]
    if xpos == "BB":  # the passive, or the object marker
        return "ADP" if form in "把將" else "AUX"
    if xpos == "DEV":
        return "PART" if form == "得" else "SCONJ"
    if form == "/":
        return "PUNCT"
    return BY_RELATION.get((xpos, row[RELATION])) or BY_XPOS.get(xpos, row[UPOS])


def converted(line: str) -> str:
    row = line.split("\t")
    if len(row) > MISC:
        row[UPOS], row[MISC] = current_tag(row), "SpaceAfter=No"
        if row[UPOS] == "PUNCT":
            row[FORM] = MARKS.get(row[FORM], row[FORM])
    return "\t".join(row)


def convert(old: Path, new: Path) -> None:
    lines = gzip.decompress(old.read_bytes()).decode().splitlines()
    with open_atomic(new) as file:  # the two models may be built side by side
        file.write("".join(f"{converted(line)}\n" for line in lines).encode())
