"""AdaBoost: each round fits a member with more weight on the rows that earlier ones got wrong.

The `classifier` and the `regressor` play `rounds`. In each, one of the `learners` is fitted to the
rows' `shares` of the weight. A member's weight in the final answer is its *say*.
"""
