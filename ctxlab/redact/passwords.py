"""Tell a password from a remark about one: "my password is tulip", but "my password is too short"."""

import re

from ctxlab.redact.code import is_assigned, is_expression, is_name, is_placeholder
from ctxlab.redact.spans import pattern
from ctxlab.text.words import HAN, STOP_WORDS, has_chinese

_QUOTED = (
    r'\\"((?:[^\\\n]|\\{3}"|\\{4}|\\{1,2}[^"\\]){1,500}+)\\"'  # JSON inside a JSON string
    r"""|"((?:[^"\\\n]|\\.){1,500}+)"|'([^'\n]{1,500})'|`([^`\n]{1,500})`"""
)
_BARE = r"""(?!,)(?:[!#-&(-+\--\[\]-_a-~]|,(?=\w+\b(?![:=]))|['\\](?![n"'])(?=\w)){1,200}"""
_HOST = r">?@(?:<|[\w-]+[:./]\w)"  # what follows the password in a URL
_MEASURE = (
    r"\d{1,3}(?:-\d{1,3})?-?(?:char\w*|digits?|bits?|times)?|https?:.*|[\w.+-]+@[\w-]+(?:\.[a-z]{2,})+"
    r"|\d{4}-\d\d-\d\d|\d+(?:\.\d+){3}"
)
_REMARKS = frozenset(
    """wrong incorrect correct right invalid valid weak strong secure insecure safe unsafe short long simple easy hard
    complex good bad fine ok okay great ready empty blank new old different similar unique random secret private
    case sensitive case-sensitive lost forgotten stolen unknown known sent set reset kept shown hidden written broken
    gone due mandatory optional necessary important essential crucial available unavailable successful complete
    temporary never always often usually probably definitely really already almost still something anything nothing
    somewhere less one two three four five six eight ten twelve must may might cannot can't isn't won't like please
    thanks thank hello sorry sure yes yeah nope nothing cancel wait help why forgot unsure length generator manager
    policy field protect ensure make keep get log login access use via using without within since today yesterday
    tomorrow continue absolutely certainly password passwords bcrypt plaintext enough vulnerable compatible acceptable
    identical""".split()  # noqa: SIM905
)
_CHINESE_REMARK = (
    r"多少|什么|啥|哪|怎|[不否没错对吗呢的了我你您他她这那]|正确|一[个种串组样]|[几多]位|[\d一二三四五六七八九十]+[位个]|必|需要"
    r"|安全|加密|保护|用[来于]|[由在很太空]|生日|手机|数字|字母|字符"
    r"|默认|随机|包[含括]|可以|以下|如下|请|长度|重要|初始|身份证"
)


def read_password(text: str, start: int, *, stated: bool) -> tuple[int, int] | None:
    """Where the password that starts here lies. Ordinary words count only if one was `stated`."""
    if quoted := pattern(_QUOTED).match(text, start):
        return _quoted(text, quoted, stated=stated)
    if bare := pattern(_BARE).match(text, start):
        return _unquoted(text, bare, stated=stated)
    if stated and (chinese := pattern(rf"[{HAN}][{HAN}\w@#]{{1,19}}+(?![{HAN}?(]|\.\w)").match(text, start)):
        return None if pattern(_CHINESE_REMARK).search(chinese[0]) else chinese.span()
    return None


def _quoted(text: str, quoted: re.Match[str], *, stated: bool) -> tuple[int, int] | None:
    start, end = quoted.span(quoted.lastindex or 0)
    value = text[start:end]
    if len(value.strip(" ,:")) < 2 or is_placeholder(text, start, end) or (is_expression(value) and "(" in value):
        return None
    if is_assigned(text, start) and _is_message(value):
        return None
    is_one_value = value[0].isalnum() and " " not in value and not text.startswith(":", quoted.end())
    return (start, end) if stated or is_one_value else None


def _unquoted(text: str, bare: re.Match[str], *, stated: bool) -> tuple[int, int] | None:
    start, value = bare.start(), bare[0].split("</")[0]
    if has_chinese(text[max(0, start - 20) : start]):  # Chinese puts no space after a comma
        value = value.split(",")[0]
    value = pattern(r"[&;](?=\w+=)").split(value)[0].rstrip(".;:?)}]")
    end, assigned = start + len(value), is_assigned(text, start)
    if not value or value[0] in "{[(.)]}" or pattern(_HOST).match(value) or pattern(_MEASURE).fullmatch(value):
        return None
    is_variable = assigned and is_name(text, start, start + len(value.removesuffix("!")))
    if is_variable or is_placeholder(text, start, end) or is_expression(value):
        return None
    if _looks_made_up(value) or (stated and len(value) > 3 and not pattern(r"[a-z'-]+!?").fullmatch(value)):
        return start, end
    words = _words(text, start) if stated else None
    # "Password: Add a test for it" is a heading and a sentence.
    return None if words and assigned and not _ends_value(text, *words) else words


def _is_message(value: str) -> bool:
    """Whether a string is text for the screen, as in `errors.password = "This field is required"`."""
    is_sentence = pattern(r"(?-i:[A-Z][a-z]+ [a-z])").match(value) and STOP_WORDS & {*value.lower().split()}
    speaks_of_one = (" " in value or has_chinese(value)) and pattern(r"\bpass|密码|请").search(value)
    return bool(is_sentence or speaks_of_one or "required" in value.lower())


def _ends_value(text: str, start: int, end: int) -> bool:
    if text.endswith("=", 0, start):
        return True
    is_sentence = text[start].isupper() and " " in text[start:end]
    return not is_sentence and (text[start].islower() or not pattern(r" +[a-z`]").match(text, end))


def _looks_made_up(value: str) -> bool:
    return len(value) > 3 and pattern(r"\d|[a-z][@#$%^&*!+]+[a-z]|[a-z][@#$%^&+]").search(value) is not None


def _words(text: str, start: int) -> tuple[int, int] | None:
    """A word or a passphrase: the run of words up to the first that only holds a sentence together."""
    run: list[str] = []
    end, most = start, 1 if text.endswith("=", 0, start) else 8
    while len(run) < most and (word := pattern(r" ?([a-z][a-z'-]{0,63}+)(?![\w(])").match(text, end)):
        if word[1].lower() in STOP_WORDS or (run and word[1].lower() in ("please", "thanks", "ok")):
            break
        run.append(word[1])
        end = word.end()
    remarks = [word.lower() in _REMARKS or (word.islower() and word.endswith(("ed", "ing"))) for word in run]
    if run == ["password"] and text[start - 1 : start] == " " and text[start - 2] not in "=:":
        return start, end
    if not run or end - start < 3 or (remarks[0] and (len(run) < 4 or sum(remarks) > 1)):
        return None
    return start, end + (len(run) == 1 and text.startswith("!", end))
