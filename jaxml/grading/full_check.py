"""The full check of one function, once the search has found how to call it."""

from jaxml.grading.grade import Grade
from jaxml.grading.questions.about_model import AboutModel
from jaxml.grading.questions.cost import Cost
from jaxml.grading.questions.gradient import Gradient, ThreeWayGradient
from jaxml.grading.questions.question import Attempt
from jaxml.grading.readings import Reading
from jaxml.grading.search import Match, match_for
from jaxml.grading.sizes import question_on


def full_check(match: Match, with_cost: bool = True) -> Grade:
    """A gradient is checked three ways at every point. So is the J of the course's (J, gradient), by its values."""
    attempt = match.attempt
    if attempt is None or not isinstance(gradient := attempt.question, Gradient):
        return match.grade

    def asked(kind: type[AboutModel]) -> AboutModel:
        return question_on(kind, gradient.scenario, gradient.penalty, gradient.is_special_size)

    def again(kind: type[AboutModel], reading: Reading) -> Match:
        return match_for(Attempt(attempt.program, asked(kind), attempt.convention, reading, attempt.first_reply))

    grade = again(ThreeWayGradient, attempt.reading).grade
    numbers = asked(Cost).readings(attempt.first_reply, attempt.convention.layout) if with_cost else []
    costs = [again(Cost, reading) for reading in numbers if reading.locations[0] not in attempt.reading.locations]
    return grade + min(costs, key=lambda cost: cost.rank).grade if costs else grade
