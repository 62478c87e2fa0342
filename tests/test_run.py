"""`fastml run` starts a program as Python does."""

import multiprocessing
import os
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import pytest

from tests.processes import ROOT

pytestmark = pytest.mark.process
SHOW_START = """
    import os, sys
    import sibling
    from sklearn.cluster import KMeans
    print(__name__, os.path.basename(sys.argv[0]), *sys.argv[1:], KMeans.__module__)
    sys.exit(3)
"""


def fastml_run(folder, code, *arguments):
    (folder / "app").mkdir()
    (folder / "app" / "program.py").write_text(textwrap.dedent(code))
    (folder / ("" if "-m" in arguments[:2] else "app") / "sibling.py").touch()
    command = [sys.executable, "-m", "fastml", "run", *arguments]
    environment = os.environ | {"FASTML_STRICT": "0", "PYTHONPATH": str(ROOT)}
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600
    )


@pytest.mark.parametrize("target", [["app/program.py"], ["-m", "app.program"]])
def test_the_program_gets_its_arguments_folder_and_exit_status(tmp_path, target):
    arguments = ["--report", "-m", "--", "-h", "two"]
    done = fastml_run(tmp_path, SHOW_START, *target, *arguments)
    assert done.stdout.split() == ["__main__", "program.py", *arguments, "fastml.cluster"]
    assert (done.returncode, done.stderr) == (3, "")


def test_the_report_counts_workers_and_gives_causes_after_a_failure(tmp_path):
    code = """
    from sklearn.datasets import load_iris
    from sklearn.metrics import silhouette_score
    from sklearn.model_selection import cross_val_score
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import KNeighborsClassifier

    X, y = load_iris(return_X_y=True)
    cross_val_score(GaussianNB(), X, y, cv=3, n_jobs=2)
    KNeighborsClassifier(metric=lambda a, b: abs(a - b).sum()).fit(X, y).predict(X)
    silhouette_score(X, y)
    raise LookupError("its own")
    """
    done = fastml_run(tmp_path, code, "--report", "app/program.py")
    assert (done.returncode, done.stdout) == (1, "")
    error, kernels, fallbacks = done.stderr.split("\nfastml: calls that")
    assert f'last):\n  File "{tmp_path / "app" / "program.py"}"' in error
    assert "LookupError: its own" in error
    assert "GaussianNB: fit 3, predict 3" in kernels
    assert "metrics: silhouette_score 1" in kernels
    assert "KNeighbors" not in kernels
    assert "KNeighborsClassifier: fit 1, predict 1 (no kernel for " in fallbacks
    assert "a callable metric" in fallbacks


def test_threads_and_exit_handlers_outlive_the_last_line_and_are_reported(tmp_path):
    code = """
    import atexit, os, pickle, sys, threading
    import numpy as np
    from sklearn.ensemble import RandomForestClassifier

    class Mine(RandomForestClassifier):
        pass

    def serve():
        threading.main_thread().join()
        for _ in range(3):
            model.predict_proba(np.ones((1, 1)))

    @atexit.register
    def save():
        print(type(pickle.loads(pickle.dumps(model))).__name__, os.path.exists(__file__))
        sys.stdout.close()
        with open(os.devnull, "w") as sys.stderr:
            pass

    model = Mine(2).fit([[0], [1]], [0, 1])
    os.chdir("app")
    threading.Thread(target=serve).start()
    """
    done = fastml_run(tmp_path, code, "--report", "app/program.py")
    assert (done.returncode, done.stdout) == (0, "Mine True\n"), done.stderr
    assert "Mine: fit 1, predict_proba 3" in done.stderr


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_the_programs_own_processes_are_patched_and_reported(tmp_path, method):
    code = """
    import multiprocessing, sys
    from sklearn.naive_bayes import GaussianNB

    def home():
        return type(GaussianNB().fit([[0], [1], [3]], [0, 1, 1])).__module__

    if __name__ == "__main__":
        with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
            print(pool.apply(home))
    """
    done = fastml_run(tmp_path, code, "--report", "app/program.py", method)
    assert (done.returncode, done.stdout) == (0, "fastml.naive_bayes\n"), done.stderr
    assert done.stderr.count("GaussianNB: fit 1") == 1


def test_a_folder_runs_its_main_module(tmp_path):
    (tmp_path / "__main__.py").write_text("import app.program")
    done = fastml_run(tmp_path, "import sys; print(sys.argv, sys.path[0])", ".", "one")
    assert done.stdout == f"['.', 'one'] {tmp_path}\n", done.stderr


def test_a_missing_module_is_named(tmp_path):
    done = fastml_run(tmp_path, "", "-m", "nowhere")
    assert done.returncode == 1
    assert done.stderr.endswith(": No module named nowhere\n")


def test_a_missing_script_is_named(tmp_path):
    done = fastml_run(tmp_path, "", "nowhere.py")
    assert done.returncode == 2
    assert "no file 'nowhere.py'" in done.stderr


def test_a_grid_search_on_a_messy_table_prints_what_scikit_learn_does(tmp_path):
    rng, n = np.random.default_rng(0), 450
    numbers = ["age", "fnlwgt", "education_num", "capital_gain", "hours_per_week"]
    people = pd.DataFrame(rng.integers(1, [90, 400_000, 16, 9999, 60], (n, 5)), columns=numbers)
    people["workclass"] = rng.choice(["Private", "State-gov", "?"], n)
    people["income"] = np.where(people["age"] + rng.normal(0, 20, n) > 50, ">50K", "<=50K")
    people.to_csv(table := tmp_path / "people.csv", index=False)
    program = ROOT / "tests" / "programs" / "census.py"

    theirs = subprocess.check_output([sys.executable, program, table], text=True)
    ours = fastml_run(tmp_path, program.read_text(), "--report", "app/program.py", table)
    assert (ours.returncode, ours.stdout) == (0, theirs), ours.stderr
    assert "RandomForestClassifier: fit 13" in ours.stderr  # so the workers' fits count too
    assert "PCA: " in ours.stderr
    assert "fell back to scikit-learn: none" in ours.stderr
