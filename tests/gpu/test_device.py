"""Selecting the device. These need neither the extra nor a card."""

import importlib.util
import threading

import pytest

import fastml
from fastml._support import config
from fastml._support.threads import run_tasks
from tests.processes import run


@pytest.fixture
def any_card(monkeypatch):
    monkeypatch.setattr(config, "require_card", lambda: None)
    monkeypatch.setattr(config, "_process", dict(config._process))
    monkeypatch.setattr(config, "_default_device", config._default_device.__wrapped__)
    monkeypatch.delenv("FASTML_DEVICE", raising=False)


def device():
    return fastml.get_config()["device"]


def test_a_block_comes_before_the_process_and_that_before_the_environment(any_card, monkeypatch):
    assert device() == "cpu"
    monkeypatch.setenv("FASTML_DEVICE", "cuda")
    assert device() == "cuda"
    fastml.set_config(device="cpu")
    assert device() == "cpu"
    with fastml.config_context(device="cuda"):
        assert device() == "cuda"
    assert device() == "cpu"
    fastml.set_config(device=None)
    assert device() == "cuda"


def test_a_setting_that_is_left_out_stays(any_card):
    fastml.set_config(n_threads=5)
    fastml.set_config(device="cuda")
    assert fastml.get_config() == {"n_threads": 5, "device": "cuda"}
    with fastml.config_context(device="cpu"), fastml.config_context(n_threads=2):
        assert fastml.get_config() == {"n_threads": 2, "device": "cpu"}


def test_the_pool_has_the_device_of_its_caller(any_card):
    together = threading.Barrier(2)

    def ask(_):
        together.wait(60)
        return device()

    with fastml.config_context(device="cuda", n_threads=2):
        assert run_tasks(ask, range(2)) == ["cuda", "cuda"]


def test_an_unknown_device_is_refused(any_card, monkeypatch):
    with pytest.raises(ValueError, match='device must be "cpu" or "cuda", not \'gpu\''):
        fastml.set_config(n_threads=77, device="gpu")
    assert fastml.get_config()["n_threads"] != 77
    monkeypatch.setenv("FASTML_DEVICE", "gpu")
    with pytest.raises(ValueError, match="FASTML_DEVICE must be"):
        fastml.naive_bayes.GaussianNB().fit([[0], [1]], [0, 1])


@pytest.mark.process
def test_the_card_is_not_touched_until_it_is_asked_for_and_then_says_what_is_missing():
    code = """
        import sys, fastml
        from fastml import cluster, ensemble, manifold, mixture, neighbors
        with fastml.config_context(device="cpu"):
            model = neighbors.NearestNeighbors(n_neighbors=1).fit([[0.0], [1.0]])
        print([name for name in sys.modules if name.startswith(("numba.cuda", "fastml._cuda."))])
        for ask in lambda: fastml.set_config(device="cuda"), model.kneighbors:
            try:
                ask()
            except (ImportError, RuntimeError) as error:
                print(str(error).splitlines()[0])
    """
    hidden = {"CUDA_VISIBLE_DEVICES": "-1", "NUMBA_ENABLE_CUDASIM": None, "FASTML_DEVICE": "cuda"}
    imported, *errors = run(code, **hidden).splitlines()
    assert imported == "[]"
    has_extra = importlib.util.find_spec("numba_cuda")
    expected = "no usable NVIDIA card" if has_extra else 'pip install "fastml-numba[cuda]"'
    assert [expected in error for error in errors] == [True, True]
