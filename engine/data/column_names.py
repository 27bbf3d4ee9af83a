"""What the conventional names of columns mean."""

import re

# Each of these pairs states which column is the input, whatever their order.
_INPUT_NAMES = (
    "input", "prompt", "question", "instruction", "输入", "輸入", "原文", "问题",
    "問題", "src", "source",
)  # fmt: skip
_TARGET_NAMES = (
    "output", "target", "tgt", "completion", "answer", "response", "输出", "輸出",
    "译文", "譯文", "答案", "回答",
)  # fmt: skip
# These suggest it, where the order cannot: in a JSON object, or among more than two columns.
_LIKELY_INPUT_NAMES = (
    *_INPUT_NAMES, "text", "sentence", "char", "token", "review", "word",
    "name", "english", "date", "in", "x", "文本", "句子",
)  # fmt: skip
_LIKELY_TARGET_NAMES = (
    *_TARGET_NAMES, "label", "tag", "class", "translation", "chinese", "out",
    "y", "标签", "標籤",
)  # fmt: skip
_TEXT_NAMES = {
    "text", "content", "body", "tweet", "lyric", "poem", "paragraph", "joke",
    "smile", "message", "review", "sentence", "quote", "story", "comment", "正文",
    "内容", "內容", "文本", "句子", "评论",
}  # fmt: skip
_METADATA_NAMES = {
    "id", "uuid", "guid", "idx", "index", "unnamed", "no", "#", "url", "link",
    "href", "permalink", "meta", "metadata", "count", "freq", "frequency",
    "like", "retweet", "view", "vote", "rank", "year", "timestamp", "role",
    "编号", "編號",
    "序号", "序號", "链接",
}  # fmt: skip
_OTHER_NAMES = {
    "title", "author", "artist", "category", "sentiment", "type", "genre",
    "language", "gender", "description", "note", "time", "score", "rating",
    "item", "value", "line", "headline", "city", "surname", "en", "zh", "标题",
    "標題", "作者", "类别", "類別", "日期", "姓名", "名字", "名称", "中文", "英文",
}  # fmt: skip
_KNOWN_NAMES = {
    *_LIKELY_INPUT_NAMES, *_LIKELY_TARGET_NAMES, *_TEXT_NAMES, *_METADATA_NAMES, *_OTHER_NAMES,
}  # fmt: skip
_LANGUAGE_NAMES = {"english", "chinese"}  # either can be the input
_MAX_NAME_WORDS = 2


def is_known_name(name: str) -> bool:
    words = _split_words(name)
    return 0 < len(words) <= _MAX_NAME_WORDS and not _KNOWN_NAMES.isdisjoint(words)


def is_known_word(name: str) -> bool:
    """Unlike `is_known_name`, this rejects a phrase such as `Love story`."""
    return is_known_name(name) and (" " not in name or _KNOWN_NAMES.issuperset(_split_words(name)))


def is_text_name(name: str) -> bool:
    """True for `text` and `full_text`, and not for `tweet_id`."""
    words = _split_words(name)
    return bool(words) and words[-1] in _TEXT_NAMES


def is_metadata_name(name: str) -> bool:
    """True for `id`, `tweet_id`, `Unnamed: 0` and `meta.source`."""
    words = _split_words(name)
    return bool(words) and (words[-1] in _METADATA_NAMES or words[0] in ("meta", "metadata"))


def is_source_name(name: str) -> bool:
    """True for `source`, which names either the input or a row's provenance."""
    return _split_words(name)[:1] == ["source"]


def is_input_name(name: str) -> bool:
    return _find_name([name], _INPUT_NAMES) is not None


def find_input_and_target(names: list[str], *, is_explicit: bool) -> tuple[int, int] | None:
    """Return the indices of the columns whose names state, or only suggest, those roles."""
    input_index = _find_name(names, _INPUT_NAMES if is_explicit else _LIKELY_INPUT_NAMES)
    target_index = _find_name(names, _TARGET_NAMES if is_explicit else _LIKELY_TARGET_NAMES)
    if input_index is None or target_index is None:
        return None
    if {_split_words(names[index])[0] for index in (input_index, target_index)} == _LANGUAGE_NAMES:
        return min(input_index, target_index), max(input_index, target_index)
    return input_index, target_index


def _find_name(names: list[str], known_names: tuple[str, ...]) -> int | None:
    """`Input text`, `input_text` and `inputs` all match `input`. `known_names` is by preference.

    Among the matches of one name, `input` precedes `input_text`, which precedes `input_type`.
    """
    keys = [
        words[0] if 0 < len(words) <= _MAX_NAME_WORDS and not is_metadata_name(name) else ""
        for name in names
        for words in [_split_words(name)]
    ]
    return min(
        (index for index, key in enumerate(keys) if key in known_names),
        key=lambda index: (
            known_names.index(keys[index]),
            len(_split_words(names[index])),
            not is_text_name(names[index]),
        ),
        default=None,
    )


def _split_words(name: str) -> list[str]:
    """Return the lowercase, singular words of a name in any case convention."""
    words = re.findall(r"[^\W\d_]+|^#$", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return [word if word in _KNOWN_NAMES else word.removesuffix("s") for word in words]
