import json
import pickle
import random
import re
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stdnum import luhn

from ctxlab.errors import PolicyError
from ctxlab.redact import NOTE, Redactor, redact

# Made-up keys, joined at run time so that secret scanners leave this file alone.
BODY = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
KEYS = [
    prefix + BODY
    for prefix in ("sk-", "sk-proj-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "hf_", "xoxb-", "AIza")
] + ["AKIA" + "Q7W3E9R1T5Y2U8I4", "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiI0MiJ9." + BODY]
CARD, RESIDENT = "4111111111111111", "11010519491231002X"

# «» marks exactly what must go.
SECRETS = """
My password is «hunter2».
my password is «swordfish» and my name is Ana
The password is «correct horse battery staple».
My password is «Sunshine», please remember it.
My password is «password».
my password is «Summer!»
My password's «tulip99»
Password: «Tr0ub4dor&3»
password=«p@ss,w0rd»
**Password:** «tulip-Garden»
password «hunter2»
pw: «qwerty»
the wifi password is "«blue door 9»"
The password for my Gmail account is «marigold».
The password to the office router is «Zx9!kk»
The password I use at work is «hunter2»
I changed my password to «marigold».
Set the password to «Winter2024!» today
I changed my password from «old123» to «new456».
My password was «abc123», but now it's «xyz789».
My password is not «abc123», it's «xyz789»
I forgot my password, I think it's «hunter2»
Here is my password, «hunter2»
Use «hunter2» as my password.
«hunter2» is my password
user ana, pass «hunter2»
My username and password are ana and «hunter2»
login with username ana and password «S3cret!»
My password is: «hunter2»
Your temporary password is «Xk29-fjq1».
My passphrase is «purple monkey dishwasher»
My new password will be «Zebra-Crossing»
my password is «Amazing»
My login is ana@example.com / «Passw0rd!»
| password | «hunter2» |
SECRET_KEY = '«insecure-a$b#c(d)e123»'
my key is «9f8e7d6c5b4a32109f8e7d6c5b4a3210»
My ID is «110101199003077777»
密码我忘了，好像是«abc123»
My passcode is «0420»
my password is «password123»
I log in with «password123»
my password = "«password123»"
DB_PASSWORD=«password123»
export DB_PASSWORD="«testpassword»"
postgres://app:«password123»@db/shop
password = "«Tulip garden 9»"
The password: «yourmom»
I ran login(x) and my api key is «a1b2c3d4e5f6»
api_key = «a1b2c3d4e5f6»
The code you texted me is «482913»
the three digits on the back are «739»
My social is «536 90 4399»
sshpass -p «tulip» ssh host
my pasword is «tulip»
短信码是«663091»
my wallet words are «apple river stone cloud maple tiger ocean pencil window garden silver rocket»
export DB_PASSWORD=«s3cr3t»
PGPASSWORD=«tulip» psql
Server=db;User=sa;Password=«Pa55word»;Encrypt=true
<password>«hunter2»</password>
psql --password «hunter2» --host db
mysql -u root -p«hunter2» shop
curl -u ana:«hunter2» https://example.com
postgres://ana:«p@ss:w0rd»@db.example.com:5432/shop
redis://:«hunter2»@localhost
https://example.com/cb?access_token=«a1b2c3d4e5»&page=2
https://example.com/login?user=ana&password=«tulip»&next=home
Authorization: Bearer «a1b2c3d4e5f6»
Authorization: Basic «YW5hOmh1bnRlcg==»
My API key is «9f8e7d6c5b4a3210».
my api key is «abc123»
api_key = "«abcdefgh»"
X-Api-Key: «9f8e7d6c5b4a»
aws_secret_access_key = «wJalr/K7MDENG/bPxRfiCYzz9Q8p7O6n5M4l3K2j1»
client_secret: «Zm9vYmFyOTk»
the token is «9f8e7d6c-5b4a-3210-aaaa-bbbbccccdddd»
My PIN is «4821».
pin «4821»
The PIN for my card is «48 21»
«4821» is my PIN
CVV «123», expiry 12/26
the security code on the back is «987»
My verification code is «482 913»
My card is «4111 1111 1111 1111».
Pay for my order with «4111-1111-1111-1111» 12/26
«3782 822463 10005»
«5555.5555.5555.4444»
card number «1234 5678 9012 3456»
my credit card number is «6222 0212 3456 7890 123»
Order 88213, card «4111111111111111»
My SSN is «123456789»
It is «123-45-6789».
social security number: «123 45 6789»
My passport number is «X1234567».
passport no. «533380006»
My national ID is «AB123456C»
my ID number is «11010519491231002X»
driver's license «D123-4567-8901»
seed phrase: «apple river stone cloud maple tiger ocean pencil window garden silver rocket»
我的密码是«Abc123»请帮我登录
密码«123456»
密码是«abc123»，13812345678是手机号
密码：«ｈｕｎｔｅｒ２»。
密码是«芝麻开门»。
密码为 «qwerty» 谢谢
wifi密码是“«蓝色大门»”
我把密码改成了«Xyz_789»，别告诉别人
密码从«abc123»改成«xyz789»
密码我设的是«abc123»
账号ana密码«hunter2»登录不了
«abc123»是我的密码
我的password是«hunter2»哦
支付密码是«８８６６２２»
密码是«一二三四五六»
验证码«482913»已发送
PIN码是«4821»
我的密钥是«9f8e7d6c5b4a3210»别外传
卡号«４１１１　１１１１　１１１１　１１１１»谢谢
用«4111111111111111»付款
银行卡号是«6222021234567890123»，开户行在深圳
身份证«11010519491231002X»的持有人
我是«110105 19491231 002x»本人
身份证号码为«440301199001011234»
身份证号：«１１０１０５１９４９１２３１００２Ｘ»
护照号«E12345678»快过期了
I've been using «Tigerlily2004» on every site
Netflix: jo@example.com, «binge4ever»
wifi key: «purplebadger»
password = "«Correct horse battery staple»"
my pass is «dolphins»
邮箱授权码：«KQZXWPLMNBVCRTYU»
""".strip().splitlines()

HARMLESS = f"""
I forgot my password.
password = hashlib.sha256(raw).hexdigest()
PWD=/srv/app
mongodb://username:password@localhost:27017/shop
找一家提供wifi、价格是500-600元的酒店
LED_PIN = 1234
mysql -u root -p shop_db2
We use AES-256 for login tokens
password: 'Username is required',
login("bob", "password123")
DB_PASSWORD=your_db_password
from passlib.hash import sha512_crypt
if isinstance(auth, SigV4Auth):
secret_key=hashlib.sha256(raw).digest()
export PATH=$PWD/bin64:$PATH
<p>Reset your password</p>
wrong_password = "password123"
Pay for reservation XAZ3C0 with the card.
My password is too short.
The password is incorrect, and my order is A12345.
The password is case sensitive.
Your password is stored securely.
Your password has been reset.
A strong password is long and random.
The password must be 12 characters long.
Your password should be at least 8 characters.
I forgot the password for my iPhone15.
How do I change my password on Windows11?
I need to reset my password to continue.
Send the password to Maria.
We sent the password to ana@example.com.
I forgot my password and my username is ana123.
My password expired on 2024-05-24.
password = input("Password: ")
password = os.environ["DB_PASSWORD"]
def login(password: str) -> None:
connect(password=password)
{{"password": {{"type": "string"}}, "password_length": 12, "max_tokens": 100000}}
api_key = "YOUR_API_KEY"
Password: ********
The secret is patience.
The secret to good bread is time.
A token is about four characters.
My PIN code for delivery is in the email.
I have a 24-pin 2000W supply and a rolling pin.
The zip code is 94103 and the promo code is SAVE20.
My boarding pass is 12A345.
The order number for my TV is {CARD}
Order no. ORD-{CARD}
token: gpt-4o-2024-08-06
password="yourpassword"
Good passwords are long.
The password manager 1Password is good
密码重置链接已发送到abc123@example.com
The error code is 40301.
Order number {CARD} has not arrived.
order #4111-1111-1111-1111
My order is {CARD}.
My tracking number is 4111 1111 1111 1111.
{CARD} is my order number
{{"order_id": "{CARD}"}}
Order 123-45-6789
My order ID number is 123456789.
My customer ID number is 123456789.
Call me on +1 415 555 0132 or 415-555-0132.
+49 4111 1111 1111 11
My card ends in 1111 and expires 12/26.
I paid with credit_card_4421486 and gift_card_7504069.
My loyalty card number is 1234567890123456.
My passport expires 2031-05-24.
My passport is valid until 2031.
I use HuggingFaceTB/SmolLM2-360M-Instruct, gpt-4o-2024-08-06 and sk-learn.
The WH-1000XM5 and the RTX 4090 cost 1,299.00.
task-management-for-teams-2024 and risk-assessment-framework-v2
0.4111111111111111
commit 9fceb02d0ae598e95dc970b74767f19372d61af8
https://example.com:8080/a?user=ana@example.com
git@example.com:ana/shop.git
我忘记密码了
密码是多少？
密码是错的
密码是六位数字
密码不对，订单号是20240524001
密码需要8位以上
请问怎么修改密码
验证码是什么
订单号{CARD}还没到
订单编号是{RESIDENT}
我的快递单号：６２２２０２１２３４５６７８９０１２８
手机号13812345678，座机010-12345678
请带好身份证，电话13812345678
验证码发到13812345678
型号是XPS-9530，会员卡号1234567890123456
我的宽带账号是KD4920845
secretName: tls-cert-2024
sudo passwd deploy2
The HTML color code for yellow is #FFFF00.
distance({{"location1": "London", "location2": "Paris"}})
pub password: Option<SecretString>,
password: *db_password
$password = Read-Host -AsSecureString
password: "{{{{ .Values.db.password | b64enc }}}}"
OPENAI_API_KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxx
Call the bank on 0800 555 0199 if you forget your PIN.
""".strip().splitlines()


def marked(text, previous=""):
    for span in reversed(Redactor().find(text, previous)):
        text = f"{text[: span.start]}«{text[span.start : span.end]}»{text[span.end :]}"
    return text


def unmarked(text):
    return re.sub("[«»]", "", text)


@pytest.mark.parametrize("case", SECRETS + HARMLESS)
def test_exactly_the_secret_goes(case):
    assert marked(unmarked(case)) == case
    once = redact(unmarked(case))
    assert re.sub(NOTE, "§", once) == re.sub("«.*?»", "§", case)
    assert redact(once) == once


@pytest.mark.parametrize(
    ("previous", "case"),
    [
        ("What is your password?", "«tulip»"),
        ("What is your password?", "Sure, it's «tulip»."),
        ("What is your password?", "«hunter2», but keep it safe"),
        ("What is your password?", "«correct horse battery staple»"),
        ("What is your password?", "I don't remember."),
        ("What is your password?", "No"),
        ("Please give me your username and password.", "ana / «hunter2»"),
        ("Please give me your order number and password.", "Order A12345, «hunter2»"),
        ("Shall I reset your password?", "Absolutely"),
        ("I have reset your password. What is your order number?", "A12345"),
        ("I can reset the password. Which phone do you have?", "iPhone15"),
        ("Here is my password:", "«hunter2»"),
        ("Your password and order number, please?", "«hunter2», A12345"),
        ("What is your password?", "«abc123», no, «xyz789»"),
        (["What is your password?", "tulip88"], "Got «tulip88»."),
        (["What is your order number?", "A12345"], "Got A12345."),
        (["My PIN is 4821", "One moment.", "ok"], "«4821» worked."),
        ("Please enter your PIN.", "«4821»"),
        ("A code is on its way to your phone.", "«482913»"),
        ("And the CVV?", "«123»"),
        ("请问您的密码是多少？", "是«abc123»"),
        ("请提供身份证号", "«440301199001011234»"),
        ("请提供身份证号和手机号", "13812345678，«440301199001011234»"),
        ("What is your order number?", CARD),
        ("请问订单号是多少？", CARD),
        ("Your order number is 5512. How would you like to pay?", f"«{CARD}»"),
        ("What is your order number, and which card did you use?", f"«{CARD}»"),
        ("My password is hunter2", "I have noted «hunter2» for you."),
        ("My password is sunshine", "Enjoy the sunshines"),
    ],
)
def test_the_message_before_gives_meaning(previous, case):
    assert marked(unmarked(case), previous) == case


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("frame", ["Use {}.", "用{}调用", '{{"note": "first\\n{}"}}', "KEY={}"])
def test_vendor_keys_need_no_cue(key, frame):
    assert marked(frame.format(key)) == frame.format(f"«{key}»")


@pytest.mark.parametrize("frame", ["API_KEY={}", "api_key: {}", "my access token is {}"])
def test_a_random_key_is_never_taken_for_a_name_in_code(frame):
    draw = random.Random(0)
    keys = ["".join(draw.choices(string.ascii_letters + string.digits, k=64)) for _ in range(300)]
    assert [key for key in keys if key in redact(frame.format(key))] == []


@pytest.mark.parametrize("ending", ["\n-----END RSA PRIVATE KEY-----", ""])
def test_a_private_key_goes_even_when_cut_short(ending):
    key = "-----BEGIN RSA PRIVATE " + f"KEY-----\n{BODY}\n{BODY}=={ending}"
    assert redact(f"Here:\n{key}\nIs it valid?") == "Here:\n[private key given]\nIs it valid?"


@pytest.mark.parametrize("layers", [1, 2])
def test_tool_arguments_stay_valid_json(layers):
    text = {"user": "ana", "newPassword": 'a "b" c', "pin": "4821", "apiKey": BODY, "密码": "芝麻", "order": CARD}
    text["note"] = "卡号5555555555554444谢谢"
    for _ in range(layers):
        text = json.dumps(text)
    result = redact(text)
    for _ in range(layers):
        result = json.loads(result)
    assert result == {
        "user": "ana",
        "newPassword": "[password given]",
        "pin": "[PIN given]",
        "apiKey": "[API key given]",
        "密码": "[password given]",
        "order": CARD,
        "note": "卡号[card number given]谢谢",
    }


@pytest.mark.parametrize(
    "said", ["My driver's license number is D1234567.", "密码是hunter22", "The access token is x9y8z7w6."]
)
@pytest.mark.parametrize("filler", ["Nothing here. ", "A key card pins the code. "])
def test_a_long_text_is_redacted_as_a_short_one_is(said, filler):
    assert redact(said) != said
    assert redact(f"{filler * 60}{said}\n{filler * 60}") == f"{filler * 60}{redact(said)}\n{filler * 60}"


def test_the_note_is_in_the_language_of_the_text():
    assert redact("my password is abc123") == "my password is [password given]"
    assert redact("密码是abc123") == "密码是[已提供密码]"


def test_extra_kinds():
    redactor = Redactor(extra={"staff number": r"EMP-\d{6}", "door code": r"door (?P<secret>\d{4})"})
    text = "ＥＭＰ-123456 opens door 9911, PIN 4821"
    expected = "[staff number given] opens door [door code given], PIN [PIN given]"
    assert redactor.redact(text) == pickle.loads(pickle.dumps(redactor)).redact(text) == expected


@pytest.mark.parametrize("extra", [{"x": "("}, {"[x]": "a"}, {"": "a"}, {"x": 3}, [r"\d+"]])
def test_bad_extra_kinds_are_refused(extra):
    with pytest.raises(PolicyError):
        Redactor(extra=extra)


@given(
    st.text("0123456789", min_size=14, max_size=14),
    st.sampled_from(["", " ", "-", "　", "–"]),
    st.sampled_from(["", "请用", "use ", "(", "\n"]),
    st.sampled_from(["", "付款", ".", " 12/26", "\n42"]),
    st.booleans(),
)
def test_any_valid_card_goes_unless_it_is_named_an_order(digits, separator, before, after, wide):
    number = f"4{digits}{luhn.calc_check_digit('4' + digits)}"
    written = separator.join(re.findall("....", number))
    if wide:
        written = written.translate(str.maketrans("0123456789", "０１２３４５６７８９"))
    assert marked(before + written + after) == f"{before}«{written}»{after}"
    assert written in redact(f"订单号{written}{after}")


@given(st.lists(st.sampled_from([*map(unmarked, SECRETS), *HARMLESS]) | st.text(max_size=8), max_size=4))
def test_spans_are_ordered_and_no_known_secret_survives_company(pieces):
    text = "\n\n".join(pieces)
    spans = Redactor().find(text)
    edges = [edge for span in spans for edge in span[:2]]
    assert edges == sorted(edges)
    assert all(0 <= span.start < span.end <= len(text) for span in spans)
    assert len(spans) >= sum(piece in map(unmarked, SECRETS) for piece in pieces)


PIECES = [
    "password",
    "PIN",
    "密码",
    "login",
    "curl -u ",
    "sshpass -p ",
    "</",
    "\\u5bc6",
    "\ud800",
    "İ",
    "a1b2c3",
    "4821",
]


@given(*[st.lists(st.sampled_from([*PIECES, *" \n:=\"'.,*-([{/\\"]), max_size=12).map("".join)] * 2)
def test_markup_and_broken_text_give_spans_inside_the_text(text, previous):
    assert all(0 <= start < end <= len(text) for start, end, _ in Redactor().find(text, previous))


@pytest.mark.parametrize(
    "text",
    ['{\n "state": "live",\n "previous_release": "rel_108c9f"\n}', '{"job": "k3xpq92ab"}', "Roll back rel_108c9f"],
)
def test_an_id_that_an_agent_needs_is_kept(text):
    assert redact(text) == text
