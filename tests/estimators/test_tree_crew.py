"""Threads that share the large nodes of one tree change no bit of it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import fastml
from fastml._kernels._jit import kernel
from fastml._kernels.primitives.board import claim_from_queues
from fastml.ensemble import GradientBoostingRegressor
from fastml.tree import _crew
from tests.trees import assert_same_tree, both, make_tree, mixed_data


@pytest.fixture
def runs(monkeypatch):
    """Let small tables have a team, and list its runs."""
    calls, run = [], _crew.Team.run
    monkeypatch.setattr(_crew, "LEAST_ENTRIES", 0)
    monkeypatch.setattr(_crew, "PART_SIZE", 500)
    monkeypatch.setattr(_crew.Team, "run", lambda *given: calls.append(1) or run(*given))
    return calls


def assert_threads_change_nothing(criterion, X, y, weights=None, **parameters):
    grown = []
    for n_threads in 1, 2, 3:
        with fastml.config_context(n_threads=n_threads):
            grown.append(make_tree(criterion, **parameters).fit(X, y, weights)._nodes)
    for name, expected in grown[0].items():
        assert_array_equal([other[name] for other in grown[1:]], [expected] * 2, name)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
@pytest.mark.parametrize(
    "case", ["plain", "sparse", "missing", "heavy", "outputs", "limits", "monotonic"]
)
def test_threads_change_nothing(criterion, case, runs):
    rng = np.random.default_rng(0)
    X, y = mixed_data(rng, 4000, 12, 2 + (case != "monotonic"), 1 + (case == "outputs"))
    X = np.hstack([X, X[:, :4], -X[:, :4]])  # copies tie
    if criterion in ("squared_error", "poisson"):
        y = y + rng.random(y.shape)
    if case == "missing":
        X[::7, ::6] = np.nan
    parameters = {
        "limits": {"max_leaf_nodes": 40, "max_features": 16, "min_weight_fraction_leaf": 0.01},
        "monotonic": {"monotonic_cst": np.arange(20) % 3 - 1},
    }.get(case, {})
    X = sparse.csc_array(X) if case == "sparse" else X
    weights = rng.integers(0, 1000, 4000) if case == "heavy" else None
    assert_threads_change_nothing(criterion, X, y, weights, **parameters)
    assert runs


@pytest.mark.parametrize("seed", range(8))
def test_the_first_perfect_split_wins_however_the_others_round(seed, runs):
    rng = np.random.default_rng(seed)
    is_high = rng.random(1000) < 0.5
    X, y = rng.random((1000, 16)) + 2 * is_high[:, None], np.where(is_high, 0.7, 0.1)
    assert_threads_change_nothing("squared_error", X, y, random_state=seed)
    assert runs


def test_a_teams_tree_is_scikit_learns(runs):
    X, y = mixed_data(np.random.default_rng(1), 6000, 18)
    with fastml.config_context(n_threads=2):
        assert_same_tree(*both("gini", X, y))
    assert len(runs) > 1  # the arrays grew in between


def test_one_team_serves_all_stages_of_boosting(runs):
    rng = np.random.default_rng(0)
    X, answers = rng.random((4000, 12)), []
    for n_threads in 1, 2:
        with fastml.config_context(n_threads=n_threads):
            model = GradientBoostingRegressor(n_estimators=8, subsample=0.8, random_state=0)
            answers.append(model.fit(X, X[:, 0] * X[:, 1]).predict(X))
    assert_array_equal(*answers)
    assert len(runs) == 8


def test_fractional_weights_get_no_team(runs):
    rng = np.random.default_rng(0)
    assert_threads_change_nothing("gini", *mixed_data(rng, 1500, 12), rng.random(1500))
    assert not runs


def test_a_helpers_error_reaches_the_caller(runs, monkeypatch):
    failed, grow = _crew.threading.Event(), fastml.tree._growing.grow

    def fail(*_):
        failed.set()
        raise MemoryError("no room")

    monkeypatch.setattr(_crew, "assist", fail)
    monkeypatch.setattr("fastml.tree._growing.grow", lambda *given: failed.wait() and grow(*given))
    with fastml.config_context(n_threads=2), pytest.raises(MemoryError, match="no room"):
        make_tree("gini").fit(*mixed_data(np.random.default_rng(0), 1500, 12))


@kernel
def claims_a_part(board, n_threads):
    return claim_from_queues(board, np.int64(1), n_threads)[1] >= 0


@pytest.mark.parametrize("n_threads", [2, 3])
def test_a_helper_that_fails_within_a_part_stops_the_whole_team(n_threads, runs, monkeypatch):
    arrived, assist, grow = _crew.threading.Event(), _crew.assist, fastml.tree._growing.grow

    def take_a_part_and_fail(table, criterion, search, crew, thread):
        if thread > 1:
            return assist(table, criterion, search, crew, thread)
        arrived.set()
        while crew.board[_crew.IS_LED] and not claims_a_part(crew.board, n_threads):
            pass
        raise MemoryError("no room")

    monkeypatch.setattr(_crew, "assist", take_a_part_and_fail)
    monkeypatch.setattr("fastml.tree._growing.grow", lambda *given: arrived.wait() and grow(*given))
    with fastml.config_context(n_threads=n_threads), pytest.raises(MemoryError, match="no room"):
        make_tree("gini").fit(*mixed_data(np.random.default_rng(0), 40_000, 12))
