from pathlib import Path

import numpy as np
import pytest

from jaxml.data import Features, Table, delimited, prepare, read_table


@pytest.fixture
def write(tmp_path):
    """Save text or bytes as a file."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture(params=["small", "large"])
def either_reader(request, monkeypatch):
    """Run a test through the reader of small files and through that of large ones."""
    if request.param == "large":
        monkeypatch.setattr(delimited, "SMALL_BYTES", 0)


@pytest.fixture
def sample():
    """The path of one of the small files of invented values."""
    return lambda name: Path(__file__).with_name("files") / name


@pytest.fixture
def least_squares():
    """Fit a line to a source with NumPy. Gives the coefficients by name, and a function that predicts."""

    def fit(source, log=(), **options):
        data = prepare(source if isinstance(source, Table) else read_table(source), **options)
        features = Features.fit(data, log=log)
        theta = np.linalg.lstsq(np.c_[np.ones(len(data)), features.transform(data.table)], data.y)[0]
        named = dict(zip(("intercept", *features.names), features.original_units(theta), strict=True))
        return named, lambda rows: theta[0] + features.transform(rows) @ theta[1:]

    return fit
