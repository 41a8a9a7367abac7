"""Ordered scales in words: the wordings of surveys, and numbers with worded ends.

A wording is either rungs of one ladder (never, sometimes, always), or degrees of one word and its
opposite (very unlikely, somewhat likely), whatever that word is.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from somlens.columns.detection.bands import bands_in
from somlens.columns.detection.codes import MOST_SCALE_POINTS
from somlens.files.meaning.quantities import MULTIPLIERS, amount_in, is_unit_of_measure
from somlens.files.meaning.vocabulary import is_no_answer, lowered

Points = dict[str, float]
"""The number of each answer."""

FEWEST_POINTS = 3
# Beside this many answers of one wording, one other in under this share of the rows is no answer.
PLAIN_POINTS, OTHER_SHARE = 4, 0.25
# A column with more answers than this is on a longer scale than its neighbours with fewer.
USUAL_POINTS = 5
# No scale has its ends more points apart, or an answer of more characters.
WIDEST_SPAN, LONGEST_ANSWER = 100, 200

# In each ladder, " < " parts the rungs and "|" the wordings of one rung.
_LADDERS = (
    "never|nie|niemals|jamais|nunca|mai|nooit|none of the time < almost never|hardly ever"
    "|very rarely|very seldom|fast nie|sehr selten|casi nunca|quase nunca < rarely|seldom"
    "|infrequently|not often|not very often|selten|rarement|rara vez|raramente|pocas veces|zelden"
    "|a little of the time < occasionally|once in a while|gelegentlich|ocasionalmente < sometimes"
    "|some of the time|manchmal|parfois|quelquefois|a veces|algunas veces|às vezes|a volte"
    "|qualche volta|soms < about half the time|fairly often|quite often|regularly < often|oft"
    "|häufig|souvent|a menudo|spesso|vaak < frequently|frecuentemente|con frecuencia|frequentemente"
    " < very often|very frequently|sehr oft|sehr häufig|très souvent < usually|mostly"
    "|most of the time|meistens|meestal < almost always|nearly always|fast immer|casi siempre"
    "|quase sempre < always|all of the time|all the time|every time|immer|toujours|siempre|sempre"
    "|altijd",
    "never < once or twice < less often|rarely|less than once a month|less than monthly < yearly"
    "|annually|once a year < quarterly|a few times a year|several times a year < monthly"
    "|once a month < fortnightly|a few times a month|several times a month|2-3 times a month"
    " < weekly|once a week < a few times a week|several times a week|2-3 times a week"
    " < 4-6 times a week|most days < daily|every day|once a day < several times a day",
    "not at all < several days < more than half the days < nearly every day",
    "terrible|awful|extremely poor|extremely bad < very poor|very bad|sehr schlecht|très mauvais"
    "|muy malo|muy mala|péssimo|pessimo < poor|bad|schlecht|mauvais|malo|mala|ruim|scarso|slecht"
    " < below average < fair|passable|ausreichend < average|moderate|ok|okay|neutral|acceptable"
    "|adequate|satisfactory|mittel|mittelmäßig|befriedigend|moyen|regular|sufficiente"
    " < above average < good|gut|bon|bien|bueno|buena|bom|buono|goed < very good|great|sehr gut"
    "|très bon|très bien|muy bueno|muy buena|muito bom < excellent|ausgezeichnet|excelente|ótimo"
    "|ottimo|uitstekend < outstanding|exceptional",
    "none < extremely low|lowest < very low|vlow|sehr niedrig|sehr gering|très faible|muy bajo"
    "|muy baja < low|niedrig|gering|faible|bajo|baja|baixo|basso|laag < medium low|below average"
    " < medium|med|mid|middle|moderate|average|normal|neutral|mittel|moyen|moyenne|medio|media"
    "|médio < medium high|above average < high|hoch|élevé|élevée|fort|alto|alta|hoog < very high"
    "|vhigh|sehr hoch|très élevé|muy alto|muy alta < extremely high|highest|extreme|critical",
    "none|absent|normal < minimal|very mild < mild|slight|minor < moderate < moderately severe"
    " < severe|major < very severe|profound|extreme|critical",
    "not at all|none|gar nicht|überhaupt nicht|pas du tout|nada < very little|not much|not really"
    "|not very|kaum < a little|a little bit|little|slightly|wenig|ein wenig|un peu|poco < somewhat"
    "|some|etwas|algo < moderately|a moderate amount|fairly|mittelmäßig|moyennement < quite a bit"
    "|quite a lot|quite|considerably|ziemlich|assez|bastante < a lot|much|very|sehr|beaucoup|mucho"
    " < very much|a great deal < extremely|completely|äußerst|extrêmement",
    "definitely not|definitely no|definitely would not|definitely will not < probably not"
    "|probably no|probably would not|probably will not < might or might not|maybe|possibly"
    "|undecided < probably|probably yes|probably would|probably will < very probably < definitely"
    "|definitely yes|definitely would|definitely will",
    "hate it < dislike it < neutral|ok|okay|it's ok|meh < like it < love it",
    "very small|tiny < small < medium|med < large|big < very large|extra large|huge",
    "- < +/-|±|trace < + < ++ < +++ < ++++",
)
_RUNGS = [
    {word: at for at, rung in enumerate(ladder.split(" < ")) for word in rung.split("|")}
    for ladder in _LADDERS
]
# Each degree is stronger than the last. A word on its own comes at the empty one.
_DEGREES = (
    "slightly|a little|a bit|mildly|un peu|wenig|peu|poco|pouco",
    "somewhat|tend to|partly|partially|rather|eher|etwas|plutôt|algo|parcialmente|enigszins|eerder",
    "moderately|fairly|mostly|assez|ziemlich|abbastanza",
    "",
    "quite|bastante",
    "very|much|highly|sehr|très|muy|muito|molto|zeer|heel",
    "strongly|extremely|completely|totally|entirely|definitely|fully|absolutely|very much|at all"
    "|voll und ganz|voll|völlig|überhaupt|gar|äußerst|tout à fait|du tout|totalement|totalmente"
    "|completamente|fortemente|per niente|per nulla|nada|helemaal|volledig",
)
_STRENGTHS = {word: at for at, words in enumerate(_DEGREES, 1) for word in words.split("|")}
_DEGREE = re.compile(rf"\b({'|'.join(sorted(filter(None, _STRENGTHS), key=len, reverse=True))})\b")
_NEGATION = re.compile(r"\b(?:not|nicht|pas|niet|não|non|nada|per niente|per nulla)\b")
_MIDDLE = re.compile(
    r"(?:neither|weder|teils|ni|nem|né|noch)\b.*|.* nor .*|neutr\w+|undecided|indifferent\w?|mixed"
    r"|uncertain|unentschieden|indecis\w|(?:about )?the same|no change|average|ok(?:ay)?|so so"
    r"|moderate|medium"
)
_EXCUSE = re.compile(r"n't |(?:^| )(?:i|my|no|not|never|other|too|nicht|kein\w*|pas|não|geen) ")
_SURE_EXCUSE = re.compile(
    "know|applica|apply|answer|asked|sure|opinion|stated|response|say$|sabe|zutreffend"
)
_DENIAL_OR_CHOICE = re.compile(r"(?:i )?(?:do(?:es)? ?n[o']?t|can'?t|cannot|prefer|would rather) ")
_OPPOSITES = {
    **{"agree": "disagree", "satisfied": "dissatisfied", "likely": "unlikely", "easy": "difficult"},
    **{"good": "bad", "positive": "negative", "better": "worse", "more": "less", "high": "low"},
    **{"support": "oppose", "favor": "oppose", "favour": "oppose", "true": "false"},
    **{"de acuerdo": "en desacuerdo", "d'accord": "en désaccord", "concordo": "discordo"},
    **{"d'accordo": "in disaccordo", "mee eens": "mee oneens", "stimme zu": "lehne ab"},
}
_NUMBERED = re.compile(
    r"\(?(?P<first>[-+]?\d{1,3})[-–=:.)( ]*(?P<after>[^\d)]*)\)?"
    r"|(?P<before>\D*?)[–=:( ]*(?:- )?(?P<last>[-+]?\d{1,3})\)?"
)


class Wording(NamedTuple):
    """A column's answers, each with a score that only orders them, and whose scores those are."""

    family: str
    scores: Points


def scales_in(columns: Mapping[str, Mapping[str, float]]) -> dict[str, Points]:
    """The points of each column, given with the rows at each value, that is an ordered scale.

    The questions of a survey share their scale, so an answer that nobody gave to one of them
    keeps its place if another has it.

    >>> scales_in({"a": {"Never": 5, "Often": 2, "Always": 1}, "b": {"never": 4, "rarely": 4}})["a"]
    {'Never': 1.0, 'rarely': 2.0, 'Often': 3.0, 'Always': 4.0}
    """
    found, families = {}, defaultdict[tuple[str, bool], dict[str, Points]](dict)
    for name, labels in columns.items():
        if len(labels) > WIDEST_SPAN + 1 or max(map(len, labels), default=0) > LONGEST_ANSWER:
            continue
        if len(bands := bands_in(labels) or []) >= FEWEST_POINTS:
            found[name] = in_order(bands)
        elif points := _numbered(list(labels)):
            found[name] = points
        elif wording := _wording(list(labels)) or _wording_but_one(labels):
            is_long = len(set(wording.scores.values())) > USUAL_POINTS
            families[wording.family, is_long][name] = wording.scores
    for members in families.values():
        pooled = {lowered(a): (a, score) for own in members.values() for a, score in own.items()}
        ranks = sorted({score for _, score in pooled.values()})
        if max(len(set(own.values())) for own in members.values()) >= FEWEST_POINTS:
            for name, own in members.items():
                answers = pooled | {lowered(answer): (answer, own[answer]) for answer in own}
                rising = sorted(answers.values(), key=lambda pair: pair[1])
                found[name] = {answer: ranks.index(score) + 1.0 for answer, score in rising}
    return found


def in_order(answers: Sequence[str]) -> Points:
    """The points 1, 2, 3 and so on for answers that are given lowest first."""
    return {answer: at + 1.0 for at, answer in enumerate(answers)}


def _wording(labels: Sequence[str]) -> Wording | None:
    """The wording that has all of these labels, but for those that decline to answer."""
    for at, rungs in enumerate(_RUNGS):
        scores = {label: float(rungs[key]) for label in labels if (key := _plain(label)) in rungs}
        if len(scores) > 1 and all(label in scores or is_no_answer(label) for label in labels):
            return Wording(str(at), scores)
    return _by_degree(labels)


def _wording_but_one(rows: Mapping[str, float]) -> Wording | None:
    """The wording of all labels but one, which excuses itself in words that no list could hold."""
    rare = [label for label in rows if rows[label] < OTHER_SHARE * sum(rows.values())]
    # Any other phrase, or one with a degree, is more likely a point that the wording lacks.
    rare = [label for label in rare if _EXCUSE.search(lowered(label))]
    rare = [label for label in rare if not _DEGREE.search(lowered(label))]
    for other in sorted(rare) if PLAIN_POINTS < len(rows) < 3 * USUAL_POINTS else ():
        wording = _wording([label for label in rows if label != other])
        if wording and len(wording.scores.keys() & rows.keys()) >= PLAIN_POINTS:
            return wording
    return None


def _plain(label: str) -> str:
    """The label in lower case, with spaces between its words."""
    return re.sub(r"_|(?<=[a-z])-(?=[a-z])", " ", lowered(label))


def _parts(label: str) -> tuple[str, float]:
    """The word that an answer is a degree of, and that degree: below zero if it is negated."""
    text = _plain(label)
    if _MIDDLE.fullmatch(text):
        return "", 0
    text = re.sub("^of little importance", "slightly important", text)
    degree = max(_DEGREE.findall(text), key=_STRENGTHS.__getitem__, default="")
    word = " ".join(_DEGREE.sub("", _NEGATION.sub("", text)).split())
    if not _NEGATION.search(text):
        return word, _STRENGTHS[degree]
    is_mild = degree in ("very", "sehr", "très", "quite") or word.startswith(("too ", "so "))
    return re.sub("^(?:too|so) ", "", word), -1 if is_mild else -_STRENGTHS[degree]


def _by_degree(labels: Sequence[str]) -> Wording | None:
    """The wording in which all labels are degrees of one word, or of it and its opposite."""
    parts = {label: _parts(label) for label in labels}
    words = {word for label, (word, _) in parts.items() if word and not is_no_answer(label)}
    # "Not important" belongs beside "Very important", but "Not applicable" does not.
    parts = {a: part for a, part in parts.items() if part[0] in words or not is_no_answer(a)}
    if not 0 < len(words) <= 2 or len(parts) < 2:
        return None
    pairs = [(a, b) for a in words for b in words if _is_opposite(a, b)]
    if len(words) == 2 and not pairs:
        return None
    known = [pair for pair in _OPPOSITES.items() if words <= set(pair)]
    positive, negative = (*pairs, *known, (min(words), ""))[0]
    scores = {a: -degree if word == negative else degree for a, (word, degree) in parts.items()}
    is_bipolar = pairs or (negative and 0 in scores.values())
    is_bipolar = is_bipolar and not (pairs and _is_foot(parts, negative))
    if is_bipolar and min(degree for _, degree in parts.values()) >= 0:
        # Such a scale is symmetric, whether or not anybody gave each answer.
        for label, (word, degree) in parts.items():
            if degree and -scores[label] not in scores.values():
                other = positive if word == negative else negative
                scores[lowered(label).replace(word, other).capitalize()] = -scores[label]
    return Wording(positive, scores)


def _is_foot(parts: Mapping[str, tuple[str, float]], negative: str) -> bool:
    """Whether one word is just the foot of another's degrees, as "Unimportant" often is."""
    words = [word for word, _ in parts.values()]
    return words.count(negative) == 1 and len(words) >= USUAL_POINTS - 1 and all(words)


def _is_opposite(positive: str, negative: str) -> bool:
    prefixed = re.fullmatch(rf"(?:un|dis|in|im|ir|on|des|non-?){re.escape(positive)}", negative)
    is_second_opposite = (positive, negative) in (("easy", "hard"), ("good", "poor"))
    return bool(prefixed) or _OPPOSITES.get(positive) == negative or is_second_opposite


def _side(words: str) -> float:
    """Above zero for words that suit the top of a scale, below zero for its foot, and else zero."""
    text = lowered(words)
    for rungs in _RUNGS:
        if text in rungs:
            return rungs[text] - max(rungs.values()) / 2 or 0.5
    word, degree = _parts(text)
    is_negative = word in _OPPOSITES.values() or word.startswith(("un", "dis"))
    is_known = is_negative or word in _OPPOSITES or degree != _STRENGTHS[""]
    return 0 if not is_known else -degree if is_negative else degree


def _numbered(labels: Sequence[str]) -> Points | None:
    """The points of whole numbers with words at their ends, or with graded words on all."""
    numbered = _numbers_and_captions(labels)
    points = {label: number for label, (number, _) in numbered.items()}
    worded = {label: caption for label, (_, caption) in numbered.items() if caption}
    loose = [label for label in labels if not (_NUMBERED.fullmatch(label) or declines(label))]
    if len(set(points.values())) < 2 or not (worded or loose):
        return None
    low, high = min(points.values()), max(points.values())
    # Many numbers with a limit in words, such as ages up to "90 or older", are amounts.
    if len(points) > MOST_SCALE_POINTS and not loose and all(map(amount_in, worded)):
        return None
    if high - low > WIDEST_SPAN or not all(map(_is_caption, worded.values())):
        return None
    if len(worded) == len(points):
        is_graded = 2 * sum(bool(_side(words)) for words in worded.values()) > len(worded)
        if not is_graded or len(set(points.values())) < max(len(points), FEWEST_POINTS):
            return None
    elif worded and {low, high}.isdisjoint(points[label] for label in worded):
        return None
    # An end may have lost its number, as in 1, 2, 3, more.
    sides = {label: _side(label) for label in loose}
    if len({side > 0 for side in sides.values() if side}) < len(loose) or (loose and high > 10):
        return None
    points |= {label: high + 1 if side > 0 else low - 1 for label, side in sides.items()}
    rising = dict(sorted(points.items(), key=lambda pair: (pair[1], -len(pair[0]))))
    every = range(int(min(points.values())), int(max(points.values())) + 1)
    return rising | {str(number): float(number) for number in every}


def _numbers_and_captions(labels: Sequence[str]) -> dict[str, tuple[float, str]]:
    """The number and any caption of each label that has a number, and does not decline."""
    parts = {}
    for label in labels:
        if found := _NUMBERED.fullmatch(label):
            caption = (found["after"] or found["before"] or "").strip()
            parts[label] = float(found["first"] or found["last"]), caption.removeprefix("+")
    bare = [number for number, caption in parts.values() if not caption]
    # The two captions that enclose bare numbers are a scale's ends, even "I don't like it".
    ends = {min(bare) - 1, max(bare) + 1} if bare else set()
    if not ends <= {number for number, _ in parts.values()}:
        ends = set()
    return {
        label: (number, caption)
        for label, (number, caption) in parts.items()
        if not declines(caption) or (number in ends and _is_opinion(caption))
    }


def _is_opinion(caption: str) -> bool:
    """Whether words that start as an excuse does go on to say something else."""
    text = lowered(caption)
    return bool(_DENIAL_OR_CHOICE.match(text)) and not _SURE_EXCUSE.search(text)


def declines(answer: str) -> bool:
    """Whether an answer is surely no point of a scale. "Not important" may be its foot."""
    is_negated = re.match(r"(?:no[nt]?|nicht|pas|niet|não|sin) |un", lowered(answer))
    return is_no_answer(answer) and (not is_negated or bool(_SURE_EXCUSE.search(answer.lower())))


def _is_caption(words: str) -> bool:
    """Whether the text beside a number describes it, and is no unit of measure or footnote."""
    is_measure = is_unit_of_measure(words) or words.lower() in MULTIPLIERS
    return bool(re.search(r"[^\W\d]{3}|[^\x00-\u02ff]{2}|^(?i:no|ok)$", words)) and not is_measure
