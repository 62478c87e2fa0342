import os

# A fallback that a test did not ask for is a failure.
os.environ["FASTML_STRICT"] = "1"
