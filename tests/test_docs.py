import doctest
import os
import re
import subprocess
import sys

import pytest

from hmmseg.cli.main import main
from tests.conftest import ROOT, write
from tests.pages import BLOCK, COMMAND_AND_OUTPUT, PAGES, copy_samples, read, shell


@pytest.mark.parametrize("page", [p for p in PAGES if re.search("```(console|pycon)", read(p))])
def test_examples_print_what_they_show(page):
    copy_samples()
    names = {}
    for language, body in BLOCK.findall(read(page)):
        if language == "console":
            for command, shown in COMMAND_AND_OUTPUT.findall(body):
                printed = shell(command)
                same = doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)
                assert same, f"$ {command}\n{printed}"
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(body, names, page, page, 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert not runner.run(example, clear_globs=False).failed
            names = example.globs


@pytest.mark.parametrize("page", [p for p in PAGES if "](" in read(p)])
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}


def test_every_option_is_documented():
    commands = [main.get_command(None, name) for name in main.list_commands(None)]
    options = {flag for c in commands for p in c.params for flag in p.opts if flag.startswith("-")}
    assert options <= set(re.findall(r"(?<=`)--?[a-z-]+", read("docs/commands.md")))


@pytest.mark.spark
def test_spark_recipe():
    blocks = BLOCK.findall(read("docs/recipes.md").partition("## Spark")[2])
    (_, program), (_, shown) = blocks
    done = subprocess.run(
        [sys.executable, write("job.py", program)],
        stdout=subprocess.PIPE,
        env=os.environ | {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"},
        check=True,
    )
    assert done.stdout.decode() == shown
