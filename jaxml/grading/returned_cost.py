"""The course's functions return (J, gradient). When the gradient of one is checked, its J is checked too."""

from jaxml.grading.grade import Grade
from jaxml.grading.questions.cost import Cost
from jaxml.grading.questions.gradient import Gradient
from jaxml.grading.questions.question import Attempt
from jaxml.grading.search import Match, match_for
from jaxml.grading.sizes import question_on


def with_returned_cost(match: Match) -> Grade:
    """The grade of a gradient, joined with that of a number that is returned beside it."""
    attempt = match.attempt
    if attempt is None or not isinstance(gradient := attempt.question, Gradient):
        return match.grade
    cost = question_on(Cost, gradient.scenario, gradient.penalty, gradient.is_special_size)
    matches = [
        match_for(Attempt(attempt.program, cost, attempt.convention, reading, attempt.first_reply))
        for reading in cost.readings(attempt.first_reply, attempt.convention.layout)
        if reading.locations[0] not in attempt.reading.locations
    ]
    return match.grade + min(matches, key=lambda each: each.rank).grade if matches else match.grade
