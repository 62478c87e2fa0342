"""AdaBoost. The `estimators` play `rounds`, in each of which one of the `learners` is fitted."""
