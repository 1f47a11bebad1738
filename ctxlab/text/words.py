"""Words, sentences and terms in English and Chinese: the one place that splits text."""

import re
import threading
import unicodedata
from itertools import pairwise

import Stemmer

from ctxlab.text.memo import remembered

HAN = "\u3400-\u9fff"
_HAN = re.compile(f"[{HAN}]")
_RUN = re.compile(rf"[{HAN}]+|\d+(?:[.,:]\d+)+|[^\W_{HAN}]+(?:'[a-z]{{1,2}}\b)?")
_SENTENCE_END = re.compile(
    r"[.!?。！？；\n]"  # opening with the marks lets the search skip to them
    r"(?:(?<=[。！？；\n])(?![。！？”」])|(?<=[!?])(?=\s|[^\x00-\x7f])"
    r"|(?<=\.)(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|vs|Mt)\.)(?<!\bMrs\.)(?<!\b[apei]\.[mge]\.)(?=\s))"
)
_CLAUSE_END = re.compile(r".*(?=[,;:] |[，；：])|.*(?= )", re.DOTALL)
SPEAKS_OF_SELF = re.compile(r"\b(?:I|my|we|our|me)\b|我", re.IGNORECASE)

STOP_WORDS = frozenset(
    """a about above after again all also am an and any are as at be been before being both but by can could did do
    does doing don't didn't doesn't down during each for from further had has have having he her here hers herself him
    himself his how i i'd i'll i'm i've if in into is it it's its itself just let's me more most my myself no nor not
    now of off on once only or other our ours out over own same she should so some such than that that's the their
    theirs them themselves then there these they this those through to too under until up us very was we we're we've
    were what what's when where which while who whom whose why will with would you you're you've you'll your yours
    yourself 的 了 吗 呢 吧 啊 呀 哦 嘛 么 我 你 您 他 她 它 我们 你们 他们 她们 是 在 有 和 与 也 都 就 还 又 很
    这 那 这个 那个 这些 那些 一个 一些 一下 个 什么 哪 哪些 哪个 哪里 哪儿 怎么 怎么样 如何 多少 谁 把 被 给 对 从 到
    过 着 得 地 请 请问 或 或者 而 但 但是 因为 所以 如果 可以 会 要 能""".split()  # noqa: SIM905
)

# Suffix stripping cannot link these past forms to their verbs.
_IRREGULAR = dict(
    pair.split(":")
    for pair in """ate:eat eaten:eat became:become began:begin begun:begin bought:buy broke:break broken:break
    brought:bring built:build came:come caught:catch children:child chose:choose chosen:choose drank:drink drew:draw
    drawn:draw drove:drive driven:drive felt:feel flew:fly flown:fly forgot:forget found:find gave:give given:give
    gone:go got:get grew:grow grown:grow heard:hear held:hold kept:keep knew:know known:know led:lead left:leave
    lost:lose made:make meant:mean met:meet paid:pay ran:run rode:ride said:say sang:sing saw:see seen:see sent:send
    slept:sleep sold:sell spent:spend spoke:speak stole:steal stolen:steal swam:swim taken:take taught:teach
    thought:think told:tell took:take went:go won:win wore:wear written:write wrote:write""".split()  # noqa: SIM905
)
_SHORT_CHARS = 2_000
_stemmer = Stemmer.Stemmer("english")
_stemmer_lock = threading.Lock()  # a Stemmer holds state between calls


def has_chinese(text: str) -> bool:
    return not text.isascii() and _HAN.search(text) is not None


def squeeze(text: str) -> str:
    """The text on one line, with single spaces."""
    if text.isprintable() and "  " not in text:  # the space is the only printable white space
        return text.strip()
    return " ".join(text.split())


def clipped(text: str, size: int) -> str:
    """At most `size` bytes on one line, cut at a clause or a word, so that no value is cut in two."""
    text = squeeze(text[: 4 * size])
    if len(encoded := text.encode()) <= size:
        return text
    start = encoded[:size].decode(errors="ignore")
    cut = _CLAUSE_END.match(start, len(start) // 2)
    return start[: cut.end() if cut else None] + "…"


def fold(text: str) -> str:
    """Lower case, with full-width letters and curly apostrophes in their plain forms."""
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def sentences(text: str) -> list[str]:
    edges = [0, *[end.end() for end in _SENTENCE_END.finditer(text)], len(text)]
    return [sentence for start, end in pairwise(edges) if (sentence := text[start:end].strip())]


def words(text: str) -> list[str]:
    """Folded words and numbers, without punctuation. Chinese is segmented into words."""
    return list(_recent_words(text)) if len(text) < _SHORT_CHARS else _words(text)


def _words(text: str) -> list[str]:
    runs = _RUN.findall(fold(text))
    if not has_chinese(text):
        return runs
    import rjieba  # loads its dictionary, which English text never needs

    return [word for run in runs for word in (rjieba.cut(run) if _HAN.match(run) else [run])]


def tagged(text: str, *, guess: bool = True) -> list[tuple[str, str]]:
    """Chinese words with jieba's parts of speech. `guess` joins characters into words that its dictionary lacks."""
    import rjieba

    return list(rjieba.tag(text, hmm=guess))


_recent_words = remembered(2**10)(_words)  # facts, recall and notes each read the same message


@remembered(2**17)
def stem(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(_IRREGULAR.get(word, word)))


def terms(text: str) -> list[str]:
    """Search terms: stems of content words. A Chinese word also yields its characters, so 住哪 meets 住在."""
    found = []
    for word in words(text):
        if word in STOP_WORDS:
            continue
        if has_chinese(word):
            found.append(word)
            if len(word) > 1:
                found.extend(character for character in word if character not in STOP_WORDS)
        else:
            found.append(stem(word))
    return found
