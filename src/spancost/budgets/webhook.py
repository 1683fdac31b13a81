"""Posts an alert. The URL is a secret, so it goes through `urllib`, which logs nothing, and into no span."""

import html
import json
import time
import urllib.request
from typing import Any, Final
from urllib.error import HTTPError

from opentelemetry import context

from spancost.budgets.alerts import Alert

_SECONDS_TO_ANSWER: Final = 5
_PAUSES: Final = (0, 0.5, 2)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following one would turn the POST into a GET, and lose the alert unnoticed."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def post(url: str, alert: Alert) -> str | None:
    """Why it failed, if it did."""
    fields = alert._asdict() | {"resets_at": alert.resets_at and alert.resets_at.isoformat()}
    # Slack obeys what is in angle brackets, and a label may come from anyone.
    text = html.escape(str(fields.pop("message")), quote=False)
    body = json.dumps({"text": text, **fields}, default="{:f}".format).encode()
    request = urllib.request.Request(
        url, body, {"Content-Type": "application/json", "User-Agent": "spancost"}
    )
    token = context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
    try:
        for pause in _PAUSES:
            time.sleep(pause)
            try:
                urllib.request.build_opener(_NoRedirects).open(request, timeout=_SECONDS_TO_ANSWER).close()
                return None
            except HTTPError as error:
                error.close()
                failure = f"it answered {error.code}"
                if error.code < 500 and error.code not in (408, 429):
                    break
            except Exception as error:  # only its class, since its words may hold the URL
                failure = type(getattr(error, "reason", error)).__name__
        return failure
    finally:
        context.detach(token)
