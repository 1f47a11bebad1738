"""Changes of mind, as people type them."""

import pytest

from tests.fakes.facts import cases, lines, replay

PROPOSED = """
Book a table for 4 at 7pm. | A: 7pm is full. | how about 8 => Restaurant people: 4; Restaurant time: 8pm
Book a table for 4 at 7pm. | A: It's full at 7pm. | is there one at 8pm? => Restaurant people: 4; Restaurant time: 8pm
I need a hotel for 5 nights. | A: That didn't work. | Could you see if 2 nights is possible? => Hotel: 2 nights
I need a hotel for 5 nights. | A: Done. | Is it available for 3 nights instead? => Hotel: 3 nights
I need a hotel for 5 nights. | A: Anything else? | 2 nights would be fine. => Hotel: 2 nights
I want a restaurant in the north. | A: There are none. | How about the centre? => Restaurant place: the centre
I want a cheap Korean restaurant. | A: There are none. | How about Thai food? => User wants a cheap Thai restaurant
I want a Korean restaurant. | A: None. | Do you have any Indian restaurants? => User wants an Indian restaurant
my account number is AB1234 | A: I can't find AB1234. | try AB1243 => User's account number: AB1243
my budget is $500 | can we do $400 instead? => User's budget: $400
会议是下午3点 | 能不能改到4点？ => 会议：下午4点
会议是下午3点 | 那改成4点呢？ => 会议：下午4点
会议是下午3点 | 改到10点 => 会议：10点
订晚上7点的餐厅 | A: 7点订满了。 | 那8点呢？ => 餐厅时间：晚上8点
帮我订酒店，住3晚 | A: 预订失败了。 | 两晚行不行 => 酒店时长：两晚
订单号是AB1234 | A: 查不到这个订单。 | 试试AB1243 => 订单号：AB1243
我想找一家价格是300元的酒店 | 最好是价格在500元以内的 => 酒店价格：500元以内
"""
TYPED_QUICKLY = """
my meeting is at 3pm | *5pm => User's meeting: 5pm
I'm 34. | 35* => User's age: 35
my budget is $500 | scratch that its $600 => User's budget: $600
my order number is 12345 | thats wrong its 54321 => User's order number: 54321
my exam is on monday | tuesday i mean => User's exam: tuesday
my exam is on monday | exam is tuesday not monday => User's exam: tuesday
my exam is on monday | not monday tuesday => User's exam: tuesday
remind me to call mom at 5pm | actually 6 => User needs to call mom at 6pm
my sister's wedding is on June 5 | sorry june 6 => User's sister's wedding: june 6
book a table for 4 | we're 5 now => Restaurant people: 5
会议是下午3点 | *5点 => 会议：下午5点
会议是下午3点 | 不是3点是4点 => 会议：下午4点
考试是周一 | 是周二不是周一 => 考试：周二
考试是周一 | 周二，说错了 => 考试：周二
预算五千 | 哦不，八千 => 预算：八千
预算五千 | 我是说六千 => 预算：六千
我有两个孩子 | 说错了，三个 => 有三个孩子
我儿子5岁 | 哦不对，6岁了 => 儿子年龄：6岁
"""
MOVED = """
The deadline is March 3. | it's been pushed to March 10 => User's deadline: March 10
my interview is on monday | they moved it to wednesday => User's interview: wednesday
my flight is at 9am | flight got delayed to 11am => User's flight: 11am
The wedding is on June 5. | They postponed the wedding until July 9. => User's wedding: July 9
my rent is $1200 | it went up to $1350 => User's rent: $1350
my rent is $1200 | rent is now $1350 => User's rent: $1350
会议定在周三 | 会议延期到周五 => 会议：周五
会议定在周三 | 老板把会议挪到周四了 => 会议：周四
面试是明天 | HR刚通知改到后天了 => 面试：后天
"""
UNTYPED = """
i live in leeds | A: Nice. | sorry i meant york => User lives in york
i'm allergic to peanuts | sorry i meant cashews => User is allergic to cashews
i'm allergic to peanuts | sorry i meant i'm allergic to cashews => User is allergic to cashews
i love jaz | *jazz => User likes jazz
remind me to buy milk | sorry i meant eggs => User needs to buy eggs
my address is 12 Oak St | sorry 21 Oak St => User's address: 21 Oak St
Let's go with the blue sofa. | no the green one => User chose the green sofa
Let's go with the basic plan. | actually lets do premium => User chose premium
Let's go with Postgres. | we switched to MySQL => User chose MySQL
We went with React. | we ended up using Vue instead => User chose Vue
My sister lives in Hull. | sorry i meant my brother => User's brother lives in Hull
I'm allergic to peanuts. | Actually it's my son who is allergic, not me. => User's son is allergic to peanuts
我对花生过敏 | 说错了，是核桃 => 对核桃过敏
我喜欢猫 | 说错了，我喜欢狗 => 喜欢狗
我住在杭州 | 准确地说是萧山 => 住在萧山
我住在南山区 | 我搬家了，现在在福田区 => 住在福田区
就选蓝色沙发吧 | 不，绿色的 => 选定绿色沙发
就选方案B吧 | 算了，还是方案A吧 => 选定方案A
我们决定用React | 改用Vue了 => 选定Vue
我妹妹住在北京 | 说错了，是我姐姐 => 姐姐住在北京
"""
SAID_AGAIN = """
Reply in French. | reply in english => User said: reply in english
remind me to call Sam tomorrow | actually remind me to call Sam on friday => User needs to call Sam on friday
I need a taxi at 12:00. | I need to leave at 10:00. => Taxi time: 10:00
I need to arrive by 9:00. | actually I need to leave at 7:00 => Arrival time: by 9:00; Departure time: 7:00
I need a train from Leeds to York. | actually I'm going to Hull => Train destination: Hull; Train origin: Leeds
用英文回答 | 还是用中文回答吧 => 用中文回答
"""
ENDED = """
my budget is $500 | scratch that
Never use emojis. | forget that rule
remind me to call the bank | never mind
remind me to call the bank | nvm already did it
remind me to call the bank | ok called the bank
remind me to pay rent | A: Will do. | paid it
remind me to pay rent | cancel that reminder
remind me to renew my passport | passport is done
I need to send the report by Friday. | no need to send the report anymore
my meeting is on friday | it's been cancelled
my meeting is on friday | the meeting isn't happening
I'm flying to Paris on Friday. | I'm not going to Paris anymore
The hotel must have a pool. | we don't need a pool anymore
Don't call me after 9pm. | you can call me after 9pm now
Don't use emojis. | actually emojis are fine
I don't eat pork. | i eat pork now
I'm allergic to peanuts. | turns out i'm not allergic
I work at Alder. | i got laid off
I work at Alder. | A: Do you still work at Alder? | no, I left
I'm vegetarian. | A: Since you're vegetarian, try the risotto. | not anymore
I drive a Honda. | i sold the honda
I have a dog. | my dog died
预算五千 | 刚才说的不算
会议定在周三 | 取消了
提醒我买牛奶 | 牛奶不用买了
提醒我买牛奶 | 已经买了
提醒我明天交报告 | 不用提醒了
提醒我明天交报告 | 报告已经交了
不要给我打电话 | 现在可以给我打电话了
酒店必须有泳池 | 泳池不需要了
我对花生过敏 | 现在不过敏了
我吃素 | 我不吃素了
我不吃辣 | 我现在吃辣了
我住在南山区 | 我不住那了
我在腾讯工作 | 我被裁了
我有一辆车 | 车卖了
"""
# What follows the first message changes nothing.
UNCHANGED = """
my meeting is at 3pm | It is 5pm now.
I'm allergic to peanuts | *shrug
我住在南山区 | 抱歉，我说错了，别生气
my budget is $500 | what if it was $600?
my budget is $500 | A: The flight is $300. | it went up to $350
my budget is $500 | turns out it's $700
my budget is $500 | the bill is wrong, it's $700
my exam is on monday | A: Rain is due. | what about friday?
I work at Alder. | Should I work at Elm instead?
I work at Alder. | I was laid off in 2019.
Book a table at 7pm. | A: I was unable to book it. | Are they open at 9:00?
Book a table at 7pm. | A: Booked. | Is there a train at 9pm?
I want a cheap Korean restaurant. | Do you have an English menu?
I like Italian food. | how about Chinese food?
I speak French. | A: Shall I translate it? | no, German
I live in Leeds. What's a good pizza place? | A: Try Rudy's. | sorry i meant sushi
I live in Leeds. | whats a good pizza place | sorry i meant sushi
I live in Leeds. | * milk
I live in Leeds. | *sighs*
I live in Leeds. | I switched to Android
my favorite bnad is Muse | *band
I'm allergic to peanuts. | never mind
I'm allergic to peanuts. | peanuts are fine
I'm allergic to peanuts. | I meant shellfish too
Don't call me after 9pm. | you can call me now
I have a meeting on Friday. | the meeting was not cancelled
I have a meeting on Friday. | is it cancelled?
I have a meeting on Friday. | A: You also have a gym subscription. | cancel it
I need to renew my passport. | A: Did you restart the router? | already did it
预算五千 | 如果改成六千呢
预算五千 | 要不要改成六千？
考试是周一 | 改成周四了吗？
考试是周一 | 考试没取消
考试是周一 | A: 要去图书馆吗？ | 不去了
我对花生过敏 | A: 花生是坚果。 | 不对，是豆类
我住在南山区，附近有什么火锅店？ | A: 海底捞。 | 说错了，烧烤店
晚上9点后不要给我打电话 | 现在可以给我打电话了
帮我订周五的酒店 | A: 周五订满了。 | 周六天气怎么样？
"""


@pytest.mark.parametrize(
    ("script", "expected"),
    [case for table in (PROPOSED, TYPED_QUICKLY, MOVED, UNTYPED, SAID_AGAIN) for case in cases(table)],
)
def test_a_change(script, expected):
    assert lines(script) == expected


@pytest.mark.parametrize("script", ENDED.strip().splitlines())
def test_a_card_ends(script):
    assert lines(script.partition(" | ")[0])
    assert lines(script) == []


@pytest.mark.parametrize("script", UNCHANGED.strip().splitlines())
def test_a_card_stands(script):
    assert lines(script) == lines(script.partition(" | ")[0]) != []


def test_a_slip_goes_into_the_history():
    (card,) = replay("i'm allergic to peanuts | A: Noted. | sorry i meant cashews").cards
    assert card.change() == "allergy: changed from peanuts to cashews"


def test_a_lost_job_is_not_the_one_in_the_same_message():
    assert lines("I work at Birch. I was laid off.") == ["User works at Birch"]


def test_rules_that_may_conflict_are_both_kept_and_dated():
    assert lines("Always use tabs. | Never mention prices. | actually always use spaces") == [
        "User said: always use spaces (message 2)",
        "User said: always use tabs (message 0)",
        "User said: never mention prices",
    ]
