"""The options that several commands share, and the objects that they stand for."""

import os
from collections.abc import Callable
from typing import Any
lazy import glob
lazy from pathlib import Path

import click

from hmmseg.segmenter import Segmenter

LOCAL_MODEL = os.path.join("models", "model.npz")
CORPUS_FORMAT = click.Choice(["tagged", "words", "conllu", "bmes", "jsonl", "bio", "treebank"])
INPUT = click.Path(allow_dash=True, readable=False)


class _WordListPath(click.Path):
    """Converts to `pathlib.Path`, which the library never takes for a word. `keywords` stay."""

    def __init__(self, *keywords: str) -> None:
        super().__init__()
        self._keywords = keywords

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if value in self._keywords else Path(value)


WORD_LIST = _WordListPath()


def _decode_option(
    context: click.Context, parameter: click.Parameter, value: str | None
) -> str | None:
    return value and decode_argument(value)


def decode_argument(argument: str) -> str:
    """Decode an argument as UTF-8, which an ASCII locale leaves undecoded."""
    return argument.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def _parse_tag_weights(
    context: click.Context, parameter: click.Parameter, value: str | None
) -> dict[str, float]:
    try:
        pairs = (pair.split("=") for pair in value.split(",")) if value else ()
        return {tag.strip().upper(): float(weight) for tag, weight in pairs}
    except ValueError:
        raise click.BadParameter(
            "expected TAG=WEIGHT pairs, such as S=0.8 or B=1.2,E=1.2"
        ) from None


def text_option[Command: Callable[..., Any]](
    *names: str, **settings: Any
) -> Callable[[Command], Command]:
    """Create an option whose value may be Chinese."""
    return click.option(*names, callback=_decode_option, **settings)


def delimiter[Command: Callable[..., Any]](default: str, help: str) -> Callable[[Command], Command]:
    r"""Create the option `-d`, in whose value `\t` is a TAB and `\n` a line feed."""

    def unescape(context: click.Context, parameter: click.Parameter, value: str) -> str:
        return decode_argument(value).replace(r"\t", "\t").replace(r"\n", "\n")

    return click.option("-d", "--delimiter", default=default, callback=unescape, help=help)


files = click.argument("files", nargs=-1, type=INPUT, metavar="[FILE|DIRECTORY]...")
model = click.option(
    "-m",
    "--model",
    type=click.Path(readable=False),
    metavar="MODEL",
    help='A model file, or the name of an installed model, such as "default" or "ud". '
    "[default: $HMMSEG_MODEL, else models/model.npz if it exists, else default]",
)
encoding = click.option(
    "--encoding", default="utf-8", metavar="NAME",
    help="The input's encoding, such as gb18030, big5hkscs or utf-16. [default: utf-8]",
)  # fmt: skip
dictionary_encoding = click.option(
    "--dict-encoding", "dictionary_encoding", default="utf-8", metavar="NAME",
    help="The encoding of word lists. [default: utf-8]",
)  # fmt: skip
corpus_format = click.option(
    "--format",
    type=CORPUS_FORMAT,
    help="The corpus format. [default: recognised from the file]",
)
join_names = click.option(
    "--join-names", is_flag=True, help="Join a surname and a given name that are tagged apart."
)
sentences = click.option(
    "--sentences", is_flag=True, help="Split lines into sentences, and treat each as a line."
)
tag_weights = click.option(
    "--tag-weights",
    metavar="TAG=W,...",
    callback=_parse_tag_weights,
    help="Multiply the probability of B, M, E or S. S=0.5 gives longer words.",
)
teacher = click.option(
    "--teacher", type=click.Path(readable=False), metavar="DIR",
    help="A neural teacher, from `hmmseg teacher`, whose scores join the model's.",
)  # fmt: skip
field = text_option(
    "--field", metavar="NAME",
    help="Work on this field of JSON Lines, or this column of a CSV, TSV or .xlsx file.",
)  # fmt: skip
output = click.option(
    "-o", "--output", type=click.Path(allow_dash=True, readable=False), default="-", metavar="FILE",
    help="Write to this file, if the run succeeds. [default: standard output]",
)  # fmt: skip
tree_output = click.option(
    "-o", "--output", type=click.Path(allow_dash=True, readable=False), default="-", metavar="PATH",
    help="Write to this file, if the run succeeds. For a directory of inputs, a name without a "
    "suffix is a directory that gets one file for each. [default: standard output]",
)  # fmt: skip
jobs = click.option(
    "-j", "--jobs", type=click.IntRange(1, 256), metavar="N",
    help="The most worker processes to use on a large input. [default: the available cores]",
)  # fmt: skip
unwrap = click.option(
    "--unwrap", is_flag=True,
    help="Join hard-wrapped lines. A blank line or an indent starts a paragraph.",
)  # fmt: skip
stopwords = click.option(
    "--stopwords", type=_WordListPath("default"), multiple=True, metavar="FILE",
    help='Leave out the words in this file, or with "default" the bundled function words. '
    "Repeatable.",
)  # fmt: skip
keep_pos = click.option(
    "--keep-pos", metavar="TAG,...",
    help="Keep only words whose part of speech starts with one of these tags, such as n,v,a.",
)  # fmt: skip
synonyms = click.option(
    "--synonyms", type=WORD_LIST, multiple=True, metavar="FILE",
    help="Synonyms in Solr's format, for search terms, keywords and counts. Repeatable.",
)  # fmt: skip


def segmenter_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add the options that `make_segmenter` takes."""
    for option in (
        teacher,
        tag_weights,
        dictionary_encoding,
        click.option(
            "--hints",
            type=WORD_LIST,
            multiple=True,
            metavar="FILE",
            help="Words as evidence that context may overrule. Repeatable.",
        ),
        click.option(
            "-u",
            "--dict",
            "dictionary",
            type=WORD_LIST,
            multiple=True,
            metavar="FILE",
            help="Words that always come out whole. Repeatable.",
        ),
        model,
    ):
        command = option(command)
    return command


def find_model(argument: str | None) -> str | None:
    """Return the path of the model to use, or None for the bundled one."""
    if path := argument or os.environ.get("HMMSEG_MODEL"):
        return path
    if not os.path.exists(LOCAL_MODEL):
        return None
    click.echo(f"hmmseg: using {LOCAL_MODEL} (-m default picks the bundled model)", err=True)
    return LOCAL_MODEL


def make_segmenter(model: str | None, **settings: Any) -> Segmenter:
    """Build the segmenter that the options describe."""
    given = {name: value for name, value in settings.items() if value != ()}
    return Segmenter(find_model(model), **given)


def limit_jobs(jobs: int | None, settings: dict[str, Any]) -> int | None:
    """Return 1 with a teacher: torch uses every core itself, and does not survive a fork."""
    return 1 if settings["teacher"] else jobs


def expand_paths(command: click.Command) -> None:
    """Make the command's path parameters expand. Text, such as a delimiter, stays as typed."""
    for parameter in command.params:
        if isinstance(parameter.type, click.Path) and not parameter.callback:
            parameter.callback = _expand_option


def _expand_option(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(type(path)(match) for path in value for match in _match_paths(path))
    if not value:
        return value
    if len(matches := _match_paths(value)) > 1:
        raise click.BadParameter(f"it matches {len(matches)} files; name one")
    return type(value)(matches[0])


def _match_paths(path: str | os.PathLike[str]) -> list[str]:
    if os.path.exists(path):  # `notes[1].txt` is a name, not a pattern
        return [os.fspath(path)]
    pattern = os.path.expandvars(os.path.expanduser(path))
    return sorted(glob.glob(pattern, recursive=True)) or [pattern]
