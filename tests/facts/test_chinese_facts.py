import pytest

from tests.fakes.facts import cases, lines

STATED = """
我住在南山区 => 住在南山区
我叫李明，今年28岁，是一名软件工程师。 => 名字：李明; 年龄：28岁; 职业：软件工程师
我以前住在北京，现在住在上海。 => 住在上海
我对花生和海鲜过敏。 => 对花生过敏; 对海鲜过敏
我老婆对芒果过敏，她喜欢吃辣。 => 老婆对芒果过敏; 老婆喜欢吃辣
我有个妹妹，住在北京。 => 有个妹妹; 妹妹住在北京
我不吃香菜，也不喝咖啡。 => 不吃香菜; 不喝咖啡
不要给我打电话，以后用中文回答。 => 不要给我打电话; 用中文回答
我的订单号是A12345，怎么还没发货？ => 订单号：A12345
提醒我下周三交房租 => 待办：下周三交房租
就选方案B吧 => 选定方案B
我想找一个人均消费在100元左右的餐馆 => 餐厅人均消费：100元左右
A: 您住在哪里？ | 南山区 => 住在南山区
A: 请问您的手机号是多少？ | 13812345678 => 手机号：13812345678
A: 推荐您选择全季酒店，您看可以吗？ | 行，就这个 => 选定全季酒店
我的预算是5000元。 | 预算改成4000吧 => 预算：4000元
A: 那我帮您改到周六上午送货，可以吗？ | 可以的，谢谢 => 选定改到周六上午送货
A: 您是要退款还是换货？ | 换货吧 => 选定换货
我在腾讯工作 | 我目前在上海工作 => 在腾讯工作; 在上海工作
预算五千 | 改成八千 => 预算：八千
会议定在周三 | 不是周三，是周四 => 会议：周四
我住在南山区 | 说错了，是福田区 => 住在福田区
我住在朝阳区 | 我搬到海淀区了 => 住在海淀区
收货地址是建国路88号 | 地址改成世纪大道100号 => 收货地址：世纪大道100号
我的budget是5000 dollars => User's budget: 5000 dollars
I live in 南山区，我对花生过敏 => User lives in 南山区; 对花生过敏
My budget is 5000. | 预算改成4000 => User's budget: 4000
"""
NOT_FACTS = """
今天心情不好，好累啊。
如果我住在北京，我就在百度工作。
我喜欢你的建议。我觉得很好。
这家店在南山区，很好吃。
北京是中国的首都。今天是周三。
我有一个问题。
从东京到悉尼呢？
我叫了外卖
我在腾讯工作 | 我已经不在腾讯了
我喜欢喝咖啡 | 我不喜欢咖啡了
明天记得提醒我买牛奶 | 牛奶买了
"""
NOT_A_NEW_JOB = ["我不在百度工作", "我应该去华为工作吗？", "听说我在美团工作", "我在努力工作", "我以前在阿里工作"]


@pytest.mark.parametrize(("script", "expected"), cases(STATED))
def test_cards(script, expected):
    assert lines(script) == expected


@pytest.mark.parametrize("script", NOT_FACTS.strip().splitlines())
def test_no_card(script):
    assert lines(script) == []


@pytest.mark.parametrize("later", NOT_A_NEW_JOB)
def test_a_fact_stands(later):
    assert lines(f"我在腾讯工作 | {later}") == ["在腾讯工作"]


def test_the_name_of_a_thing_is_not_the_users():
    assert lines("我叫张明 | 我做了一道菜，叫回锅肉") == ["名字：张明"]
