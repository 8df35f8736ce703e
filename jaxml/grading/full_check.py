"""The full check of one function, once the search has found how to call it."""

from collections.abc import Sequence

from jaxml.grading.binding import Stated
from jaxml.grading.calls import CodeError, Function, Program
from jaxml.grading.grade import Grade
from jaxml.grading.parts import Part
from jaxml.grading.questions.about_model import AboutModel
from jaxml.grading.questions.cost import Cost
from jaxml.grading.questions.gradient import Gradient, ThreeWayGradient
from jaxml.grading.questions.question import Attempt
from jaxml.grading.readings import Reading
from jaxml.grading.search import Match, match_for, plainest
from jaxml.grading.sizes import question_on


def check_as_any(parts: Sequence[Part], program: Program, function: Function, stated: Stated) -> Grade:
    """As the part that a function's name or its answers show it to be. Raises CodeError if it fits none."""
    named = [part for part in parts if len(parts) == 1 or part.likelihood(function) == 0]
    matches: list[Match] = []
    errors: list[CodeError] = []
    for part in named + [part for part in parts if part not in named]:
        try:
            match = part.examine(program, function, stated)
        except CodeError as error:
            errors.append(error)
            continue
        # The gradient comes before the cost, so that a wrong one is not excused by a right J beside it.
        if match.is_recognised or part in named or (part.name == "gradient" and match.attempt):
            return full_check(match)
        matches += [] if named else [match]
    if not matches:
        raise plainest(errors)
    return full_check(min(matches, key=lambda match: match.rank))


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
