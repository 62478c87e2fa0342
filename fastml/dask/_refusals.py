"""The error for a setting that would need all rows in one place."""


def unsupported(what: str, why: str) -> ValueError:
    return ValueError(f"fastml.dask.fit does not support {what}. {why}")
