import random
from pathlib import Path

import pytest

from hmmseg import InputError, Segmenter
from hmmseg.corpus import word_lists
from hmmseg.corpus.word_lists import NO_FREQUENCY, read_word_lists
from tests.conftest import write

LAYOUT_DIRECTORY = Path(__file__).parent.parent / "data" / "layouts"
REJECTED_LAYOUTS = {
    "ictclas.txt": "line 1: .*joined",
    "numbered.txt": "line 1: .*number",
    "scws_weights.txt": "line 3: .*columns",
    "slash_tags.txt": "line 1: .*joined",
}
RIME_HEADER = '# Rime dictionary\n\n---\nname: terms\nversion: "1.0"\nsort: by_weight\n{}...\n\n'


def read_entries(source):
    """Return each entry as `word`, `word=frequency`, `word/tag` or `word=frequency/tag`."""
    word_list = read_word_lists(source)
    entries = zip(word_list.words, word_list.frequencies, word_list.tags, strict=True)
    return [
        word + f"={frequency}" * (frequency != NO_FREQUENCY) + f"/{tag}" * bool(tag)
        for word, frequency, tag in entries
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("心率 1 n\n台中\n栖雾岭 ns\n补能 v", "心率=1/n|台中|栖雾岭/ns|补能/v"),
        ("machine learning\nVisual Studio 20 nz", "machine learning|Visual Studio=20/nz"),
        ("补能 v 8 vn 3\nGPU nx 2", "补能=11/v|GPU=2/nx"),
        ("\ufeff\r\n服务周到 0 \r\r好\tn", "服务周到=0|好/n"),
        ("己所不欲，勿施于人\n2,480\n云", "己所不欲，勿施于人|2,480|云"),
        ("云\n雨\n石头、剪子、布", "云|雨|石头|剪子|石头、剪子、布"),
        ("云\n\ufeff雨\n", "云|雨"),
        # A field that the file does not confirm is read both ways, and is no tag.
        ("华为 mate", "华为|华为 mate"),
        ("维生素 c\n维生素 a", "维生素|维生素 c|维生素|维生素 a"),
        ("iPhone 15\n小米 14", "iPhone=15|iPhone 15|小米=14|小米 14"),
        ("小米 14 pro\n鸿蒙 2.0", "小米=14|小米 14 pro|鸿蒙=2|鸿蒙 2.0"),
        ("云原生 20 nz\n华为 mate\n小米 14", "云原生=20/nz|华为|华为 mate|小米=14|小米 14"),
        ("云 n\n雨 n\n云帆 brand", "云/n|雨/n|云帆/brand|云帆 brand"),
        ("甲 drug\n乙 drug\n丙 drug", "甲/drug|甲 drug|乙/drug|乙 drug|丙/drug|丙 drug"),
        # Readings
        ("云原生 yún yuán shēng\n云帆 yun'fan 3\n西安（xī'ān）", "云原生|云帆|西安"),
        ("云原生 ㄩㄣˊ ㄩㄢˊ ㄕㄥ\n桌子 ㄓㄨㄛ ˙ㄗ\n'yun'fan 云帆", "云原生|桌子|云帆"),
        # Comments and trailing marks
        ("# a, note\n#话题#\n#\n# 5 w\n; 备注\n// 备注\n####", "#话题#|#|#=5/w"),
        ("云原生 # 技术词\n容器 5 n #备注\nC#\t3\t# 语言", "云原生|容器=5/n|C#=3"),
        ("机器学习、\n云原生，\n、\n容器\x1a", "机器学习|云原生|、|容器"),
        ("云\n\x1a", "云"),
        # Enumerations
        *(
            (separator.join("的了和是"), "的|了|和|是")
            for separator in ["，", "、", "\t", ",", "; "]
        ),
        ("的，了，和", "的|了|和|的，了，和"),
        ("的、了\n和、是、\n在", "的|了|和|是|在"),
        ("the,a,an", "the|a|an"),
        ('"的","了","和"', "的|了|和"),
        # Tables
        ("iPhone 15\t3\n数组 \t 35\n柴塔村\t3?", "iPhone 15=3|数组=35|柴塔村=3"),
        ("iPhone 15\t\n苹果\n360 卫士\t", "iPhone 15|苹果|360 卫士"),
        ("维生素B12,20\nMP3,7,n\n心率", "维生素B12=20|MP3=7/n|心率"),
        ('云计算;nz\n"a;b";\n雨;', "云计算/nz|a;b|雨"),
        ('"云计算"\t"5"\n"心率"\tNA', "云计算=5|心率"),
        ('"云计算" 5\n"iPhone 15"', "云计算=5|iPhone 15"),
        ('"云计算"\t', '"云计算"'),
        ("云\t0.5\n雨\t1,200\n雪 3 NN\n雾\t2\t名词", "云=1|雨=1200|雪=3/NN|雾=2"),
        ("云\tyun\t2\n西安\txi'an\n云帆\tyun2fan1", "云=2|西安|云帆"),
        ("云帆\tuserDefine\t9", "云帆=9/userDefine"),
        ("iPhone 15\t20 nz", "iPhone 15=20/nz"),
        ("词语\t极性\t词性\n图书馆\t0\tn", "图书馆/n"),
        ("1\t云\t5\n2\t雨\t3", "云=5|雨=3"),
        ("nz\t5\t云\nn\t3\t雨", "云=5/nz|雨=3/n"),
        ("云\tcloud\n雨\train\n雪\tsnow\n雾\tfog\n风\twind", "云|雨|雪|雾|风"),
        ("图书馆\t0", "图书馆=1"),
        ("图书馆\t0.0\tn\n云,0", "图书馆=1/n|云=1"),
        ('云\t5\t"a\nb"\n雨\t3\t"a\n\n""b"""', "云=5|雨=3"),
        ('"\t5\n云\t3\n"\t2', '"=5|云=3|"=2'),
        ('1\t"云"\t5\n2\t"雨"\t3', "云=5|雨=3"),
        ("云\t5\n雨\t3\n合计\t8", "云=5|雨=3"),
        ("```tsv\n云\t5\n```", "云=5"),
        ("iPhone 15\t\n云\t5\n雨\t3\n雪\t2", "iPhone 15|云=5|雨=3|雪=2"),
        ("云\tnew\tn\n雨\tnew", "云/n|雨"),
        (RIME_HEADER.format("") + "云原生\tfdt\t7\n容器\n", "云原生=7|容器"),
        (RIME_HEADER.format("columns:\n  - code\n  - text\n") + "fdt\t云原生\n", "云原生"),
        # The output of `count`, with and without --pos, and of `discover --review`
        ("2024\t12\t3456.78\t3\n3.5%\t2\t9.00\t1", "2024=12|3.5%=2"),
        (
            "2024\t12\t3456.78\t3\tm\n云\t2\t9.00\t1\tn\n雨\t1\t4.50\t1\tn",
            "2024=12/m|云=2/n|雨=1/n",
        ),
        ("7\t2\t9.00\t1\tm\n8\t2\t9.00\t1\tm\n云\t1\t4.50\t1\tn", "7=2/m|8=2/m|云=1/n"),
        ("曼特宁\t11\t0.93\t一杯[曼特宁]咖啡", "曼特宁=11"),
    ],
)
def test_text_files(text, expected):
    assert read_entries(write("words.txt", text)) == expected.split("|")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("序号,关键词,词频\n1,云原生,20\n2,容器,5", "云原生=20|容器=5"),
        ("序号,热点,词频\n1,云原生,20", "云原生=20"),
        ("1,云原生,20\n2,容器,5", "云原生=20|容器=5"),
        ("词汇,名词\n语法,名词", "词汇|语法"),
        ("云原生,高\n容器,5", "云原生|容器=5"),
        ("云计算,术语\niPhone 15", "云计算|iPhone 15"),
        ('词表;\n\n词性;词语;词频\nn;"云;雨";0\n;;', "云;雨=1/n"),
        ("sep=;\nword;weight\n图书馆;0.0", "图书馆=1"),
        (',word,note\n0,云计算,"a\nb"\n1,心率,', "云计算|心率"),
        ('云 5 n\n雨，3\n"小米 14"', "云=5/n|雨=3|小米 14"),
        ("word;freq;tag\n云;2 000;n\n雨;inf;", "云=2000/n|雨"),
        ("word\n心率", "心率"),
        ("词表\n\nword\n心率", "心率"),
        ("云\n雨\nword\n雪", "云|雨|word|雪"),
        ("Details,Values,\nword,freq,tag\n云,5,n", "云=5/n"),
        ("word,tag\n云,n.\n雨,ｎｚ\n雪,v/n\n雾,n/a", "云/n|雨/nz|雪/v|雾"),
        ("word,freq,note\n云,5,checked", "云=5"),
        ("word,freq\n云,5\n雨,3\nTotal,8", "云=5|雨=3"),
        ("序号,词,词频\n1,云,5\n2,雨,3\n合计：,,8", "云=5|雨=3"),
        ("云,5\n雨,3\n合计,2", "云=5|雨=3|合计=2"),
        ("的,了,和", "的|了|和"),
        ("\ufeffword,count,per_million,documents,pos\r\n云,3,9.5,1,n\r\n", "云=3/n"),
    ],
)
def test_csv_files(text, expected):
    assert read_entries(write("words.CSV", text)) == expected.split("|")


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        (["1,234.5", "1.234,5", "1.234.567", "1 234,5"], [1234, 1234, 1234567, 1234]),
        (["2,5", "0,125", "1234,567", "2,5e3"], [2, 1, 1234, 2500]),
        (["2.000", "0.125"], [2, 1]),
        (["2.000"] * 100, [2] * 100),
    ],
)
def test_digit_groups_and_decimal_marks(counts, expected):
    path = write("words.tsv", [f"云\t{count}\n" for count in counts])
    assert read_word_lists(path).frequencies == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "云 35 n\n雨 2.000 n", "line 2: .*write 2000 or 2.0000"),
        ("a.txt", "云\t35\n雨\t12.500", "line 2: .*write 12500 or 12.5000"),
        ("a.txt", '云\t5\n"雨\n雪"\t3', "holds a line end"),
        ("a.txt", "词表\t\n\n云\t5\n雨\t3", "line 1: '词表' may be a title"),
        ("a.csv", '词表\n""\n云\n雨\n', "line 1: '词表' may be a title"),
        ("a.tsv", "词表\t\n云\tn\n雨\tn", "line 1: '词表' may be a title"),
        ("a.csv", "热点,热度\n云,5\n雨,3", "line 1: '热点 热度' may be a title"),
        ("a.csv", "云,5\n雨,3\n总计,9", "line 3: .*may be a total"),
        ("a.tsv", "云\t5\tchecked\n雨\t3\tnew", "line 1: 'checked' in column 3 may be a tag"),
    ],
)
def test_an_ambiguous_table_is_rejected(name, text, message):
    with pytest.raises(InputError, match=message):
        read_word_lists(write(name, text))


@pytest.mark.parametrize(
    "word",
    [*'肌醇-1,4,5-三磷酸 N,N-二甲基 3.15晚会 元/kg 1. ， " "" , ;'.split(), "Apple, Inc."],
)
def test_punctuation_may_be_part_of_a_word(word):
    assert read_entries(write("words.txt", word)) == [word]


def test_a_long_frequency_list_has_one_entry_per_line():
    lines = [f"{chr(0x4E00 + index)}-a {index + 1}\n" for index in range(1000)]
    assert len(read_entries(write("words.txt", lines))) == 1000


@pytest.mark.parametrize("template", ["{}\n", "{}\t{}\n", "{} \t {}\n\n", "{} {}\n", "{} {} {}\n"])
def test_the_fast_path_agrees_with_the_grammars(template, monkeypatch):
    rng = random.Random(0)
    words = ["云", "云原生", "AT&T", "c#", "211", "B超"]
    rows = [
        (rng.choice(words), rng.randrange(4), rng.choice(["n", "nz", "a"])) for _ in range(1000)
    ]
    path = write("words.txt", [template.format(*row) for row in rows])
    assert word_lists._parse_uniform_file(path.read_text("utf-8"))
    actual = read_entries(path)
    monkeypatch.setattr(word_lists, "_parse_uniform_file", lambda text: None)
    assert actual == read_entries(path)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("云原生 12 34", "columns"),
        ("云原生 -1", "columns"),
        ("云原生 n nz", "columns"),
        ("北京 2022 冬奥", "columns"),
        ("  20 云计算", "starts with a number"),
        ("0,云计算", "starts with a number"),
        ("- 云计算", "bullet"),
        ("云计算 大数据", "several words"),
        ("的，了，和", "several words"),
        ("的、但是", "several words"),
        ('["云计算"]', "several words"),
        ("云计算:20", "joined"),
        ("长" * 201, "over 200 characters"),
    ],
)
def test_a_line_that_fits_no_grammar_is_rejected(line, cause):
    with pytest.raises(InputError, match=rf"words\.txt, line 2: .*{cause}"):
        read_entries(write("words.txt", f"苹果\n{line}\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('"云计算,5\n心率,3', "not valid CSV"),
        ('"云计算,5\n心率",3', "holds a line end"),
        ("word,freq\n,3", "line 2: .*is empty"),
        ("A01,云原生\nA02,容器", "which column"),
        ("技术,云原生\n技术,容器\n技术,微服务", "which column"),
        ("的,了,和\n是,在,我", "which column"),
        ("序号,词频\n1,20", "which column"),
        ("", "no entries"),
        ("# 词表\n\n", "no entries"),
        ("word,freq\n", "no entries"),
    ],
)
def test_a_table_that_cannot_be_read_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        read_entries(write("words.csv", text))


@pytest.mark.parametrize("path", sorted(LAYOUT_DIRECTORY.iterdir()), ids=lambda path: path.name)
def test_layouts_of_other_tools(path):
    if path.name in REJECTED_LAYOUTS:
        with pytest.raises(InputError, match=REJECTED_LAYOUTS[path.name]):
            read_word_lists(path)
        return
    word_list = read_word_lists(path)
    assert "云帆科技" in word_list.words
    assert {"栖雾岭观景台", "栖雾岭"} & set(word_list.words)
    assert not {"word", "词"} & set(word_list.words)
    assert 0 not in word_list.frequencies
    assert set(word_list.tags) <= {"", "n", "ns", "nt", "nz", "v", "brand"}


def test_a_jieba_dictionary_has_all_its_entries():
    expected = "Python=10 卡拉OK/n 云帆科技/brand 211/nz 维生素D3=10 栖雾岭观景台=5/ns".split()
    assert set(expected) <= set(read_entries(LAYOUT_DIRECTORY / "jieba_valid.txt"))


@pytest.mark.parametrize("is_file", [False, True])
def test_an_ambiguous_entry_matches_in_both_readings(is_file):
    lines = ["补充维生素D3 10", "iPhone 15", "鸿蒙 2.0", "华为 mate"]
    segmenter = Segmenter(dictionary=write("words.txt", "\n".join(lines)) if is_file else lines)
    tokens = segmenter.tokenize("补充维生素D3，iPhone 15，鸿蒙 2.0，华为 mate，华为", pos=True)
    assert [token.text for token in tokens[::2]] == ["补充维生素D3", *lines[1:], "华为"]
    assert tokens[-1].pos != "mate"


def test_strings_are_paths_or_entries():
    Path("data").mkdir()
    for path, word in [("data/terms", "一二"), ("B.TXT", "三四"), ("terms", "五六")]:
        write(path, word)
    assert read_entries(["data/terms", "B.TXT", "km/h", "心率 1 n", Path("terms"), "terms"]) == (
        ["一二", "三四", "km/h", "心率=1/n", "五六", "terms"]
    )
    assert read_entries(["terms"]) == ["五六"]
    assert read_entries(["甲，乙", "# 丙", "iPhone 15\t3"]) == ["甲，乙", "# 丙", "iPhone 15=3"]


def test_unreadable_sources_are_rejected():
    with pytest.raises(InputError, match=r"cannot read missing\.txt"):
        read_entries(["missing.txt"])
    with pytest.raises(InputError, match="--dict-encoding"):
        read_entries(write("words.txt", "心率", "gbk"))
    with pytest.raises(InputError, match="is a Word document"):
        read_entries("words.docx")
    with pytest.raises(InputError, match="holds a line end"):
        read_entries(["云\n雨"])


def test_a_workbook_is_a_table():
    workbook = pytest.importorskip("openpyxl").Workbook()
    for row in [["序号", "关键词", "词频"], [1, "云原生", 20], [], [2, "容器", 0]]:
        workbook.active.append(row)
    workbook.save("terms.xlsx")
    assert read_entries(["terms.xlsx"]) == ["云原生=20", "容器=1"]


def test_each_of_several_sheets_needs_a_header():
    workbook = pytest.importorskip("openpyxl").Workbook()
    for cell in ["# Exported on Monday", "云原生"]:
        workbook.active.append([cell])
    notes = workbook.create_sheet("Notes")
    workbook.save("terms.xlsx")
    assert read_entries(["terms.xlsx"]) == ["云原生"]
    workbook.active["A1"], notes["A2"] = "word", "Exported on Monday"
    workbook.save("terms.xlsx")
    with pytest.raises(InputError, match=r"sheet 'Notes', line 2: .*hide it"):
        read_entries(["terms.xlsx"])
