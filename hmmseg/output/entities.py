"""Format the entities of each text as `王小明/PER` items or as a JSON list."""

from collections.abc import Iterator
from json.encoder import encode_basestring

from hmmseg.engine.entities import Entity
from hmmseg.segmenter import Segmenter


def format_entities(
    segmenter: Segmenter, as_json: bool, delimiter: str, texts: list[str]
) -> Iterator[str]:
    """Yield one string for each of `texts`. `delimiter` does not apply to JSON."""
    for entities in segmenter.entities_many(texts):
        if as_json:
            yield f"[{', '.join(map(_format_json, entities))}]"
        else:
            yield delimiter.join([f"{text}/{name}" for text, _, _, name in entities])


def _format_json(entity: Entity) -> str:
    """`json.dumps` on a dict would take several times as long."""
    text, start, end, name = entity
    return (
        f'{{"text": {encode_basestring(text)}, "start": {start}, "end": {end}, '
        f'"type": {encode_basestring(name)}}}'
    )
