"""Migrate the engine in a pickle from hmmseg 0.2.0, which names this module's two members."""

from typing import Any

from hmmseg.engine import pipeline
from hmmseg.model.storage import Model


class Settings(tuple[Any, ...]):
    """Receives the six fields that `pipeline.Settings` had."""

    def __new__(cls, *fields: Any) -> Settings:
        return super().__new__(cls, fields)


def Engine(model: Model, settings: Settings) -> pipeline.Engine:
    """Return the current engine for the pickled arguments."""
    fields: list[Any] = [*settings, (), {}]  # no `keep_pos` or `synonyms`
    return pipeline.Engine(model, pipeline.Settings._make(fields))
