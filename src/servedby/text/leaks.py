"""Finds what should never have reached an answer: a model's own markup, and broken characters."""

import re

# Most chat templates write their tokens as <|name|>. DeepSeek's bars are full-width.
_SPECIAL_TOKEN = re.compile(
    r"<(?:/?｜[\w▁]{3,40}｜|\|[A-Za-z_]{3,40}\|>|(?:start|end)_of_turn>)|\[(?:TOOL_CALLS|/?INST)\]"
)
# Vision models are documented to mark places in a picture with these.
_MEANT_TO_SHOW = re.compile(r"box|ref|det\b|quad|point")
_CALL_MARKUP = re.compile(
    r"</?(?:\w{1,12}:)?(?:tool_calls?|function_calls?|arg_key)>|<function=\w|<invoke name="
    r"|to=functions\.\w"
)
_QUOTED = re.compile(r'```.*?(?:```|\Z)|`[^`\n]{1,200}`|"[^"\n]{1,200}"', re.DOTALL)
_ABOUT_TOKENS = re.compile(
    r"tokeni[sz]|(?:special|stop|control|end|eos|bos)\W(?:of\W\w{1,20}\W)?(?:token|sequence)"
    r"|(?:chat|prompt)\W(?:template|format)|chatml|dsml|特殊\s?(?:token|标记|符号)|对话模板|分词",
    re.IGNORECASE,
)
_REPLACEMENT = "\ufffd"
# UTF-8 that was read as Latin-1 or Windows-1252: three wide characters running, or punctuation.
_FOLLOWING_BYTE = f"[\x80-\xbf{bytes(range(0x80, 0xA0)).decode('cp1252', 'ignore')}]"
_MISREAD = re.compile(
    f"[â-í]{_FOLLOWING_BYTE}(?:(?<=â[€\x80]){_FOLLOWING_BYTE}"
    f"|{_FOLLOWING_BYTE}(?:[ã-ï]{_FOLLOWING_BYTE}{{2}}){{2}})"
)
_ABOUT_ENCODINGS = re.compile(
    r"fffd|replacement char|mojibake|garbled|utf-?8|unicode|encoding|文字化け|인코딩"
    # By itself, 编码 as often means writing code.
    r"|乱码|(?:字符|文件|文本)编码|编码(?:格式|错误|转换)",
    re.IGNORECASE,
)


def has_markup(text: str, *, of_calls: bool) -> bool:
    """Outside code and quotes. Without tools, the tags of a call are the app's own format."""
    if not _holds_markup(text, of_calls=of_calls):
        return False
    return _holds_markup(_QUOTED.sub(" ", text), of_calls=of_calls)


def is_about_markup(prompt: str, instructions: str, *, of_calls: bool) -> bool:
    return bool(_ABOUT_TOKENS.search(instructions)) or _holds_markup(prompt, of_calls=of_calls)


def _holds_markup(text: str, *, of_calls: bool) -> bool:
    if "<" not in text and "[" not in text and "to=" not in text:
        return False
    if any(not _MEANT_TO_SHOW.search(each[0]) for each in _SPECIAL_TOKEN.finditer(text)):
        return True
    if text.rstrip().endswith("</s>") and "<s>" not in text:  # In HTML it strikes words out.
        return True
    return of_calls and _CALL_MARKUP.search(text) is not None


def has_broken_characters(text: str) -> bool:
    return not text.isascii() and (_REPLACEMENT in text or _MISREAD.search(text) is not None)


def is_about_characters(prompt: str, instructions: str) -> bool:
    return has_broken_characters(prompt) or _ABOUT_ENCODINGS.search(instructions) is not None
