"""Find how a learner's function is meant to be called, by calling it in every way that it might be.

A function passes if one convention makes it right on every case. It fails only if there is reason to believe that it
was called as its author meant: it is right on the first case, or its answers show a known mistake, or the names of its
slots leave no doubt. Otherwise it gets no verdict.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from jaxml.errors import listed
from jaxml.gradcheck import Report
from jaxml.grading.binding import MAY_BE_LAMBDA, Binding, Stated, bindings
from jaxml.grading.calls import CodeError, Program, Reply, Signature, StoppedError, UndefinedError, UnfitError
from jaxml.grading.conventions import Convention, helpers_for
from jaxml.grading.grade import UNEXPLAINED, VAGUENESS, Check, Grade
from jaxml.grading.layouts import layouts
from jaxml.grading.questions.question import Attempt, Question

MOST_CALLS, FEW_CALLS = 1000, 100  # for each question
MOST_COMPARED = 100  # distinct wrong answers to each question
MOST_EXPLAINED = 6


class Match(NamedTuple):
    """A verdict on a function, and the attempt that it rests on if the answer could be read."""

    grade: Grade
    attempt: Attempt | None
    is_recognised: bool  # whether the answers themselves show that this is the function that was asked for

    @property
    def rank(self) -> float:
        """A pass, then a named mistake, then a doubt, then a failure that says little."""
        if self.grade.verdict == "inconclusive":
            return VAGUENESS["unknown"] - 0.5
        return -1 if self.grade else VAGUENESS.get(self.grade.kind, 0)


def examine(
    program: Program, signature: Signature, rounds: Iterable[Sequence[Question]], stated: Stated, briefly: bool = False
) -> Match:
    """The verdict on a function. Raises UnfitError if it answers none of the questions, or else CodeError.

    A round is the questions on one size of data, and the next is asked only if the function is not recognised in this.
    A function that is probably for something else is examined briefly: in the usual layouts, and at no special size.
    """
    search = _Search(program, signature, stated, FEW_CALLS if briefly else MOST_CALLS)
    with np.errstate(all="ignore"):
        for questions in rounds:
            if briefly and questions[0].is_special_size:
                break
            for question in questions:
                if question.suits(signature) and (match := search.ask(question)):
                    return match
            if match := search.known_mistake(questions):
                return match
        return search.last_word()


def match_for(attempt: Attempt, is_right_at_first: bool = True) -> Match:
    question, convention = attempt.question, attempt.convention
    try:
        checks = question.checks(attempt)
    except StoppedError:
        raise
    except CodeError as error:
        if not is_right_at_first:
            raise
        text = f"The {question.of} is right on the first input, but on another the code fails: {error}"
        checks = [Check(question.of, "another input", 0.0, Report("fail", text, "raises"))]
    grade = _grade(question, convention, checks, question.notes(attempt))
    is_explained = grade.verdict != "inconclusive" and VAGUENESS.get(grade.kind, 0) < UNEXPLAINED
    return Match(grade, attempt, is_right_at_first or is_explained)


def plainest(errors: Iterable[CodeError]) -> CodeError:
    """The first of the errors that are most likely to be the learner's own."""
    return min(errors, key=lambda error: (not isinstance(error, UndefinedError), isinstance(error, UnfitError)))


class _Search:
    def __init__(self, program: Program, signature: Signature, stated: Stated, most_calls: int) -> None:
        self.program, self.signature, self.stated, self.most_calls = program, signature, stated, most_calls
        self.wrong: dict[tuple[Question, bytes], tuple[Attempt, bool]] = {}  # with whether the binding is beyond doubt
        self.failures: list[Match] = []
        self.misshapen: list[Match] = []
        self.errors: list[CodeError] = []
        self.unanswered: list[CodeError] = []  # of the calls that ran
        self.hopeless: set[tuple[Binding, str]] = set()  # those that need something that is not there
        self.ruled_out: set[tuple[str, bool]] = set()  # what it does not give, with its switches on or off

    def ask(self, question: Question) -> Match | None:
        """The verdict, if a convention is right on the first case. What the others gave is kept for later."""
        has_switch = any(slot.holds == "switch" for slot in self.signature.slots)
        if (question.of, has_switch) in self.ruled_out:
            return None
        try:
            candidates = _bindings(self.signature, question.offer, self.stated)
        except UnfitError as error:
            self.errors.append(error)
            return None
        # Code that is written for any number of features must not pass on a size that happens to hide its mistake.
        others = [each for each, _ in self.wrong.values() if each.question.theta_shapes != question.theta_shapes]
        flat_only = question.is_special_size and any(map(_is_for_any_size, others))
        calls = iter(range(self.most_calls))
        for _, group in groupby(candidates, lambda binding: binding.doubt):
            close: dict[bytes, Attempt] = {}
            for convention, _ in zip(self._conventions(question, list(group), flat_only), calls, strict=False):
                is_certain = _is_certain(convention.binding, is_only=len(candidates) == len(self.signature.slots) == 1)
                for attempt in self._attempts(question, convention, is_certain):
                    with _unless_it_raises():
                        if self._sort(attempt, close, is_certain):
                            return match_for(attempt)
            if close:
                return min(map(match_for, list(close.values())[:MOST_EXPLAINED]), key=lambda match: match.rank)
        return None

    def known_mistake(self, questions: Sequence[Question]) -> Match | None:
        """Explain the wrong answers that come nearest to a multiple of the right one, and give the plainest."""
        for is_certain in (True, False):
            attempts = [each for each, sure in self.wrong.values() if sure == is_certain and each.question in questions]
            for attempt in sorted(attempts, key=_angle)[:MOST_EXPLAINED]:
                with _unless_it_raises():
                    match = match_for(attempt, is_right_at_first=False)
                    if match.is_recognised and match.rank <= 0:
                        return match
                    self.failures += [match] if match.is_recognised or is_certain else []
        return next((match for match in self.failures if match.is_recognised), None)

    def last_word(self) -> Match:
        """The plainest of the failures that no known mistake explains."""
        if self.failures or self.misshapen:
            return min(self.failures or self.misshapen[:1], key=lambda match: match.rank)
        if self.wrong:
            raise UnfitError(
                f"{self.signature} runs, but no way of calling it gives the right answer or a known mistake, and its "
                "names do not settle which way is meant. State its arguments with --args."
            )
        unfit = UnfitError(f"{self.signature} does not take what is to be checked.")
        raise plainest(self.unanswered or self.errors or [unfit])

    def _conventions(self, question: Question, group: list[Binding], flat_only: bool) -> Iterator[Convention]:
        """The usual layouts of every binding come before the rare ones of any."""
        values, found = question.cases[0].values, []
        layouts_for = cache(lambda roles: layouts(values, roles, self.signature, question.theta_shapes))
        for binding in group:
            for helpers in helpers_for(binding, self.program):
                each = layouts_for(binding.roles | helpers.roles)
                found += [(rank, Convention(binding, helpers, layout)) for rank, layout in enumerate(each)]
        if not found:
            shapes = ", ".join(map(str, question.theta_shapes))
            text = f"{group[0]} does not fit {question.data}, whose parameters have shape {shapes}"
            self.errors.append(UnfitError(f"{text}, or it takes a function or a cache that its file does not supply."))
        found.sort(key=lambda pair: pair[0])
        return (convention for _, convention in found if not flat_only or convention.layout.examples == "flat")

    def _attempts(self, question: Question, convention: Convention, is_certain: bool) -> list[Attempt]:
        if (question.of, "on" in convention.roles) in self.ruled_out:
            return []
        if (caller := (convention.binding, str(convention.helpers))) in self.hopeless:
            return []
        try:
            reply = self.program.call(convention.call(question.cases[0].values))
        except StoppedError:
            raise
        except UndefinedError as error:
            self.hopeless.add(caller)
            self.errors.append(
                UndefinedError(f"{self.signature} stops at {error}") if is_certain else UnfitError(error)
            )
            return []
        except CodeError as error:
            text = f"{self.signature} fails however it is called. As {convention}, it stops at {error}"
            self.errors.append((CodeError if is_certain else UnfitError)(text))
            return []
        if readings := question.readings(reply, convention.layout):
            return [Attempt(self.program, question, convention, reading, reply) for reading in readings]
        if is_certain and (report := question.misshapen(reply, convention)) is not None:
            checks = [Check(question.of, question.cases[0].name, 0.0, report)]
            self.misshapen.append(Match(_grade(question, convention, checks, []), None, False))
        if question.rules_out(reply):
            self.ruled_out.add((question.of, "on" in convention.roles))
        self.unanswered.append(_no_answer(question, self.signature, reply, is_certain))
        return []

    def _sort(self, attempt: Attempt, close: dict[bytes, Attempt], is_certain: bool) -> bool:
        """Whether an attempt is right on every case. If not, it is kept among the close ones or the wrong ones."""
        question, first = attempt.question, attempt.cases[0]
        if any(doubt == MAY_BE_LAMBDA for _, doubt in attempt.convention.binding.choices) and not _is_penalty(attempt):
            return False
        if attempt.difference(first) > question.nearly:
            key = question, _fingerprint(attempt.answer(first))
            is_new = key not in self.wrong and sum(asked is question for asked, _ in self.wrong) < MOST_COMPARED
            if is_new or (key in self.wrong and is_certain > self.wrong[key][1]):
                self.wrong[key] = attempt, is_certain
            return False
        answers = np.empty(0)
        with _unless_it_raises():
            if all(attempt.difference(case) <= question.tolerance for case in attempt.cases):
                return True
            answers = np.concatenate([attempt.answer(case) for case in attempt.cases])
        close.setdefault(_fingerprint(answers), attempt)
        return False


_bindings = lru_cache(maxsize=64)(bindings)


@contextmanager
def _unless_it_raises() -> Iterator[None]:
    """A convention in which the code raises is not the learner's. A process that has been stopped ends the search."""
    try:
        yield
    except StoppedError:
        raise
    except CodeError:
        pass


def _grade(question: Question, convention: Convention, checks: list[Check], notes: list[str]) -> Grade:
    binding = convention.binding
    idle = [slot.name for slot in binding.kept if slot.place in ("argument", "constructor")]
    idle += [slot.name for slot, role in binding.slots.items() if role == "unused"]
    notes = [*notes, f"It was not checked with other values of {listed(idle)}."] if idle else notes
    return Grade(binding.signature.function.name, checks, [f"{convention}; for {question.data}"], notes)


def _no_answer(question: Question, signature: Signature, reply: Reply, is_certain: bool) -> CodeError:
    if not reply.returned:
        text = f"{signature} runs, but it returns None or something else that holds no numbers."
        return (CodeError if is_certain else UnfitError)(text)
    shapes = ", ".join(str(output.array.shape) for output in reply.returned)
    advice = "a cost is one number. Is a sum missing?" if question.of == "cost" else f"that is no {question.of}."
    return UnfitError(f"{signature} returns shape {shapes}, but {advice}")


def _is_certain(binding: Binding, is_only: bool) -> bool:
    """Whether nothing was guessed, and the function reads no data of its own that jaxml has left in place."""
    reads_own_data = any(slot.place == "global" and slot.holds == "other" for slot in binding.kept)
    return (
        is_only or not any(choice.is_guess and choice.doubt != MAY_BE_LAMBDA for choice in binding.choices)
    ) and not reads_own_data


def _is_penalty(attempt: Attempt) -> bool:
    """Whether the slot that is guessed to be λ acts as one: what it adds does not depend on y, and is not zero."""
    values = {**attempt.cases[0].values, "steps": 1}
    labels = values["y"]
    added = [
        attempt.ask({**values, "y": y, "lambda": 3.0}) - attempt.ask({**values, "y": y, "lambda": 0.0})
        for y in (labels, np.where(np.arange(len(labels)) % 2, labels, labels.max()))
    ]
    size = abs(added[0]).max()
    return bool(size > 0 and abs(added[0] - added[1]).max() <= 1e-4 * size)


def _is_for_any_size(attempt: Attempt) -> bool:
    """Whether the end of the answer depends on the last feature, or the function is still the empty template."""
    first = attempt.cases[0]
    if "X" not in first.values or not attempt.answer(first).any():
        return "X" in first.values
    X = first.values["X"].copy()
    X[:, -1] = X[::-1, -1]
    with _unless_it_raises():
        return bool(abs(attempt.ask({**first.values, "X": X})[-1] - attempt.answer(first)[-1]) > 0)
    return False


def _angle(attempt: Attempt) -> float:
    """How far the answers at the first λ are from any multiple of the right ones, from 0 to 1; 2 if unknown."""
    cases = [case for case in attempt.cases if case.l2 == attempt.cases[0].l2][:2]
    with _unless_it_raises():
        pairs = [attempt.question.compared(attempt, case) for case in cases]
        answer = np.concatenate([answer for answer, _ in pairs])
        right = np.concatenate([next(iter(rights)) for _, rights in pairs])
        return float(np.nan_to_num(1 - abs(answer @ right) / np.linalg.norm(answer) / np.linalg.norm(right), nan=2))
    return 2.0


def _fingerprint(answer: np.ndarray) -> bytes:
    return answer.astype(np.float32).tobytes()
