"""What kind of prompt a text is, told from the text alone."""

import re

from servedby.text.scripts import main_script
from servedby.text.words import words_of

_MAX_CHARS = 4000

# Programmers keep these names in Latin letters whatever language they write in.
_TECHNOLOGY = frozenset(
    """
    python java javascript typescript js ts jsx node nodejs npm pip rust golang kotlin scala php
    perl lua haskell matlab bash powershell sql mysql postgres postgresql sqlite mongodb redis html
    css json yaml xml csv regex regexp api sdk cli http git github docker kubernetes terraform linux
    ubuntu nginx aws react vue angular django flask fastapi numpy pandas pytorch tensorflow opencv
    matplotlib sklearn cuda unity android flutter jquery selenium vba gcc cmake llvm
    """.split()
)
_PROGRAMMING_IN_LATIN = re.compile(
    r"\b(?=[abcdefilpqrsv])(?:(?:cod(?:e|es|ing)|scripts?|functions?|program(?:s|ming|mer)?"
    r"|compil\w+|debug\w*|refactor\w*|algorithms?|implement\w*|variables?|arrays?|strings?"
    r"|databases?|quer(?:y|ies)|librar(?:y|ies)|exceptions?|frontend|backend|c[oó]digo|funci[oó]n"
    r"|fonction|funktion|skript)\b|c(?:\+\+|#)|in [cr]\b)|\.net\b"
)
_PROGRAMMING = re.compile(
    rf"{_PROGRAMMING_IN_LATIN.pattern}"
    r"|代码|函数|脚本|编程|程序|算法|变量|数组|数据库|编译|コード|関数|スクリプト|プログラ|実装"
    r"|코드|코딩|함수|스크립트|프로그[램래]|알고리즘|구현|변수|배열|쿼리|데이터베이스|라이브러리|파이썬|자바"
    r"|код|функци|скрипт|программ"
)
_SOURCE = re.compile(r"```|[;{}] *$|\w\(\)|[a-z]_[a-z]|[a-z]\.[a-z]+\(|==|=>|->|</\w", re.MULTILINE)
# Most prompts have none of these, and it takes a tenth of the time to see that.
_SIGN_OF_SOURCE = re.compile(r"[`;{}(_=<-](?:(?<=[`;{}_])|(?<=\w\()|(?<==)[=>]|(?<=-)>|(?<=<)/)")
_ARITHMETIC = re.compile(r"[\d=^+×÷%](?:(?<=\d)\d+)?")


def ends_of(prompt: str) -> str:
    """The request stands before or after whatever was pasted in."""
    half = _MAX_CHARS // 2
    return prompt if len(prompt) <= _MAX_CHARS else f"{prompt[:half]}\n{prompt[-half:]}"


def prompt_words(prompt: str) -> list[str]:
    return words_of(ends_of(prompt))


def traits_of(prompt: str) -> dict[str, float]:
    text = ends_of(prompt)
    lowered, is_ascii = text.lower(), text.isascii()
    words = words_of(text) if is_ascii else re.findall("[a-z]+", lowered)
    programming = _PROGRAMMING_IN_LATIN if is_ascii else _PROGRAMMING
    traits = {
        "length": len(prompt),
        "lines": text.count("\n"),
        "names of technologies": len(_TECHNOLOGY.intersection(words)),
        "talk of programming": len(set(programming.findall(lowered))),
        "source code": len(_SOURCE.findall(text)) if _SIGN_OF_SOURCE.search(text) else 0,
        "arithmetic": len(_ARITHMETIC.findall(text)) / (len(text) + 1),
        "questions": text.count("?") + text.count("？"),
        "quotes": text.count('"'),
        "language": 1 - len(text.encode("ascii", "ignore")) / max(len(text), 1),
    }
    return {name: float(f"{value:.3g}") for name, value in traits.items() if value}


def class_of(prompt: str, traits: dict[str, float]) -> str:
    is_programming = (
        "names of technologies" in traits
        or "talk of programming" in traits
        or traits.get("source code", 0) >= 3
    )
    return f"{main_script(ends_of(prompt))} {'programming' if is_programming else 'general'}"
