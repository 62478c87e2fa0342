"""Exact gradient boosting (Friedman, Greedy Function Approximation, 2001).

The `estimators` read their targets, `fitting` steers the stages and writes the `log`, `descent`
grows each stage, and `model` predicts.
"""
