"""Names in code and data, found by their shape, in any programming language."""

import re

# snake_case, camelCase, letters with digits, and dotted names or paths. An escape in a JSON string is no part of one.
_CANDIDATE = re.compile(r"\\[nt]|[A-Za-z0-9_]+(?:[./-][A-Za-z0-9_]+)*")
_CODE_SHAPE = re.compile(r"_|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z]\d|\d[A-Za-z]{3}|[A-Za-z]{2}[./][A-Za-z]{2}")
_JOINT = re.compile(r"[./-]")
_LONGEST_NAME = 120
_DEFINITION = re.compile(
    r"""^[ \t]{0,8}(?:[a-z]{3,9}[ ]){0,3}(?:
        (?:def|function\*?|func(?:[ ]\([^)\n]{1,40}\))?|fn|fun|sub|class|struct|interface|enum)[ ]+(\w+)
      | (?:const|let|var)[ ](\w+)[ ]?=[ ]?(?:async[ ])?(?:function|\([^)\n]{0,200}\)[ ]?=>|\w+[ ]?=>)
      | (?:[\w<>\[\]*]{1,40}[ ]\*?)?(?!(?:if|for|while|switch|catch|function)\b)(\w+)\([^()\n]{0,200}\)[ ]?\{
    )""",
    re.MULTILINE | re.VERBOSE,
)
# A line, and those after it that are indented further or that are its own brackets.
_BODY = re.compile(r"([ \t]*).*(?:\n(?:[ \t\r]*\n)*+\1(?:[ \t]++\S|[{})\]]|end\b).*)*")


def identifiers(text: str) -> list[str]:
    """The words that only code or a database would have. A dotted name or a path also yields such parts of it.

    >>> identifiers("Call parse_invoice in billing/api.py for order HAT136, please.")
    ['parse_invoice', 'billing/api.py', 'HAT136']
    """
    found: dict[str, None] = {}
    for word in dict.fromkeys(_CANDIDATE.findall(text)):
        if not word.isalpha() or not word[1:].islower():  # most words are ruled out here
            names = [word, *_JOINT.split(word)]
            found |= {name: None for name in names if 3 < len(name) <= _LONGEST_NAME and _CODE_SHAPE.search(name)}
    return list(found)


def definitions(code: str) -> list[tuple[int, str]]:
    """The offset of each line that defines a function or a type, with its name."""
    return [(found.start(), found[found.lastindex or 0]) for found in _DEFINITION.finditer(code)]


def definitions_named(code: str, text: str) -> list[tuple[int, int]]:
    r"""The start and end of each definition, with its body, whose name is a word of the text.

    >>> definitions_named("def add(a):\n    return a\n\ndef sub(a):\n    return -a", "Test add.")
    [(0, 24)]
    """
    words = set(re.findall(r"\w+", text, re.ASCII))
    bodies = (_BODY.match(code, start) for start, name in definitions(code) if name in words)
    return [body.span() for body in bodies if body]
