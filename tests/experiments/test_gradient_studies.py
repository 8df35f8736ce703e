import numpy as np

from experiments import gradient_check_time, grading_time
from experiments.gradient_bugs import cases, loops, study
from jaxml import models


def test_the_planted_bug_study_at_a_small_size(monkeypatch):
    monkeypatch.setattr(study, "find_spec", lambda name: None)  # torch takes seconds to import
    chosen = list(cases.cases(every=35))
    reports, right = study.run(chosen)
    assert len({case.model for case in chosen}) >= 5
    assert right["jaxml"].all()
    assert not right["jax check_grads"].all()
    assert {bug for bug, _ in study.misnamed(chosen, reports)} <= {"first row skipped", "no activation derivative"}
    assert "| jaxml | 0 / 0 |" in study.tabulate(chosen, reports, right)


def test_every_loop_mistake_is_caught_and_named():
    chosen = list(loops.loop_cases(every=7))
    counts = loops.judge_loops(chosen)
    assert {case.way for case in chosen} == {*loops.BUGS, *loops.RIGHT_WAYS}
    assert (counts["missed"], counts["false_alarms"], counts["named"]) == (0, 0, counts["bugs"])


def test_the_grading_benchmark_at_a_small_size():
    assert grading_time.measure(5)[2] == 5


def test_the_courses_check_tells_right_from_wrong():
    model, rng = models.network([2]), np.random.default_rng(0)
    problem = model.initial_params(3, classes=3), (rng.random((9, 3)), np.arange(9) % 3, 1.0), 17
    assert gradient_check_time.course_check(model.cost, model.gradient_by_hand, *problem) < 1e-9
    assert gradient_check_time.course_check(model.cost, lambda *args: model.gradient(*args[:3]), *problem) > 1e-3
