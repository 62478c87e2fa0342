"""Building blocks that know nothing of machine learning."""
