"""English verb frames for lasting states: work, home, health, tastes and possessions."""

from ctxlab.layers.facts.english.phrases import (
    CAPITAL,
    NAME,
)
from ctxlab.layers.facts.grammar import frame

_TRADE = r"""(?:[\w-]+ ){0,3}?(?:\w{2,}(?:er|or|ist|ian|ant|ect|yst|man)|nurse|chef|cook|pilot|student|vet|coach|judge
    |mechanic|medic|paramedic|midwife|surgeon|attorney|agent|clerk|nanny|barista|intern|dev|ceo|cto|pm|secretary)"""
_NO_TRADE = r"""(?!(?:[\w-]+ ){0,3}(?:believer|lover|sucker|loser|beginner|member|customer|owner|user
    |\w*(?:mo|fa|bro)ther|sister|daughter|\w*man(?<=woman)|man|vegetarian|christian|smoker|disaster|bit|little|lot
    |better|supporter|survivor|sleeper|eater|drinker|person|fan|optimist|pessimist|perfectionist|procrastinator
    |learner|reader|\w+ian(?<!cian)(?<!rian))\b)"""
_PLACE = r"(?!(?:an?|the|my|our|fear|hope|constant|denial|peace|bed|step|plan|version|production)\b)"
# People also move to products and departments: by the name's shape (AWS, GitHub), by a common name, or by what for.
_NO_PRODUCT = r"""(?!\w+ ?\d|(?!(?:UK|USA?|LA|NYC?|SF|DC|UAE|NZ)\b)(?-i:[A-Z]{2,})\b|(?-i:(?!Ma?c|De|La)\w*[a-z][A-Z])
    |(?:slack|teams|zoom|discord|signal|telegram|notion|jira|figma|gmail|outlook|google|microsoft|azure|apple|android
    |mac(?:book)?|windows|linux|ubuntu|chrome|firefox|spotify|shopify|stripe|salesforce|postgres|python|rust|react
    |kubernetes|docker|vim|emacs|verizon|vodafone|sales|marketing|finance|engineering|management)\b
    |\w+ for (?:\w+ ){0,2}(?:chat|messaging|e-?mail|hosting|billing|payments|notes|calls|tracking|storage)\b)"""
_DETERMINED = r"(?:an?|\d+|one|two|three|four|five|six) "
_FOOD = r"(?:eat|drink|have(?= (?:gluten|dairy|nuts|sugar|caffeine|alcohol)))(?:s|ing)?"


# The predicate arrives without adverbs or negation, and with any form of "to be" as "be".
# Every name frame that matches counts: "be a nurse at Birch" gives a job and an employer.
NAME_FRAMES = (
    frame(
        r"""(?:work(?:s|ing)?|be (?:working|employed)|have been working) (?:[\w-]+ly |as .{3,40}? )?
        (?:at|for|by) (?!home\b|night|an? |my |our |\d+ ?(?:hours|years)|myself)(?P<v>.+)""",
        "employer",
    ),
    frame(
        rf"""(?:(?:got|took|started|accepted|have) an? (?:new )?(?:job|role|position)(?: as .{{3,40}}?)?|started
        (?: work(?:ing)?)?|(?:switched|changed) jobs) (?:at|with|to) (?P<v>{CAPITAL}.*)""",
        "employer",
    ),
    frame(rf"(?:have )?joined (?P<v>{NAME}) as |(?:left|quit) {NAME} (?:for|to join) (?P<w>{NAME})", "employer"),
    frame(rf"be an? {_NO_TRADE}{_TRADE}(?<!student) (?:at|for) (?P<v>{CAPITAL}.*)", "employer"),
    frame(
        rf"""(?:lives?|living|resides?|be (?:living|based|located)|have (?:been living
        |lived)) (?:[\w-]+ly |alone |with .{{3,30}}? )?in (?:an? [\w -]{{3,30}} in )?
        (?P<v>{_PLACE}.+|the {CAPITAL}.*)""",
        "home",
    ),
    frame(
        rf"""(?:have )?(?:moved|relocated)(?: back| house)?(?: from {NAME})? to {_NO_PRODUCT}
        (?P<v>{_PLACE}.+|the {CAPITAL}.*)""",
        "home",
    ),
    frame(rf"(?:be|comes?) from (?P<v>{_PLACE}.+|the {CAPITAL}.*)", "hometown"),
    frame(rf"grew up in (?P<v>{CAPITAL}.*)", "hometown"),
    frame(
        rf"""(?:stud(?:y|ies)|be studying|be an? [\w ]{{0,20}}student)(?: [\w ]{{3,30}}?)? at (?P<v>
        (?:the )?{CAPITAL}.*)""",
        "school",
    ),
    frame(r"(?:works?|working|be working|got a job) (?:\w+ly )?(?:(?:at|for) .{2,40}? )?as (?P<v>an? .+)", "job"),
    frame(
        rf"be (?P<v>an? {_NO_TRADE}{_TRADE})(?=$|,| (?:at|in|for|with|from|by|now|and|who|based|any))",
        "job",
        holds="unsure",
    ),
    frame(rf"be an? {_NO_TRADE}{_TRADE} (?:based|living) in (?P<v>{CAPITAL}.*)", "home"),
    frame(rf"be (?:called|named) (?P<v>{NAME})", "name"),
    frame(rf"be staying (?:at|in) (?P<v>(?:the )?{CAPITAL}.*)", "lodging"),
    frame(
        r"(?:stud(?:y|ies)|be (?:studying|learning|majoring in)) (?!hard|late|every)(?P<v>.+)", "studies", holds="many"
    ),
)
# Of these, the first that yields a value counts.
PHRASE_FRAMES = (
    frame(r"be (?:\w+ly )?allergic to (?P<v>.+)", "allergy", "constraint", holds="many", listed=True),
    frame(
        r"ha(?:ve|s) an? (?:severe |mild |serious |bad )?(?!food)(?P<v>[\w -]{3,30}) allergy",
        "allergy",
        "constraint",
        holds="many",
        listed=True,
    ),
    frame(
        r"ha(?:ve|s) (?:an? )?(?:\w+ )?allerg(?:y|ies) to (?P<v>.+)", "allergy", "constraint", holds="many", listed=True
    ),
    frame(
        r"(?:be|went|became|have been) (?:an? )?(?:strict )?(?P<v>vegetarian|vegan|pesc[ae]tarian)\b(?! food)",
        "diet",
        "constraint",
    ),
    frame(
        r"""be (?:an? )?(?P<v>\w+[ -]intolerant|(?:gluten|dairy)[ -]free|diabetic|co?eliac|(?:\w+ (?:months
        |weeks) )?pregnant|colou?r[ -]?blind|deaf|left-handed|on an? [\w-]+ diet|in a wheelchair
        |(?:afraid|scared|terrified) of \w+$)""",
        "status",
        "constraint",
        holds="many",
    ),
    frame(
        r"be (?P<v>married|single|divorced|widowed|engaged|retired)(?=$| with| now| and| any)", "status", holds="unsure"
    ),
    frame(r"be (?P<v>an? (?:[\w-]+ ){1,2}member|an? (?:complete |total )?beginner.*)", "status", holds="many"),
    frame(
        r"""(?:be|turned) (?:an? )?(?P<v>\d\d?)(?:[ -]years?[ -]old\b|$| now$| this year$
        | and | (?:last|yesterday|today))""",
        "age",
    ),
    frame(r"(?:was|were) born on (?P<v>.+)", "birthday", "date"),
    frame(r"(?:was|were) born in (?P<v>.+)", "birth"),
    frame(r"be on the (?P<v>\w+) (?:plan|tier)\b", "current plan"),
    frame(
        r"""(?:will )?be (?P<v>(?:only )?(?:free|available|unavailable|away|busy) (?:on|after|before|until|from
        |between|in the
        |next) .+)""",
        "availability",
        "constraint",
        holds="many",
    ),
    frame(
        r"""(?:can only (?!imagine|hope|say|guess|spend|afford|pay|go up|think|dream)
        |only (?=(?:eat|drink|speak|use|fly|wear) ))(?P<v>\w+ .+)""",
        "can only",
        "constraint",
        holds="many",
    ),
    frame(
        r"(?:likes?|loves?) (?P<v>to (?!know|ask|see|hear|think|say|have|be|get|keep|make)\w+.*)",
        "likes",
        "preference",
        holds="many",
    ),
    frame(r"be an? (?P<v>family of \w+)", "household"),
    frame(
        r"(?:earns?|makes?) (?P<v>(?:about |around )?[$€£]?\d[\w,.]*(?: \w+)? (?:a|per) (?:year|month|week|hour))",
        "income",
        "amount",
    ),
    frame(r"(?:keeps?|eats?) (?P<v>kosher|halal)", "keeps", "constraint"),
    frame(
        r"(?:needs?|requires?) (?!an? |some |two |three )(?P<v>(?-i:[a-z])[a-z-]+ (?!to\b|with\b|on\b|for\b)[a-z-]+)$",
        "needs",
        "constraint",
        holds="many",
    ),
    frame(r"weighs? (?P<v>(?:about |around )?\d.*)", "weight"),
    frame(r"be (?P<v>\d.{1,12}) tall", "height"),
    frame(r"lives? in (?P<v>an? (?:[\w-]+ ){0,3}(?:flat|apartment|house|condo|studio|dorm))", "housing"),
    frame(r"lives? (?:at|on) (?P<v>\d+\w? .+)", "address"),
    frame(rf"(?:can )?speaks? (?:fluent |only |some )?(?P<v>{CAPITAL}.*)", "speaks", holds="many", listed=True),
    frame(r"drives? (?P<v>an? (?!lot).+)", "drives"),
    frame(rf"(?:uses?|be (?:using|running)) (?P<v>(?:an? )?(?:i?{CAPITAL}).*)", "uses", holds="many", listed=True),
    frame(r"plays? (?P<v>(?:the )?\w+(?: and (?:the )?\w+)?)$", "plays", holds="many", listed=True),
    frame(r"teach(?:es)? (?P<v>.+)", "teaches", holds="many"),
    frame(
        r"""(?:takes?|taking|be taking|be on) (?P<v>.*\d ?mg\b.*|(?!control|school|mountain)\w{4,}(?:in|ine|ol|pril
        |ide|pam|fen)\b.*)""",
        "takes",
        "constraint",
        holds="many",
    ),
    frame(
        r"""(?:ha(?:ve|s)|suffers? from|was diagnosed with) (?P<v>(?:type \w+ |chronic |mild |severe )?
        (?:\w+(?:itis|betes|emia|omnia|exia|epsy|phobia)|asthma|adhd|eczema|migraines|high \w+(?: pressure)?
        |\w+ (?:disease|disorder|syndrome)))\b""",
        "has",
        "constraint",
        holds="many",
    ),
    frame(r"(?:would )?prefers? (?P<v>.+?)(?: (?:over|to) (?!go\b|be\b).+)?$", "prefers", "preference", holds="unsure"),
    frame(r"would rather not (?!say|talk|go into)(?P<v>\w+ .+)", "would rather not", "prohibition", holds="many"),
    frame(r"would rather (?:have |take |get )(?P<v>.+?)(?: than .+)?$", "prefers", "preference", holds="unsure"),
    frame(
        r"""(?:(?:likes?|loves?|enjoys?|adores?)|be (?:an? (?:big |huge )?fan of|into|fond of|keen on
        |passionate about)) (?!the (?-i:[a-z])|an? |being|having|seeing|hearing|getting|my |our )(?P<v>.+)""",
        "likes",
        "preference",
        holds="many",
        denial="dislikes",
        listed=True,
    ),
    frame(
        r"(?:hates?|dislikes?|detests?|can not (?:stand|bear)) (?!the (?-i:[a-z])|being|having|feeling|my )(?P<v>.+)",
        "dislikes",
        "preference",
        holds="many",
        denial="likes",
        listed=True,
    ),
    frame(
        rf"(?:can not {_FOOD}|avoids?|(?:need|want|have|try) to avoid|must avoid) (?:any )?(?P<v>.+)",
        "avoids",
        "prohibition",
        holds="many",
        listed=True,
    ),
    frame(rf"ha(?:ve|s) (?P<v>{_DETERMINED}.+)|owns? (?P<w>{_DETERMINED}.+)", "has", holds="unsure"),
)
ABSTAINING = frame(
    rf"(?:{_FOOD}|wants?|wanting) (?:any )?(?P<v>.+)|(?P<w>smok|drink)(?:e?s?|ing)$",
    "avoids",
    "prohibition",
    holds="many",
    listed=True,
)
