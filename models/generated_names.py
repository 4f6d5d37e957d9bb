"""Training lines for the entity model, made from labelled lines, name parts and word lists."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from hmmseg.corpus.labeled_text import NO_TAG, EntitySpans, LabeledText, SourceInfo
from hmmseg.text.characters import NEWLINE, pack_words, to_text

TYPES = ("LOC", "ORG", "PER")
PRONOUN = re.compile("[他她](?![们們人])(?<!其他)")
_COMPOUND_SURNAMES = (
    "欧阳 司马 上官 诸葛 东方 皇甫 尉迟 公孙 慕容 长孙 宇文 司徒 司空 夏侯 轩辕 令狐 钟离 闻人 "
    "赫连 澹台 公冶 宗政 濮阳 淳于 单于 太叔 申屠 仲孙 鲜于 闾丘 亓官 端木 巫马 公西 漆雕 拓跋 "
    "夹谷 谷梁 百里 东郭 呼延 羊舌 左丘 西门 南宫 独孤 万俟 完颜 公羊 纳兰"
).split()
_INDUSTRIES = (
    "科技 信息技术 网络科技 生物科技 电子 机械 化工 医药 制药 食品 餐饮管理 商贸 贸易 进出口 物流 "
    "建筑工程 建材 置业 房地产开发 物业管理 投资 资产管理 文化传媒 广告 教育咨询 旅游 农业发展 "
    "能源 新材料 环保 电器 汽车 纺织 服饰 家具 包装 印刷 软件 通信 智能装备 医疗器械 实业 矿业"
).split()
_COMPANY_SUFFIXES = ["有限公司"] * 4 + "股份有限公司 有限责任公司 集团有限公司 集团 公司".split()
_INSTITUTION_SUFFIXES = (
    "银行 银行 银行 商业银行 农村商业银行 村镇银行 医院 医院 医院 人民医院 中医院 儿童医院 "
    "口腔医院 眼科医院 大学 学院 职业技术学院 中学 小学 研究院 研究所 基金会 证券 保险 "
    "律师事务所 出版社 俱乐部"
).split()
_INTERJECTIONS = "哈嘿呵嘻啊呜哇嗯哦噢呀啦嗷唉哼吼"
_POST_WORDS = (
    "转发 评论 点赞 关注 分享 回复 私信 粉丝 博主 话题 微博 朋友圈 客户端 置顶 抽奖".split()
)
_REPLACEMENT_PROBABILITY = 0.7
_HAN_WORD = re.compile("[一-鿿]+")
_PUNCTUATION = re.compile("[，。！？、；：]")

type Line = list[tuple[str, str | None]]
"""The consecutive pieces of a line, each with its entity type or None."""


def iter_lines(text: LabeledText) -> Iterator[Line]:
    """Yield the lines of `text` as pieces."""
    characters, (starts, ends, types, names) = to_text(text.codes), text.find_entities()
    spans = [*zip(starts.tolist(), ends.tolist(), [names[i] for i in types], strict=True)]
    line: Line = []
    previous_end = 0
    for start, end, entity_type in [*spans, (len(characters), 0, None)]:
        *line_tails, head = characters[previous_end:start].split("\n")
        for tail in line_tails:
            yield [*line, (tail, None)]
            line = []
        line += [(head, None), (characters[start:end], entity_type)]
        previous_end = end


def pack_lines(lines: Iterable[Line]) -> LabeledText:
    """Return unsegmented text that marks the entities of `lines`."""
    pieces = [piece for line in lines for piece in (*line, ("\n", None))]
    codes, starts, ends = pack_words([text for text, _ in pieces])
    types = np.array([TYPES.index(name) if name else -1 for _, name in pieces])
    is_boundary = (codes == NEWLINE) | (np.roll(codes, -1) == NEWLINE)
    source = SourceInfo("generated", "bio", is_segmented=False)
    tags = np.zeros(len(codes), np.uint8)
    text = LabeledText(codes, is_boundary.astype(np.float16), tags, (NO_TAG,), source)
    entities = (types >= 0).nonzero()[0]
    return text.with_entities(EntitySpans(starts[entities], ends[entities], types[entities], TYPES))


class LineGenerator:
    """Recombines the parts of the names in labelled lines. The same input gives the same lines."""

    def __init__(self, lines: Sequence[Line], places: list[str], words: list[str]) -> None:
        self.random = random.Random(0)
        counts = Counter(piece for line in lines for piece in line if piece[1])
        self._names = {
            entity_type: [
                n for n, t in counts if t == entity_type and _HAN_WORD.fullmatch(n) and len(n) > 1
            ]
            for entity_type in TYPES
        }
        people = [name for name in self._names["PER"] if len(name) == 3]
        initials = Counter(name[0] for name in people)
        # A frequent first character of three-character names is nearly always a surname.
        people = [name for name in people if initials[name[0]] * 1000 >= len(people)]
        self._surnames = [name[0] for name in people]
        self._given_characters = [character for name in people for character in name[1:]]
        # Many given names are also words or places, as 海燕 and 新民 are.
        common = {c for c, count in Counter(self._given_characters).most_common(300)}
        self._given_words = [word for word in words if len(word) == 2 and {*word} <= common]
        brands = [n for n in self._names["ORG"] if len(n) <= 3 and counts[n, "ORG"] <= 3]
        self._brand_characters = self._given_characters + [c for name in brands for c in name[:2]]
        cities = [name for name in places if len(name) == 3 and name[-1] in "省市"]
        self._cities = cities + [name[:2] for name in cities] * 2
        self._places = [name for name in places if name[-1] in "省市区县镇乡村路街山湖河江站场园"]
        frequencies = Counter("".join(text for line in lines for text, name in line if not name))
        self._characters = [
            character
            for character, count in frequencies.items()
            if _HAN_WORD.match(character)
            for _ in range(int(count**0.4))
        ]
        # What follows a place in a longer name, as 国际机场 does in 厦门国际机场.
        regions = {n for n in self._names["LOC"] if len(n) <= 4 and counts[n, "LOC"] > 1}
        self._regions = sorted(regions)
        self._tails = {
            entity_type: [
                name[length:]
                for name in self._names[entity_type]
                if (length := max((n for n in (2, 3, 4) if name[:n] in regions), default=0))
                and len(name) > length + 1
            ]
            for entity_type in ("LOC", "ORG")
        }

    def replace_names(self, line: Line) -> Line:
        """Replace most entities of `line` by other names, mostly of the same type."""
        generators = {
            "PER": self._generate_person,
            "LOC": self._generate_place,
            "ORG": self._generate_organization,
        }
        replaced: Line = []
        for text, old_type in line:
            if old_type and len(text) > 1 and self.random.random() < _REPLACEMENT_PROBABILITY:
                # A name's own spelling must be able to outweigh its context.
                entity_type = self.random.choice([old_type] * 8 + ["PER", "ORG"])
                replaced.append((generators[entity_type](), entity_type))
            else:
                replaced.append((text, old_type))
        return replaced

    def replace_pronoun(self, sentence: str) -> Line:
        """Replace a match of `PRONOUN` in `sentence` by a person or an organization."""
        start, end = self.random.choice([*PRONOUN.finditer(sentence)]).span()
        is_person = self.random.random() < 0.6
        name = (
            (self._generate_person(), "PER")
            if is_person
            else (self._generate_organization(), "ORG")
        )
        return [(sentence[:start], None), name, (sentence[end:], None)]

    def insert_organization(self, name: str, line: Line) -> Line:
        """Replace one entity of `line` by the organization `name`."""
        index = self.random.choice([index for index, piece in enumerate(line) if piece[1]])
        return [*line[:index], (name, "ORG"), *line[index + 1 :]]

    def imitate_post(self, line: Line) -> Line:
        """Replace most punctuation of `line` by nothing, or by the noise that posts have."""
        post: Line = []
        for text, entity_type in line:
            for index, clause in enumerate([text] if entity_type else _PUNCTUATION.split(text)):
                post += [*(self._generate_separator() if index else ()), (clause, entity_type)]
        return post

    def _generate_separator(self) -> Line:
        choose, draw = self.random.choice, self.random.random()
        if draw < 0.04:
            opening, closing = choose([("//@", ":"), ("@", ""), ("回复@", ":")])
            nickname = "".join(self.random.choices(self._characters, k=self.random.randint(2, 6)))
            user = choose([(self._generate_person(), "PER"), (nickname, None)])
            return [(opening, None), user, (closing, None)]
        if draw < 0.16:
            return [(choose(_INTERJECTIONS) * self.random.randint(1, 6), None)]
        if draw < 0.22:
            return [("".join(self.random.sample(_POST_WORDS, 2)), None)]
        if draw < 0.34:  # typing errors, slang and nicknames are unknown words too
            characters = self.random.choices(self._characters, k=self.random.randint(1, 3))
            return [("".join(characters) + choose(["", "", characters[-1]]), None)]
        if draw < 0.38:
            return [(self._generate_person(), "PER")]
        return [(choose(["", "", "", "，", "，", "。", "！", "~", "…", "#"]), None)]

    def _generate_person(self) -> str:
        draw = self.random.random()
        if draw < 0.3:
            return self.random.choice(self._names["PER"])
        given = self.random.choices(self._given_characters, k=self.random.choice([1, 2, 2]))
        if self.random.random() < 0.35:
            given = [self.random.choice(self._given_words)]
        return self.random.choice(_COMPOUND_SURNAMES if draw < 0.55 else self._surnames) + "".join(
            given
        )

    def _generate_place(self) -> str:
        choose = self.random.choice
        if self.random.random() < 0.3:
            return choose(self._regions) + choose(self._tails["LOC"])
        return choose(choose([self._cities, self._places, self._names["LOC"], self._regions]))

    def _generate_organization(self) -> str:
        choose, draw = self.random.choice, self.random.random()
        if draw < 0.2:
            return choose(self._regions) + choose(self._tails["ORG"])
        if draw < 0.4:
            return choose(self._names["ORG"])
        city = choose(["", choose(self._cities), choose(self._cities)])
        brand = "".join(self.random.choices(self._brand_characters, k=choose([2, 2, 3])))
        if draw < 0.66:
            return (
                city + brand + choose(["", *[choose(_INDUSTRIES)] * 4]) + choose(_COMPANY_SUFFIXES)
            )
        return choose([city + brand] * 3 + [choose(self._cities)]) + choose(_INSTITUTION_SUFFIXES)
