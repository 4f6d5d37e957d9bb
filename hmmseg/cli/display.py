"""Tables and progress bars. Cells are never interpreted as markup or as terminal escapes."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
lazy from threading import RLock

import click
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text
lazy from tqdm import tqdm

from hmmseg.errors import escape_controls
from hmmseg.progress import Progress, ignore_progress


def show_table(
    rows: Iterable[Sequence[object]],
    *,
    headers: Sequence[str] = (),
    title: str = "",
    right: Sequence[int] = (),
) -> None:
    """Print rows. `right` lists the columns that are aligned to the right."""
    table = Table(box=box.SIMPLE_HEAD, show_header=bool(headers), show_edge=False, pad_edge=False)
    cells = [[Text(escape_controls(str(cell))) for cell in row] for row in rows]
    for index, header in enumerate(headers or [""] * len(cells[0])):
        table.add_column(header, justify="right" if index in right else "left", overflow="fold")
    for row in cells:
        table.add_row(*row)
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 200
    with console.capture() as capture:
        if title:
            console.print(Text(escape_controls(title), style="bold"), soft_wrap=True)
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in capture.get().splitlines()), color=True)


def show_error(message: str) -> None:
    """Print an error that does not end the command, above any progress bar."""
    line = f"Error: {escape_controls(message)}"
    if sys.stderr.isatty():
        _configure_tqdm()
        tqdm.write(line, sys.stderr)
    else:
        click.echo(line, err=True)


def format_megabytes(size: int) -> str:
    """Format 15_998_818 as "16.00 MB"."""
    return f"{size / 1e6:.2f} MB"


def format_percent(fraction: float | None) -> str:
    """Format 0.95123 as "95.12%"."""
    return "n/a" if fraction is None else f"{fraction:.2%}"


@contextmanager
def open_progress_bars(is_enabled: bool = True) -> Iterator[Progress]:
    """Yield a callback that draws one bar for each stage."""
    if not (is_enabled and sys.stderr.isatty()):
        yield ignore_progress
        return

    _configure_tqdm()
    with tqdm(leave=False, unit_scale=True, dynamic_ncols=True) as bar:

        def update_bar(stage: str, completed: int, total: int | None) -> None:
            if stage != bar.desc or completed < bar.n:
                bar.desc, bar.total = stage, total
                bar.unit = "B" if stage == "reading" else " steps"
                bar.bar_format = None if stage == "reading" or total else "{desc}"
                bar.reset()
            bar.update(completed - bar.n)

        yield update_bar


@cache
def _configure_tqdm() -> None:
    """Keep workers forkable: tqdm would start a thread, and its lock would set the start method."""
    tqdm.monitor_interval = 0
    tqdm.set_lock(RLock())
