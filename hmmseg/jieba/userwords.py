"""Migration of pickles from hmmseg 0.2.0, which refer to `UserWords` in this module."""

from hmmseg.jieba import dictionary


class UserWords:
    """Receives the pickled entries."""

    frequencies: dict[str, int]
    _splits: dict[str, list[int]]

    def migrate(self) -> dictionary.UserWords:
        """Return the current form. In 0.2.0, every entry joined the tokens that spell it."""
        user_words = dictionary.UserWords()
        user_words.frequencies.update(self.frequencies)
        for word, frequency in self.frequencies.items():
            parts, start = [], 0
            for length in self._splits.get(word, []):
                parts.append(word[start : start + length])
                start += length
            user_words.add(word, None if frequency else 0, parts=parts)
        return user_words
