"""Words that exclude each other, so that "the green one" can be seen to correct "the blue sofa"."""

from ctxlab.layers.facts.pattern import Match, Pattern

ORIGIN = r"""(?:(?:engl|brit|span|turk|pol|swed|dan|ir|scott|finn)ish|(?:chin|japan|vietnam|portugu|leban|canton)ese
    |(?:ameri|mexi|afri|moroc|jamai)can|(?:ital|ind|as|russ|canad|brazil|austral|belg|pers|indones|malays|ethiop)ian
    |(?:kor|europ|mediterran|caribb)ean|french|german|dutch|swiss|greek|thai|arabic|hindi|mandarin)"""
_SORTS = Pattern(
    rf"""\b(?:(?P<origin>{ORIGIN})|(?P<price>cheap|inexpensive|expensive|moderate(?:ly priced)?)
    |(?P<colour>red|orange|yellow|green|blue|purple|pink|brown|black|white|gr[ae]y|silver|beige|navy)
    |(?P<diet>vegan|vegetarian|pesc[ae]tarian)|(?P<daypart>morning|afternoon|evening)
    |(?P<size>small|medium|large)|(?P<seat>window|aisle)|(?P<fare>economy|business(?= class|$)|first(?= class)))\b
    |(?P<language>[中英日韩法德俄][文语])|(?P<colour_>[红橙黄绿蓝紫粉棕黑白灰银]色)|(?P<seat_>靠窗|靠?过道)"""
)


def sort_word(text: str) -> Match | None:
    """The only such word in a text."""
    found = list(_SORTS.finditer(text))
    return found[0] if len(found) == 1 else None


def counterpart(text: str, word: Match) -> Match | None:
    """The only word in a text that is of the same sort as `word`."""
    found = [other for other in _SORTS.finditer(text) if other.lastgroup == word.lastgroup]
    return found[0] if len(found) == 1 else None
