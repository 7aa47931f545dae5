"""Reading `Retry-After`."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz


def retry_after_of(headers: Mapping[str, str]) -> float | None:
    """Return how many seconds an HTTP reply asks its client to wait, if it does.

    Args:
        headers: The reply's headers.
    """
    values = {name.lower(): value for name, value in headers.items()}
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            seconds = float(values[name]) / per_second
            if math.isfinite(seconds) and seconds >= 0:
                return seconds
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(values.get("retry-after", "")):
            return max(0.0, mktime_tz(date) - time.time())
    return None
