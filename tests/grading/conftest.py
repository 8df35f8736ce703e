import textwrap

import pytest

from jaxml.grading.binding import parse_stated
from jaxml.grading.learner_process import Limits
from jaxml.grading.scenario import BUILT_IN
from jaxml.grading.sizes import sizes_for
from jaxml.grading.submission import Submission, check_submission


@pytest.fixture
def check_file(tmp_path):
    """Write a learner's file and check it, as `jaxml check` does, on a kind of model or on a scenario."""

    def check(name, source, data="linear", gradient="grad", cost=None, args=None, seconds=30, gigabytes=2):
        (path := tmp_path / name).write_text(textwrap.dedent(source), encoding="utf-8")
        data = sizes_for(BUILT_IN[data]) if isinstance(data, str) else data
        return check_submission(Submission(path, gradient, cost), data, parse_stated(args), Limits(seconds, gigabytes))

    return check
