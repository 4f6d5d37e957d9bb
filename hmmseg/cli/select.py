"""`hmmseg select`."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import click

from hmmseg.atomic_write import find_descriptor
from hmmseg.cli import options
from hmmseg.cli.streams import Inputs, list_input_files, open_output
from hmmseg.corpus.document_readers import list_files
from hmmseg.corpus.files import BOM, Block
from hmmseg.corpus.reader import Corpus
from hmmseg.corpus.sentences import split_sentences
from hmmseg.discovery.active_learning import select
from hmmseg.errors import InputError
from hmmseg.output.renderer import Renderer
from hmmseg.text.ignorable import INVISIBLE

_DELETE_INVISIBLE = dict.fromkeys(map(ord, INVISIBLE))


@click.command("select")
@options.files
@click.option(
    "-n",
    "--top",
    type=click.IntRange(1),
    default=100,
    metavar="N",
    help="How many lines to print. [default: 100]",
)
@options.output
@options.sentences
@options.unwrap
@options.field
@click.option("--pos", is_flag=True, help="Add each word's part of speech, to correct too.")
@click.option(
    "--skip",
    type=options.INPUT,
    multiple=True,
    metavar="CORPUS",
    help="Leave out the lines that this segmented file already has. Repeatable.",
)
@click.option(
    "--skip-encoding", default="utf-8", metavar="NAME", help="Its encoding. [default: utf-8]"
)
@options.segmenter_options
@options.encoding
def command(
    files: tuple[str, ...],
    top: int,
    output: str,
    sentences: bool,
    unwrap: bool,
    field: str | None,
    pos: bool,
    skip: tuple[str, ...],
    skip_encoding: str,
    encoding: str,
    **settings: Any,
) -> None:
    """Print the lines of raw text most worth correcting, best first and already segmented.

    \b
    Examples:
      hmmseg select --sentences -n 200 domain.txt -o labelled.txt
      hmmseg train --from default labelled.txt -o adapted.npz
    """
    segmenter = options.make_segmenter(**settings)
    renderer = Renderer(segmenter, pos=pos)
    renderer.check_options()
    inputs = Inputs(files, encoding, output, field, unwrap)
    skip_paths = [file.path for file in list_files(skip)]
    other_inputs = [*skip_paths, *list_input_files(segmenter, settings)]
    with open_output(output, [*inputs.paths, *other_inputs]) as write:
        _check_no_corrections(output)
        skipped_keys = {
            _get_line_key("".join(sentence.words))
            for path in skip_paths
            for sentence in Corpus(path, encoding=skip_encoding, flag="--skip-encoding")
        }
        lines = _iter_lines((document.text for document in inputs.read_documents()), sentences)
        if skipped_keys:
            lines = (line for line in lines if _get_line_key(line) not in skipped_keys)
        if selected := select(lines, top, segmenter):
            block = Block("\n".join([*selected, ""]), "", 1, len(selected))
            write(b"".join(outputs[0].data for outputs in renderer.render_blocks([block])))


def _check_no_corrections(output: str) -> None:
    """The output is corrected by hand, so an existing one cannot be produced again."""
    is_file = output != "-" and os.path.isfile(output) and find_descriptor(output) is None
    if is_file and os.path.getsize(output):
        raise InputError(
            f"{output} exists and may hold corrections, so it will not be replaced; "
            f"write to a new file with --skip {output}, or delete it"
        )


def _iter_lines(texts: Iterable[str], sentences: bool) -> Iterator[str]:
    for text in texts:
        for line in text.replace("\r", "\n").split("\n"):
            yield from split_sentences(line) if sentences else [line.removeprefix(BOM)]


def _get_line_key(line: str) -> str:
    """Remove the characters that segmenting may drop: whitespace and invisible ones."""
    return "".join(line.translate(_DELETE_INVISIBLE).split())
