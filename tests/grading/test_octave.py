import shutil

import pytest

from jaxml import InputError

needs_octave = pytest.mark.skipif(not shutil.which("octave-cli"), reason="needs GNU Octave")

PAIR = """
    %{
    function wrong = notThis(a)
    %}
    function [J grad] = costFunctionReg(theta, ...  % the weights
                                        X, y, lambda)
    h = sigmoid(X * theta)
    figure; plot(h); pause;
    theta(1) = 0;
    J = -mean(y .* log(h) + (1 - y) .* log(1 - h)) + lambda * sumsq(theta) / (2 * rows(X));
    grad = (X' * (h - y) + lambda * theta) / rows(X);
    end
"""
DESCENT = """
    function [theta, never_set] = descend(X, y, theta = zeros(2, 1), alpha = 0.01, num_iters = 10)
    for iter = 1:num_iters
        step0 = alpha * mean(X * theta - y);
        step1 = alpha * mean((X * theta - y) .* X(:, 2));
        theta(1) -= step0;
        theta(2) -= step1;
    end
"""


@needs_octave
@pytest.mark.parametrize(("wrong", "kind"), [("theta(1) = 0;", None), ("", "penalised intercept")])
def test_a_function_with_the_files_beside_it(check_file, tmp_path, wrong, kind):
    (tmp_path / "sigmoid.m").write_text("function g = sigmoid(z)\n  g = 1 ./ (1 + exp(-z));\nend\n")
    result = check_file("costFunctionReg.m", PAIR.replace("theta(1) = 0;", wrong), "logistic", "costFunctionReg")
    assert (result.error, result.kind, len(result.checks)) == (None, kind, 12)


@needs_octave
def test_a_loop_for_one_feature(check_file):
    assert check_file("descend.m", DESCENT, gradient="descend").verdict == "pass"
    in_turn = DESCENT.replace("-= step1", "-= alpha * mean((X * theta - y) .* X(:, 2))")
    assert check_file("descend.m", in_turn, gradient="descend").kind == "update not simultaneous"


@needs_octave
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("function g = grad(theta, X, y)\n  g = absent(X);\nend", "grad.m, line 2: 'absent' undefined"),
        ("function g = grad(theta, X, y)\n  g = (X;\nend", "parse error"),
        ("function g = grad(theta, X, y)\n  while true, end\nend", "Timed out after 2 s"),
        ("function g = grad(theta, X, y)\n  exit(3);\nend", "status 3"),
        ("function g = other(theta, X, y)\n  g = {};\nend", "holds no numbers"),
        ("data = load('ex1data1.txt');", "is a script"),
    ],
)
def test_code_that_cannot_be_called(check_file, source, message):
    assert message in check_file("grad.m", source, seconds=2 if "while" in source else 30).error


def test_without_octave_it_says_how_to_get_it(check_file, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="apt install octave"):
        check_file("descend.m", DESCENT, gradient="descend")
