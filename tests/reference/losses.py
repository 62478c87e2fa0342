"""The losses of gradient boosting in plain NumPy. Raw scores are (outputs, rows)."""

import numpy as np
from scipy.special import expit, logsumexp, softmax


def values(name, parameter, y, raw):
    if name == "multinomial":
        return logsumexp(raw, axis=0) - raw[y.astype(int), np.arange(len(y))]
    raw, error = raw[0], y - raw[0]
    return {
        "squared_error": lambda: error**2 / 2,
        "absolute_error": lambda: np.abs(error),
        "quantile": lambda: np.maximum(parameter * error, (parameter - 1) * error),
        "huber": lambda: np.where(
            np.abs(error) < parameter, error**2 / 2, parameter * (np.abs(error) - parameter / 2)
        ),
        "binomial": lambda: np.logaddexp(0, (1 - 2 * y) * raw),
        "exponential": lambda: np.exp((1 - 2 * y) * raw),
        "poisson": lambda: np.exp(raw) - y * raw,
        "gamma": lambda: raw + y * np.exp(-raw),
    }[name]()


def derivatives(name, parameter, y, raw):
    """Return the gradients and the hessians."""
    if name == "multinomial":
        shares = softmax(raw, axis=0)
        return shares - (y == np.arange(len(raw))[:, None]), shares * (1 - shares)
    sign, ones = 1 - 2 * y, np.ones_like(raw)
    return {
        "squared_error": lambda: (raw - y, ones),
        "absolute_error": lambda: (np.where(raw > y, 1.0, -1.0), ones),
        "quantile": lambda: ((raw > y) - parameter, ones),
        "huber": lambda: (np.clip(raw - y, -parameter, parameter), ones),
        "binomial": lambda: (sign * expit(sign * raw), expit(raw) * expit(-raw)),
        "exponential": lambda: (sign * np.exp(sign * raw), np.exp(sign * raw)),
        "poisson": lambda: (np.exp(raw) - y, np.exp(raw)),
        "gamma": lambda: (1 - y * np.exp(-raw), y * np.exp(-raw)),
    }[name]()


def best_constant(name, parameter, residuals, weights):
    level = parameter if name == "quantile" else 0.5
    if weights is None:
        centre = np.quantile(residuals, level)
    else:
        centre = np.quantile(residuals, level, weights=weights, method="inverted_cdf")
    if name == "huber":
        centre += np.average(np.clip(residuals - centre, -parameter, parameter), weights=weights)
    return centre
