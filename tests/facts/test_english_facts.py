import pytest

from tests.fakes.facts import cases, lines

STATED = """
I'm Priya and I live in Austin, Texas. => User's name: Priya; User lives in Austin, Texas
i live in berlin and work at siemens => User lives in berlin; User works at siemens
I'm a nurse at St Mary's. => User is a nurse; User works at St Mary's
I used to live in Paris, but now I live in Rome. => User lives in Rome
I'm allergic to peanuts and shellfish. => User is allergic to peanuts; User is allergic to shellfish
I don't eat pork, and I'm lactose intolerant. => User avoids pork; User is lactose intolerant
I'm not a fan of horror movies. => User dislikes horror movies
Please don't call me after 9pm. => User said: do not call me after 9pm
The hotel must have a pool. => User said: the hotel must have a pool
I can't spend more than $200 a night. => User's budget: $200 a night
I'm not available on Monday. => User is not available on Monday
Where is my order #44712? => User's order number: #44712
My email is jo@example.com. => User's email: jo@example.com
Keep in mind I can't do Mondays. => User cannot do Mondays
The deadline is March 3. => User's deadline: March 3
Could you remind me to take my pills at 8pm? => User needs to take their pills at 8pm
I've decided not to renew the lease. => User decided not to renew the lease
We decided on the blue sofa. => User chose the blue sofa
Last Friday, I ran a race. => User ran a race last Friday
Book a table for 4 at 7pm. => Restaurant people: 4; Restaurant time: 7pm
I need a train. | A: Sure. | It should leave after 9:30. => Train departure time: after 9:30
My daughter is 7. She is allergic to eggs. => User's daughter's age: 7; User's daughter is allergic to eggs
My mom lives in Hull. | My mother moved to York. => User's mother lives in York
My wife's birthday is June 12. => User's wife's birthday: June 12
"""
ANSWERED = """
A: Shall I book the 9:15 train to Leeds? | Yes please. => User agreed: book the 9:15 train to Leeds
A: I recommend the Plaza. Would you like me to book it? | Sounds good => User chose the Plaza
A: How about the Hilton? | No, too expensive. => User turned down the Hilton
A: Rome or Paris? | The second one => User chose Paris
A: What's your budget? | 3000 euros => User's budget: 3000 euros
A: Where do you live? | Berlin. => User lives in Berlin
A: May I have your order number? | Sure, it's 55-1234. => User's order number: 55-1234
A: Do you have any allergies? | Yes, peanuts. => User is allergic to peanuts
A: Your budget is $900, right? | Yes => User's budget: $900
A: Are you vegetarian? | Yes => User is vegetarian
"""
CORRECTED = """
My budget is $5,000. | Actually make it 4,000. => User's budget: $4,000
My budget is $500, actually make it $400. => User's budget: $400
My budget is $500. | I have 2 kids. | Sorry, 3. => User's budget: $500; User has 3 kids
I work at Acme. | I left Acme and joined Globex. => User works at Globex
I work at Birch. | I also work at Cedar. => User works at Birch; User works at Cedar
My budget is $2,000. | We've increased our budget to $3,000. => User's budget: $3,000
My order number is 12345. | Sorry, wrong one, it's 12354. => User's order number: 12354
My email is a@x.com. | Please use b@y.com instead. => User's email: b@y.com
I'm flying on May 3. | We've pushed the trip back to May 10. => User is flying on May 10
I live in Leeds. | Sorry, I meant York. => User lives in York
I'm allergic to nuts and eggs. | I'm no longer allergic to eggs. => User is allergic to nuts
I'm allergic to peanuts. | Sorry, I meant cashews, not peanuts. => User is allergic to cashews
I live in Paris. | I like Rome, not Paris. => User lives in Paris; User likes Rome
I'm flying to Paris. | Actually I'm flying to Rome. => User is flying to Rome
I love jazz. | I hate jazz. => User dislikes jazz
My flight is on Friday at 9am. | Sorry, 10am, not 9am. => User's flight: Friday at 10am
My flight is on Friday. | My flight is at 9am. => User's flight: Friday at 9am
I have a meeting on Friday at 3pm. | The meeting was moved to Monday. => User has a meeting on Monday at 3pm
Let's use Redis. | Actually, let's use MySQL instead. => User chose MySQL
I have a call on Monday. | I have a class on Friday. | Cancel the call. => User has a class on Friday
I'm allergic to eggs. | Forget the eggs. => User is allergic to eggs
"""
NOT_FACTS = """
I'm so tired today. I love it! My day was awful.
If I lived in Tokyo, I would work at Sony.
I'm thinking about moving to Oslo.
Translate this: I live in Madrid.
He wrote "I live in York" on the form.
My budget was $500 last year.
Is a budget of $900 enough?
I have a question about my bill.
I have a list of numbers.
I like that idea. I'd like to know more.
The capital is Paris. The price is $20.
What about the distance from London to Paris?
I'm not allergic to nuts.
I take pride in my work.
A: You could work at Elm. I live in Leeds. | Thanks!
A: Would you like to know more? | Yes
A: Shall I book the Hilton? | Yes, but not yet.
A: What's your name? | Why do you ask?
I need to renew my passport. | I renewed my passport.
"""
NOT_A_NEW_JOB = """
Should I work at Elm?
I don't work at Fir.
I used to work at Alder.
I never worked at Cedar.
I'd love to work at Elm.
I work at Cedar?
My friend said I work at Google.
I don't think I work at Cedar.
Say I work at Cedar, what would my commute be?
I work at Cedar, just kidding.
I'm working at the moment.
I work for 10 hours a day.
I work at Birch.
A: You work at Birch, so try Elm.
"""


@pytest.mark.parametrize(("script", "expected"), cases(STATED) + cases(ANSWERED) + cases(CORRECTED))
def test_cards(script, expected):
    assert lines(script) == expected


@pytest.mark.parametrize("script", NOT_FACTS.strip().splitlines())
def test_no_card(script):
    assert lines(script) == []


@pytest.mark.parametrize("later", NOT_A_NEW_JOB.strip().splitlines())
def test_a_fact_stands(later):
    assert lines(f"I work at Birch. | {later}") == ["User works at Birch"]


@pytest.mark.parametrize("where", ["Slack", "AWS", "GitHub", "Linux", "Marketing", "Paddle for billing"])
def test_a_move_to_a_product_is_no_new_home(where):
    assert "User lives in Leeds" in lines(f"I live in Leeds. | We moved to {where}.")


@pytest.mark.parametrize("where", ["Windsor", "McAllen", "Appleton", "Bristol"])
def test_a_move_to_a_place_is(where):
    assert lines(f"I live in Leeds. | We moved to {where}.") == [f"User lives in {where}"]


def test_a_number_booked_for_someone_else_is_not_the_users():
    assert "User's room number: 479" in lines("I booked room 479 for Friday.")
    assert "User's room number: 479" not in lines("I booked room 479 for Omar.")
