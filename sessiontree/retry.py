"""Whether and when to repeat a failed request. It reads the SDKs' errors without importing them."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime

from sessiontree.errors import SessionTreeError
from sessiontree.model.values import Value, seconds, whole_number

# The classes of the standard library, httpx, requests, aiohttp and the providers' SDKs.
_PASSING_CLASS = re.compile("Timeout|Connect|Network|RemoteProtocol|Overloaded|RateLimit")
# An error inside a stream arrives with status 200, so only its body tells.
_PASSING_TYPE = re.compile("overload|rate_limit|server_error|api_error|timeout", re.IGNORECASE)


class RetryPolicy(Value, frozen=True, kw_only=True):
    attempts: int = 5  # in all, the first included
    first_delay: float = 2.0
    max_delay: float = 30.0

    def __post_init__(self) -> None:
        whole_number(self.attempts, "attempts", minimum=1)
        seconds(self.first_delay, "first_delay")
        seconds(self.max_delay, "max_delay")

    def delay(self, error: BaseException, attempt: int) -> float | None:
        """Seconds to wait after attempt number `attempt` (from 1) has failed, or None to give up.

        The server's `Retry-After` comes first. Without one, the delay doubles each time.
        """
        attempt = whole_number(attempt, "attempt", minimum=1)
        if attempt >= self.attempts or not self.is_retryable(error):
            return None
        asked = _retry_after(error)
        doubled = self.first_delay * 2.0 ** min(attempt - 1, 64)
        return min(doubled, self.max_delay) if asked is None else asked

    @staticmethod
    def is_retryable(error: BaseException) -> bool:
        """True for a rate limit, a server's error, an overload, a timeout or a lost connection."""
        if isinstance(error, SessionTreeError) and error.__cause__:
            return isinstance(error, TimeoutError) or RetryPolicy.is_retryable(error.__cause__)
        if getattr(error, "code", None) == "insufficient_quota":
            return False  # OpenAI sends it as a 429, but waiting does not help.
        status = _status(error)
        if status >= 400:
            return status in (408, 429) or status >= 500
        return bool(_PASSING_TYPE.search(_reported_type(error))) or any(
            _PASSING_CLASS.search(kind.__name__) for kind in type(error).__mro__
        )


def _status(error: BaseException) -> int:
    for source in (error, getattr(error, "response", None)):
        for name in ("status_code", "status", "code"):
            if isinstance(status := getattr(source, name, None), int):
                return status
    return 0


def _reported_type(error: BaseException) -> str:
    body = getattr(error, "body", None)
    detail = body.get("error", body) if isinstance(body, dict) else None
    return f"{detail.get('type')} {detail.get('code')}" if isinstance(detail, dict) else ""


def _retry_after(error: BaseException) -> float | None:
    from email.utils import parsedate_to_datetime

    response = getattr(error, "response", None)
    headers = getattr(error if response is None else response, "headers", None) or {}
    value = str({name.lower(): value for name, value in headers.items()}.get("retry-after"))
    with suppress(ValueError):
        return max(float(value), 0.0) if math.isfinite(float(value)) else None
    with suppress(ValueError, OverflowError):
        moment = parsedate_to_datetime(value)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return max((moment - datetime.now(UTC)).total_seconds(), 0.0)
    return None
