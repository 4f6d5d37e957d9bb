"""jieba's interface over hmmseg's engine, so that a program switches by changing one import.

>>> from hmmseg import jieba
>>> jieba.lcut("我们在图书馆学习")
['我们', '在', '图书馆', '学习']

The functions here share the tokenizer `dt`, and nothing else in hmmseg sees its words.
"""

import logging
import sys
from importlib import import_module
from typing import Any

from hmmseg.jieba.tokenizer import Tokenizer as Tokenizer

__version__ = "0.42.1"
"""The release of jieba whose interface this is."""
DEFAULT_DICT = None
DEFAULT_DICT_NAME = "dict.txt"
"""There is no such file, but Sphinx asks for its name."""

_SUBMODULES = ("posseg", "analyse", "analyse.tfidf", "analyse.textrank")

default_logger = logging.getLogger(__name__)

dt = Tokenizer()
add_word = dt.add_word
cut = dt.cut
cut_for_search = dt.cut_for_search
del_word = dt.del_word
initialize = dt.initialize
lcut = dt.lcut
lcut_for_search = dt.lcut_for_search
load_userdict = dt.load_userdict
set_dictionary = dt.set_dictionary
set_model = dt.set_model
suggest_freq = dt.suggest_freq
tokenize = dt.tokenize


def get_FREQ(k: str, d: int | None = None) -> int | None:
    """Return the frequency of the word `k`, or `d` if it is unknown."""
    return dt.FREQ.get(k, d)


def setLogLevel(log_level: int | str) -> None:
    """Set the level of `default_logger`, which logs nothing."""
    default_logger.setLevel(log_level)


def enable_parallel(processnum: int | None = None) -> None:
    """Do nothing: sending words between processes takes longer than cutting them."""


def disable_parallel() -> None:
    """Do nothing."""


def enable_paddle() -> None:
    """Do nothing: there is one engine."""


def install() -> None:
    """Make `import jieba` return this module from now on, for packages that you cannot edit."""
    sys.modules["jieba"] = sys.modules[__name__]
    for name in _SUBMODULES:
        sys.modules[f"jieba.{name}"] = import_module(f"{__name__}.{name}")


def __getattr__(name: str) -> Any:
    if name == "user_word_tag_tab":  # `set_dictionary` replaces the dict
        return dt.user_word_tag_tab
    if name not in _SUBMODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
