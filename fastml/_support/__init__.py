"""What all estimators share: validation, fallback, threads and progress."""
