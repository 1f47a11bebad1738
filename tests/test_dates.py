import subprocess
import sys
from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxlab.layers.dates import annotate, periods, resolve

WEDNESDAY = datetime(2023, 5, 24, 9, 30)


@pytest.mark.parametrize(
    ("text", "found", "reading"),
    [
        ("I moved last week", "last week", "week of 15 May 2023"),
        ("See you next Tuesday!", "next Tuesday", "30 May 2023"),
        ("next Friday", "next Friday", "2 June 2023"),
        ("Last Friday was fun", "Last Friday", "19 May 2023"),
        ("last Wednesday", "last Wednesday", "17 May 2023"),
        ("this Friday", "this Friday", "26 May 2023"),
        ("We met this Monday", "this Monday", "22 May 2023"),
        ("We camped two weekends ago", "two weekends ago", "weekend of 13 May 2023"),
        ("last weekend", "last weekend", "weekend of 20 May 2023"),
        ("the day before yesterday", "the day before yesterday", "22 May 2023"),
        ("I slept badly last night", "last night", "23 May 2023"),
        ("a few days ago", "a few days ago", "about 21 May 2023"),
        ("3 years ago", "3 years ago", "2020"),
        ("six months ago", "six months ago", "November 2022"),
        ("I will fly in two weeks", "in two weeks", "week of 5 June 2023"),
        ("the week after next", "the week after next", "week of 5 June 2023"),
        ("Thursday next week", "Thursday next week", "1 June 2023"),
        ("by the end of the month", "end of the month", "31 May 2023"),
        ("last August", "last August", "August 2022"),
        ("last summer", "last summer", "summer 2022"),
        ("I ran a race on Saturday", "Saturday", "20 May 2023"),
        ("My flight is on Saturday", "Saturday", "27 May 2023"),
        ("我下周三出发", "下周三", "2023-05-31"),
        ("定在下周三", "下周三", "2023-05-31"),
        ("月底之前交", "月底", "2023-05-31"),
        ("下个月底", "下个月底", "2023-06-30"),
        ("下个月5号", "下个月5号", "2023-06-05"),
        ("我上周搬家了", "上周", "2023-05-15那周"),
        ("我们下周一起去", "下周", "2023-05-29那周"),
        ("上上周末", "上上周末", "2023-05-13"),
        ("大后天", "大后天", "2023-05-27"),
        ("十五天前", "十五天前", "2023-05-09"),
        ("去年十二月", "去年十二月", "2022年12月"),
        ("我要周五出发", "周五", "2023-05-26"),
        ("deadline是tomorrow吗", "tomorrow", "25 May 2023"),
    ],
)
def test_a_relative_date_is_read_against_the_message(text, found, reading):
    (dated,) = resolve(text, WEDNESDAY)
    assert (text[dated.start : dated.end], dated.reading) == (found, reading)


@pytest.mark.parametrize(
    "text",
    [
        "the last week of May",
        "my last year at school",
        "on the last night",
        "I finished it in two weeks",
        "I have played for 3 years",
        "I will swim every Friday",
        "It is on Friday, 9 June",
        "this may help",
        "twenty-five years ago",
        "查一下周边的酒店",
        "然后天气变了",
        "目前年薪不高",
        "我每周三要上课",
        "5月底",
        "下个月31号",
    ],
)
def test_look_alikes_are_left_alone(text):
    assert resolve(text, WEDNESDAY) == []


def test_nothing_is_resolved_without_a_time():
    assert annotate("I moved last week", None) == "I moved last week"
    assert annotate("I moved last week.", WEDNESDAY) == "I moved last week (week of 15 May 2023)."


@pytest.mark.parametrize(
    ("question", "first", "last"),
    [
        ("What happened in May 2023?", "2023-05-01", "2023-05-31"),
        ("on 8 May, 2023", "2023-05-08", "2023-05-08"),
        ("on October 13, 2022?", "2022-10-13", "2022-10-13"),
        ("in 2022", "2022-01-01", "2022-12-31"),
        ("2022年我去了哪", "2022-01-01", "2022-12-31"),
        ("2023年5月2日", "2023-05-02", "2023-05-02"),
        ("in the summer of 2021", "2021-06-01", "2021-08-31"),
        ("What did I do last week?", "2023-05-15", "2023-05-21"),
        ("去年3月", "2022-03-01", "2022-03-31"),
    ],
)
def test_a_question_names_a_period(question, first, last):
    (period,) = periods(question, WEDNESDAY)
    assert (str(period.first), str(period.last), period.any_year) == (first, last, False)


@pytest.mark.parametrize("question", ["on 2 May", "5月2日我说了什么", "五月二号"])
def test_a_day_with_no_year_is_in_every_year(question):
    (period,) = periods(question, None)
    assert datetime(2021, 5, 2, 23) in period
    assert date(2023, 5, 3) not in period


@pytest.mark.parametrize("question", ["May I ask?", "What does June like?", "It costs 2000", "on 31 February"])
def test_other_questions_name_no_period(question):
    assert periods(question, WEDNESDAY) == []


PIECES = ["last ", "next ", "this ", "Friday", "week", "year ", "999 ", "days ago", "winter", "May ", "0000", "İ"]
PIECES += ["下", "周", "三", "十十", "月", "底", "31号", "年", "前", "end of ", " "]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), st.datetimes())
def test_spans_are_in_order_and_never_raise(text, base):
    done = 0
    for dated in resolve(text, base):
        assert done <= dated.start < dated.end
        assert text[dated.start : dated.end] == dated.text
        assert dated.first <= dated.last
        done = dated.end
    assert all(period.first in period for period in periods(text, base))


def test_english_needs_no_chinese_dictionary():
    code = "import sys, datetime as d; from ctxlab.layers.dates import resolve; resolve('last week', d.datetime.now())"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'rjieba' not in sys.modules"], check=True)
