"""The exception hierarchy. The library raises these; only the CLI prints and exits."""


class HmmsegError(Exception):
    """The base class of every error that hmmseg raises for invalid input."""


class InputError(HmmsegError, ValueError):
    """A text, corpus or dictionary that cannot be read."""

    @classmethod
    def at(cls, source: str, line: int, problem: str) -> InputError:
        """Build the error for one line of a file."""
        return cls(f"{source}, line {line}: {problem}")


class ModelError(HmmsegError, ValueError):
    """A model file that cannot be opened, or a model that lacks a required member."""


class OptionError(HmmsegError, ValueError):
    """An argument that is out of range, or that conflicts with another."""


def quote_text(text: str, limit: int = 40) -> str:
    """Quote `text` for a message: truncated to `limit`, with control characters escaped."""
    return repr(text if len(text) <= limit else text[:limit] + "…")


def escape_controls(text: str) -> str:
    """Escape the characters that a terminal would interpret instead of displaying."""
    return "".join(c if c.isprintable() or c == "\u3000" else repr(c)[1:-1] for c in text)
