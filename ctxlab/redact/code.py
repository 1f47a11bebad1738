"""Tell code from prose and settings. Code keeps a secret in a string, so its names and made-up literals can stay."""

from ctxlab.redact.spans import pattern

_LOOKED_AT = 160  # characters of a line, on each side of a value

_STATEMENT = (
    r"^\s*(?-i:(?:from \S+ import|import|def|class|return|assert|const|var|let|#define|raise|await)\b|[$@]\w+ = )"
)
_BRACKETS = r"""(?<=\w)[(\[](?:[\w"'()\[{*&$]|$)(?![^\x00-\x7f])|\{\s*$"""
_SYNTAX = r"""^\s*(?:\w+ )?(?<!my )[\w.$\[\]"']+(?:: [^=]+)? [-+:]?= | [=!]==? |;\s*$|</?\w+[ >]|^\s*[("'\[{]"""
# RetryAfterTokenError, settings.KEY_V2, hashedPassword, and the *alias or !Tag of YAML.
_WORDS_JOINED = (
    r"(?-i:(?:[A-Z]{1,4}[a-z]{2,}+\d?){4,}+|[a-z_][A-Za-z_]*(?:\??\.[A-Za-z_]+\d?)+)|\w+(?:\.[a-z_]+){2,}"
    r"|[a-z_.]+(?:[_.]|(?-i:(?=[A-Z])))(?:pass(?:word)?|pwd?|secret|token|key|hash)|(?-i:(?:Secret|Password)[A-Z][a-z]+)"
    r"|[$@&*!:][a-z_]+"
)
_VARIABLE = r"[a-z_.]+|\w*(?:pass|pwd?)[a-z_]*\d|\w+(?:_[a-z]+){2,}"
_CLOSED = r"!?(?:[,;]? *[)}]|[,;] *(?:$|//|#)|, \w+[=:]| [=|?])"  # what ends an argument or a statement
_SETTING = r"(?:^|\s)(?-i:[A-Z][A-Z0-9_]*)=\S?$"  # as in a .env file or before a shell command
_IN_WORDS = r"(?:^|\s)(?:# |//)|[^\x00-\x7f]|\b(?:i|my|our|the) [a-z]"  # a comment or a sentence
_SAID = r"(?:\b(?:is|was|to)|[是为成]) ?\W?$"

_NOT_A_VALUE = (
    r"[*x•._-]+|[a-z_-]{0,12}[*x•]{3,}|[\w-]{0,8}(?:\.\.\.|…)|<.*|\{.*|\$[{(].*|\$(?-i:[A-Z_]+)\b.*|\$\d|%s|%\(.*|%\w+%"
    r"|str|string|bytes|bool|true|false|yes|null|none"
    r"|(?:your|my|the|new|old|user)[ _-]?(?:password|api[ _-]?key|token|secret)(?:[ _-]here)?"
)
_TO_FILL_IN = r"(?=.*(?:your(?:[ _-]|pass|key|secret|token)|example|placeholder|[_-]here$))[a-z_. -]+|pass(?:word)?"
_TEST_VALUE = r"(?=.*(?:pass(?:w|\d*$)|pwd|secret|token|key$|^test))[a-z_. -]+(?:\d|1234?)?"
_PATH = r"(?:~|\.{1,2})?/[a-z_.][\w.-]*(?:/[\w.-]*)*"
_CALL_OR_INDEX = r"[$@&*:]?[a-z_][\w.$?!]*(?:::|->|[(\[<](?:$|[\"'()\]]|[$&*:@-]?[\w.]+(?:$|[-+(),.:=\[\]<>]))).*"


def line_around(text: str, start: int, end: int) -> tuple[str, str]:
    """The parts of a value's line that come before and after it. A line may also end in JSON's escaped line break."""
    line_break = pattern(r"\n|\\n")
    before = line_break.split(text[max(0, start - _LOOKED_AT) : start])[-1]
    return before, line_break.split(text[end : end + _LOOKED_AT])[0]


def is_code(line: str) -> bool:
    """Whether a line has the syntax of a program. A shell command or a line of settings has not."""
    return pattern(f"{_STATEMENT}|{_BRACKETS}|{_SYNTAX}").search(line) is not None


def is_quoted(before: str) -> bool:
    """Whether the start of a line leaves a string open."""
    return before.count('"') % 2 == 1 or before.count("'") % 2 == 1


def is_assigned(text: str, start: int) -> bool:
    """Whether the value that starts here follows `=` or `:`, as in code and settings."""
    return pattern(r"""[=:]>?[ *]*(?:\\?["'`])?$""").search(text, max(0, start - 8), start) is not None


def is_expression(value: str) -> bool:
    """Whether a value is a call, an index or a path: code that leads to a secret, and is none."""
    return pattern(f"{_CALL_OR_INDEX}|{_PATH}").fullmatch(value) is not None


def is_name(text: str, start: int, end: int) -> bool:
    """Whether a value is the name of something in a program: unquoted, and in a line of code or made of words."""
    value = text[start:end]
    if not pattern(r"[$@&*!:.]?[a-z_][\w.?-]{0,200}").fullmatch(value) or _is_said(text, start):
        return False
    before, after = line_around(text, start, end)
    if is_quoted(before) or pattern(f"{_IN_WORDS}|{_SETTING}").search(before):
        return False
    if pattern(_WORDS_JOINED).fullmatch(value):
        return True
    # A settings file may give `api_key = a1b2c3d4` without quotes, so an assignment alone shows nothing.
    if pattern(f"{_STATEMENT}|{_BRACKETS}").search(before + value + after):
        return True
    is_operand = before.endswith(("= ", ":: ")) or pattern(_CLOSED).match(after)
    return bool(is_operand and pattern(_VARIABLE).fullmatch(value))


def is_placeholder(text: str, start: int, end: int) -> bool:
    """Whether a value only stands where a secret would.

    Stars and variables do so anywhere, and `your_db_password` wherever it is not said in a sentence. `password123` does
    so only as a string in code: in a sentence, a command or a setting, it is somebody's weak password.
    """
    value = text[start : min(end, start + 100)]
    is_interpolated = text.endswith("{", 0, start) and text.startswith("}", end)
    in_template = pattern(r"\{\{ ?[\w.][^}\n]*$").search(text, max(0, start - 60), start)
    if is_interpolated or in_template or pattern(_NOT_A_VALUE).fullmatch(value):
        return True
    if pattern(_TO_FILL_IN).fullmatch(value) and not _is_said(text, start):
        return True
    return pattern(_TEST_VALUE).fullmatch(value) is not None and _is_literal(text, start, end)


def _is_said(text: str, start: int) -> bool:
    return pattern(_SAID).search(text, max(0, start - 8), start) is not None


def _is_literal(text: str, start: int, end: int) -> bool:
    """Whether a value is plainly a string in code."""
    before, after = line_around(text, start, end)
    if not is_quoted(before):
        return False
    ends_item = pattern(r"""\\?["'](?:\s{0,40}[)}\];]|, *(?:\n|$))""").match(text, end)
    return bool(ends_item) or (is_code(before + after) and not pattern(_SETTING).search(before))
