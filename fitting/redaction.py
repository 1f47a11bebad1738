"""Fit the classifier that tells a secret from a harmless value near a word of logging in, paying or verifying.

    python -m fitting.redaction DATA

The secrets are model-written. So are some harmless values; the rest are those in the BEAM chats, coding-agent runs,
tool-calling chats and Chinese task dialogues under DATA that are not held out.
"""

import random
import re
import string
import sys
from pathlib import Path

import ctxlab
from benchmarks.secret_cases import cases, unmarked
from ctxlab.lab.data import beam, load
from ctxlab.messages import full_text
from ctxlab.redact import nearby
from ctxlab.redact.spans import plain, prompt_for
from fitting.linear import fit, save

WRITTEN = Path(__file__).parents[1] / "data/labels/secrets-training.txt"
TUNING_CHATS = ("100K/1", "100K/5", "100K/9", "100K/13", "100K/17", "500K/1")
FILLINGS = 8
REAL_WEIGHT = 4  # a real value is one example, where a written case is as many as its fillings
SECRET_WEIGHT = 2  # a secret kept costs more than a number lost
WORDS = """hunter tulip maple river tiger coffee summer dragon abc qwe wang li blue rocket piano star monkey shadow
    london pepper ginger soccer angel zhang chen love happy secret admin welcome cookie falcon violet mango"""
PRODUCTS = """iPhone15 Windows11 Pixel7 1Password sha256 Argon2 Auth0 Mate60 Office365 AX3000 Python3 ES2020 AES-256
    SHA-512 RS256 HS512 OAuth2 PBKDF2 RSA-2048 Ed25519 FIDO2 utf-8 latin-1 base64 X509 SigV4 TLS13 AES-128-GCM S23Ultra
    ISO-27001 HMAC-SHA1 Win10 Ubuntu22 ThinkPad-T14 P-256 Fido2 MD5crypt Base64-encoded
    Flask-Argon2"""
CODE_WORDS = "auth user db api web app prod dev node crypt hash client server test data config cache build token"
NUMBERED = """account customer employee student staff badge claim contract room seat flight train table unit lot batch
    patient meter project job request asset branch client vendor course permit queue desk"""
CODED = "error status zip postal area promo discount voucher product bar course fault exit sort branch billing airport"
GUARDING = "login sign-in access door entry unlock gate alarm lock reset secret one-time authentication security text"
CHINESE_GUARDING = "登录 门禁 解锁 动态 短信 安全 确认 认证 开门 授权 交易"
CHINESE_NUMBERED = "工 学 房间 座位 工单 合同 客户 车牌 门牌 病历 柜台 航班 分机 排队 项目 批次 账"
CHINESE_CODED = "错误 状态 邮政编 优惠 条形 取件 取餐 股票代 商品编 故障 邀请"
SECRET_NAMES = "password pass pwd passwd secret secret_key api_key token auth_token psk passphrase access_key"
SETTINGS = """name ref id file path type length ttl algorithm header field label prefix version store provider policy
    limit count budget mode format scheme timeout expiry issuer audience scope alias encoder table column region size"""
TERMS = """username password required optional database settings authorization identifier timestamp production
    undefined category language unauthorized internal external disabled credentials metadata hostname operator"""
FIELDS = "pass1 password2 pwd1 field3 input-2 new_password1 login-form2 step2 address1"
CSS_CLASSES = "col-md-4 text-red-500 mt-2 bg-blue-600 w-1 px-4 grid-cols-2 h-100"


def spellings(name):
    first, *rest = name.split("_")
    return [name, name.upper(), name.replace("_", "."), first + "".join(map(str.title, rest))]


def value(slot, draw):
    """A random value for a slot of a written case. A slot that is a number stands for that many digits."""

    def run(alphabet, length):
        return "".join(draw.choices(alphabet, k=length))

    if slot.isdigit():
        return run(string.digits, int(slot))
    word, other = draw.sample(WORDS.split(), 2)
    part, other_part = draw.sample(CODE_WORDS.split(), 2)
    number, digit = run(string.digits, draw.randint(1, 4)), run("123", 1)
    mark, capitals = draw.choice("!@#$_-"), string.ascii_uppercase + string.digits
    secret_name = f"{draw.choice([part + '_', ''])}{draw.choice(SECRET_NAMES.split())}"
    forms = {
        "secret_name": spellings(secret_name),
        "setting_name": spellings(f"{secret_name}_{draw.choice(SETTINGS.split())}"),
        "words": [word + other, word + other + part],
        "setting": SETTINGS.split(),
        "term": TERMS.split(),
        "word": [word.title(), other],
        "slug": [f"{part}-{other_part}-{end}" for end in (number, f"v{digit}", "2025")]
        + [f"{part}{number}", f"{part}-{run(string.ascii_lowercase + '257', 5)}"],
        "strong": [
            word.title() + mark.strip("_-") + other + number + "!",
            word.title() + draw.choice("!#$&*") + other.title() + digit,
            f"{word}@{number}",
        ],
        "pw": [
            word + other + number,
            word + number,
            word + digit,
            run(string.ascii_lowercase, 3) + run(string.digits, 3),
            f"{word}-{other}-{number}",
            word + str(draw.randint(1960, 2027)),
            run(string.digits, 6) + word[:3],
            run(string.ascii_lowercase, 2) + run(string.digits, 6),
            word + run(string.digits, 6),
            word + number + other,
            word + mark + other + number,
            word.title() + number,
            word.title() + number + "!",
            word.title() + mark + number,
            word + other.title() + number,
            word.title() + number + other,
            word.title() + mark + other + number,
            (word.title() + mark + other).translate(str.maketrans("oeai", "0341")),
            run(string.ascii_letters + string.digits * 3, 10),
        ],
        "key": [run("0123456789abcdef", 32), run(string.ascii_letters + string.digits * 2, draw.randint(16, 40))],
        "caps": [run(string.ascii_uppercase, 16), run(string.ascii_lowercase, 16)],
        "serial": ["-".join(run(capitals, 5) for _ in range(draw.randint(3, 5)))],
        "card": [run(string.digits, 16), " ".join(run(string.digits, 4) for _ in range(4))],
        "id": [
            run(string.ascii_uppercase, draw.randint(1, 2)) + run(string.digits, 7),
            word[0] + run(string.digits, 7),
        ],
        "ref": [run(capitals, 6), run(string.ascii_uppercase, 2) + run(string.digits, 5)],
        "flight": [run(string.ascii_uppercase, draw.randint(1, 2)) + run(string.digits, 4)],
        "promo": [word.upper() + run(string.digits, 2)],
        "name": PRODUCTS.split(),
        "user": [
            word,
            word + other,
            f"{word}.{other}",
            word + run(string.digits, 2),
            f"{word}_{number}",
            word + number,
        ],
        "n": [str(draw.randint(1, 99) * 100), run(string.digits, 3)],
        "ident": [f"{part}_v{digit}", part + digit, f"{part}256_{other_part}", f"{part.title()}{digit}Client"],
        "host": [f"{part}-0{digit}", f"{part}{digit}", f"{part}-{other_part}-v{digit}", f"{part}{digit}-{other_part}"],
        "numbered": NUMBERED.split(),
        "guarding": GUARDING.split(),
        "guarding_zh": CHINESE_GUARDING.split(),
        "code": [run(string.digits, draw.choice([4, 5, 6, 6, 6, 8]))],
        "coded": CODED.split(),
        "numbered_zh": CHINESE_NUMBERED.split(),
        "coded_zh": CHINESE_CODED.split(),
        "digits": [run(string.digits, draw.randint(3, 9))],
        "field": FIELDS.split(),
        "css": CSS_CLASSES.split(),
        "hex": [run("0123456789abcdef", 6)],
        "hash": [run("0123456789abcdef", length) for length in (12, 32, 40)],
        "camel": spellings(f"{part}_{draw.choice(TERMS.split())}"),
        "symbol": spellings(f"{part}{draw.choice(['', digit, '256'])}_{secret_name}_{draw.choice(SETTINGS.split())}"),
        "sha": [run("0123456789abcdef", 7)],
    }
    return draw.choice(forms[slot]) if slot in forms else f"{{{slot}}}"


def filled(templates, draw):
    """Each case several times, with its slots filled."""
    for section, previous, template in templates:
        variants = [template] * FILLINGS * (3 if "_name}" in template else 1)  # names vary most
        if "{name}" in template and "code" not in section:  # a value this odd is a password whatever stands before it
            variants += [template.replace("{name}", "«{strong}»")] * (FILLINGS // 2)
        for variant in variants:
            yield section, previous, re.sub(r"\{(\w+)\}", lambda slot: value(slot[1], draw), variant)


def written(filled_cases):
    for _, previous, case in filled_cases:
        text, secrets = unmarked(plain(case)), re.findall("«(.*?)»", plain(case))
        for found in nearby.candidates(text, prompt_for(text, plain(previous))):
            is_secret = any(text[found.secret.start : found.secret.end] in secret for secret in secrets)
            yield found.features, nearby.SECRET if is_secret else nearby.HARMLESS


def real(data):
    """Values in chats that hold no real secret. Those right after the name of one are skipped."""
    chats = [beam.read(data / "beam" / chat / "chat.json") for chat in TUNING_CHATS]
    chats += [ctxlab.read(path)[0] for path in sorted((data / "coding_agent").glob("*.json"))[::2]]
    chats += load(data / "multiwoz/zh_human_val.json.zip", part=50, chains=False)
    chats += load(data / "crosswoz/val.json.zip", part=72, chains=False)
    chats += [chat for path in sorted((data / "sharegpt").glob("*.json")) for chat in ctxlab.read(path)[::2]]
    for text in dict.fromkeys(plain(full_text(message)) for chat in chats for message in chat.messages):
        for found in nearby.candidates(text):
            if not re.search(
                r"(?i)(?:password|secret|token|key|密码)(?: is|[是为])?\W*$", text[: found.secret.start][-20:]
            ):
                yield from [(found.features, nearby.HARMLESS)] * REAL_WEIGHT


def fitted(examples):
    features, labels = zip(*examples, strict=True)
    weights = [SECRET_WEIGHT if label == nearby.SECRET else 1 for label in labels]
    return fit(features, labels, sample_weight=weights, c=50, keep=5000)


def main():
    templates = cases(WRITTEN.read_text(encoding="utf-8"))
    examples = [*written(filled(templates, random.Random(0))), *real(Path(sys.argv[1]))]
    save(fitted(examples), nearby.WEIGHTS)
    print(f"fitted on {len(examples):,} values")


if __name__ == "__main__":
    main()
