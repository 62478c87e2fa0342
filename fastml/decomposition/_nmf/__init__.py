"""NMF: X is near W H. From a `start`, `descent` or `multiplicative` `updates` lower the `loss`.

H is held as its transpose, so that one function improves either factor: X' is near H' W'.
"""
