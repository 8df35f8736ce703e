import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxml.data import Features, prepare, read_table
from jaxml.errors import InputError

TIMES = pd.Series(pd.date_range("2019-12-20 06:30", periods=300, freq="7h"))


def fitted(cells, name="when"):
    data = prepare(read_table({name: cells, "y": np.arange(len(cells)) / 2}), features=[name])
    assert data.roles[name] == "date"
    return Features.from_dict(json.loads(json.dumps(Features.fit(data, standardize=False).to_dict())))


@pytest.mark.parametrize(
    "form",
    [
        None,
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H:%M:%S.%f",
        "%b %d, %Y %I:%M%p",
        "%a, %d %b %Y %H:%M:%S +0200",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%Y年%m月%d日 %H:%M",
    ],
)
def test_a_date_gives_the_days_hour_weekday_and_month_that_pandas_gives(form):
    cells = TIMES if form is None else TIMES.dt.strftime(form)
    features = fitted(cells)
    parts = (pd.get_dummies(part, drop_first=True) for part in (TIMES.dt.hour, TIMES.dt.day_of_week, TIMES.dt.month))
    X = features.transform({"when": cells})
    assert_allclose(X, np.column_stack([(TIMES - TIMES[0]) / pd.Timedelta(days=1), *parts]).astype(float))
    assert features.names[:2] + features.names[-4:-2] == (
        "when:days",
        "when:hour=1",
        "when:weekday=Sun",
        "when:month=Feb",
    )
    assert_array_equal(features.transform({"when": cells[50:51]}), X[50:51])  # 3 January: alone, it shows no order


def test_only_the_parts_that_vary_are_features():
    def parts(cells, name="when"):
        return {feature.partition(":")[2].partition("=")[0] for feature in fitted(cells, name).names}

    assert parts(pd.date_range("2020-01-01", periods=28)) == {"days", "weekday"}
    assert parts([int(f"{day:%Y%m%d}") for day in pd.date_range("2020-01-01", periods=90)], "sale_date") == {
        "days",
        "weekday",
        "month",
    }
    assert parts([f"{month}/1/{year}" for year in (2020, 2021) for month in range(1, 13)]) == {"days", "month"}
    assert parts([f"{year}-{month:02}" for year in (2020, 2021) for month in range(1, 13)]) == {"days", "month"}


def test_a_trend_goes_on_past_the_training_rows(least_squares):
    days = pd.date_range("2020-01-01", periods=60)
    _, predict = least_squares(
        {"when": days, "y": 0.5 * np.arange(60) + 3 * (days.day_of_week == 5)}, features=["when"]
    )
    assert predict({"when": ["2020-03-06", "7 March 2020"]}) == pytest.approx([32.5, 36])


def test_offsets_count_in_the_elapsed_time():
    cells = ["2020-01-01T12:00+00:00", "2020-01-01T12:00-06:00", None]
    assert fitted(cells).transform({"when": cells}).ravel().tolist() == [0, 0.25, 0.125]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "whether 1/2/2024 starts with the day or the month"),
        (["13/02/2024", "02/13/2024"], "'13/02/2024', with the day first, and '02/13/2024'"),
        (["2024-01-05"] * 9 + ["2024-02-30"], "row 10, column 'when' holds '2024-02-30', which is not a date"),
        (["2024-01-05"] * 9 + ["May"], "holds 'May', which is not a date"),
    ],
)
def test_a_doubtful_date_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        fitted(cells)
