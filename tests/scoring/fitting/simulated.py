"""Synthetic nodules whose true model is known."""

import numpy as np
import pytest
from scipy.special import expit
from threadpoolctl import threadpool_limits

from scoring.fitting.rows import Rows

NAMES = tuple(f"original_glcm_F{number}" for number in range(6))


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def centres(count, each, sd, seed=0):
    """The log-odds are −1 + 1.2 × the first feature + 0.5 × contrast + the centre's own.

    The last feature nearly repeats the one before it. Each patient has two rows.
    """
    random = np.random.default_rng(seed)
    own = random.normal(0, sd, count)
    centre = np.repeat(np.arange(count), each)
    features = random.normal(size=(len(centre), len(NAMES)))
    features[:, -1] = features[:, -2] + random.normal(0, 0.05, len(centre))
    contrast = (random.random(len(centre)) < 0.4).astype(float)
    risk = expit(-1 + 1.2 * features[:, 0] + 0.5 * contrast + own[centre])
    rows = Rows(
        random.random(len(centre)) < risk,
        np.array([f"p{number // 2}" for number in range(len(centre))]),
        np.array([f"c{number:02}" for number in centre]),
        {"contrast": contrast},
        features,
        NAMES,
    )
    return rows, own
