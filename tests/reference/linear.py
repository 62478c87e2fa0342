"""The objectives of the linear classifiers, and their optimality conditions, in plain NumPy."""

import numpy as np
from scipy import special


def signs(labels, n_outputs):
    """Return +1 where a row belongs to an output's class, and -1 elsewhere."""
    return np.where(labels[:, None] == (np.arange(n_outputs) if n_outputs > 1 else 1), 1.0, -1.0)


def loss_and_slopes(kind, scores, labels, shares=0.0, sharpness=1.0):
    """Return each row's loss in each output (n, K), and its derivatives in the scores."""
    sign = signs(labels, scores.shape[1])
    margins = sign * scores
    if kind == "softmax":
        own = sign > 0
        return -special.log_softmax(scores, axis=1) * own, special.softmax(scores, axis=1) - own
    if kind == "logistic":
        return np.logaddexp(0, -margins), -sign * special.expit(-margins)
    shortfalls = np.maximum(1 - margins, 0)
    if kind == "squared_hinge":
        return shortfalls**2, -2 * sign * shortfalls
    if kind == "hinge":
        return shortfalls, -sign * (margins < 1)
    pulls = np.clip(shares + sharpness * (1 - margins), 0, 1)  # the rounded hinge
    return pulls * (1 - margins) - (pulls - shares) ** 2 / (2 * sharpness), -sign * pulls


def judge(model, X, labels, kind, l2=0.0, l1=0.0, weights=1.0, bias=np.inf):
    """Return a model's objective, and the largest slope along which it could still fall.

    `weights` is one number, (n, 1) or (n, K). The intercept is the weight of a feature `bias`.
    """
    coef = model.coef_.astype(float)
    intercept = np.broadcast_to(model.intercept_, len(coef)).astype(float)
    losses, slopes = loss_and_slopes(kind, X @ coef.T + intercept, labels)
    gradient, for_intercept = (X.T @ (weights * slopes)).T, (weights * slopes).sum(axis=0)
    if 0 < bias < np.inf:
        coef = np.column_stack([coef, intercept / bias])
        gradient = np.column_stack([gradient, for_intercept * bias])
    gradient = gradient + l2 * coef
    at_zero = np.maximum(abs(gradient) - l1, 0)
    steepest = np.where(coef == 0, at_zero, abs(gradient + l1 * np.sign(coef))).max()
    if bias == np.inf:
        steepest = max(steepest, abs(for_intercept).max())
    value = (weights * losses).sum() + l2 / 2 * (coef**2).sum() + l1 * abs(coef).sum()
    return value, steepest / len(labels)


def newton(X, labels, l2, tol):
    """Logistic regression on two classes. Return the weights, and then the intercept."""
    Z = np.column_stack([X, np.ones(len(X))])
    point, penalty = np.zeros(Z.shape[1]), np.append(np.full(X.shape[1], l2), 0)
    while True:
        chances = special.expit(Z @ point)
        gradient = Z.T @ (chances - labels) + penalty * point
        if abs(gradient).max() <= tol * len(X):
            return point
        curvatures = chances * (1 - chances)
        point -= np.linalg.solve(Z.T * curvatures @ Z + np.diag(penalty), gradient)


def inverse_hessian(guess, steps, changes):
    """Return the BFGS update of a guess at the inverse Hessian, by each step in turn."""
    for step, change in zip(steps, changes, strict=True):
        shear = np.eye(len(step)) - np.outer(step, change) / (step @ change)
        guess = shear @ guess @ shear.T + np.outer(step, step) / (step @ change)
    return guess


def lasso(hessian, slopes, start, l1, n_steps=3000):
    """Minimise a quadratic model around `start` plus an L1 penalty, by proximal gradient steps."""
    weights, rate = start, 1 / np.linalg.eigvalsh(hessian)[-1]
    for _ in range(n_steps):
        free = weights - rate * (slopes + hessian @ (weights - start))
        weights = np.sign(free) * np.maximum(abs(free) - rate * l1, 0)
    return weights


def examples(n_rows=120, n_features=6, n_classes=2, seed=0, density=1.0):
    """Return rows, and labels that a linear model explains in part."""
    rng = np.random.default_rng(seed)
    X = rng.normal(0.5, 1, (n_rows, n_features)) * (rng.random((n_rows, n_features)) < density)
    scores = X @ rng.normal(size=(n_features, n_classes))
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    return X, (scores + 0.5 * rng.gumbel(size=scores.shape)).argmax(axis=1)
