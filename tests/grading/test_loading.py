"""Only what a function needs is run, from scripts and notebooks of any age."""

import json

import pytest

RIGHT = "def grad(theta, X, y): return X.T @ (X @ theta - y) * SHARE / len(y)\n"
TRAP = "open('ran', 'w')"


def notebook(*cells):
    code = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    return json.dumps({"nbformat": 4, "cells": [{"cell_type": "markdown", "source": "# Week 2"}, *code]})


def test_a_notebook_never_trains_plots_or_submits(check_file, tmp_path):
    (tmp_path / "utils.py").write_text(f"import absent\n{TRAP}\nclass Grader: pass\ndef half(): return 0.5\n")
    source = notebook(
        "%matplotlib inline\n!pip install absent\nimport utils, absent\nfrom missing import *\ngrader = utils.Grader()",
        "SHARE = 2 * utils.half()",
        "this cell ( is not Python",
        "def unfinished(x):\n    return x +\n\n" + RIGHT,
        f"for i in range(10**9):\n    SHARE = grad(1, 2, 3)\n    {TRAP}",
        f"grad = grad(0, 0, 0)\ngrader[1] = grad\ngrader.grade({TRAP})\nSHARE = 7",
    )
    assert check_file("ex1.ipynb", source).verdict == "pass"
    assert not (tmp_path / "ran").exists()
    assert "ex1.ipynb, cell 4, line 2: SyntaxError" in check_file("ex1.ipynb", source, gradient="unfinished").error


def test_a_notebook_of_2014(check_file):
    cells = [{"cell_type": "code", "input": ["SHARE = 1\n", RIGHT]}]
    assert check_file("old.ipynb", json.dumps({"nbformat": 3, "worksheets": [{"cells": cells}]})).verdict == "pass"


@pytest.mark.parametrize("text", ["", "[1]", '{"nbformat": 4}'])
def test_a_file_that_is_no_notebook(check_file, text):
    assert "is not a Jupyter notebook" in check_file("ex.ipynb", text).error


def test_each_constant_has_the_value_of_its_own_place_in_the_file(check_file):
    source = "a = 2\nSHARES = [a]\na = 5\nSHARES.append(-1)\nif __name__ == '__main__':\n    SHARE = sum(SHARES)\n"
    assert check_file("ex.py", RIGHT + source).verdict == "pass"


def test_python_2_and_numpy_1(check_file):
    source = (
        "from numpy import *\n"
        "import numpy as np\n"
        "print 'loading'\n"
        "def descend(X, y, theta, alpha, iters):\n"
        "        X, y, theta, costs = mat(X), np.mat(y), mat(theta, dtype=np.float), zeros(iters)\n"
        "\tlayers = np.array([ones((2, 3)), ones((2, 4))])\n"
        "        for i in xrange(iters):\n"
        "            error = X * theta - y\n"
        "            costs[i] = error.T * error / float(y.T * y)\n"
        "            if i % (iters // 100) == 0: print 'step %d: %f' % (i,\n"
        "                costs[i])\n"
        "            theta = theta - alpha * X.T * error / len(y)\n"
        "        return theta, costs\n"
    )
    assert check_file("ex.py", source, gradient="descend").verdict == "pass"


def test_a_method_of_a_class_in_a_package(check_file, tmp_path):
    (tmp_path / "course").mkdir()
    (tmp_path / "course" / "__init__.py").touch()
    (tmp_path / "course" / "base.py").write_text(
        "class Base:\n  def error(self): return self.X @ self.theta - self.y\n"
    )
    source = """
        from course.base import Base
        class Line(Base):
            def __init__(self, X, y): self.X, self.y, self.theta = X, y, None
            def __slope(self): return self.X.T @ self.error() / len(self.y)
    """
    result = check_file("course/line.py", source, gradient="Line.__slope")
    assert result.verdict == "pass"
    assert result.conventions[0].startswith("Line(X, y).__slope() with attribute theta:")
    assert "Did you mean 'Line.__slope'" in check_file("course/line.py", source, gradient="Line.slope").error
