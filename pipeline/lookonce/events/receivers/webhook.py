"""Posts each event to a URL."""

import json
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import unquote

from typing_extensions import override

from lookonce.events.event import Event
from lookonce.events.receivers.base import PerhapsRejected, Receiver, Rejected, Undelivered, address_with
from lookonce.events.summary import EventSummary
from lookonce.settings.addresses import Address
from lookonce.settings.secrets import secret_setting
from lookonce_engines.core.settings.setting_types import AnyCase, Schema, setting

if TYPE_CHECKING:
    import urllib3

_TIMEOUT_SECONDS = 5
_ERROR_FOR_STATUS = {400: Rejected, 409: Rejected, 413: Rejected, 422: Rejected, 500: PerhapsRejected}


class WebhookSettings(Schema):
    """Says where events are posted, and which."""

    webhook: Annotated[Address, address_with("http")] | None = secret_setting("URL", "Post each event there as JSON.")
    webhook_sends: Annotated[Literal["events", "alerts", "both"], AnyCase] = setting(
        "events", "events|alerts|both", "What the webhook gets."
    )


class Webhook(Receiver):
    """Sends each event as a POST. It follows no redirect and uses no proxy, so nothing goes anywhere else."""

    setting = "webhook"

    def __init__(self, settings: WebhookSettings, summary: EventSummary) -> None:
        super().__init__(settings, summary)
        self._sends = settings.webhook_sends

    @override
    def takes(self, event: Event) -> bool:
        return self._sends in ("both", "alerts" if event["type"] == "alert" else "events")

    @override
    def send(self, event: str) -> None:
        import urllib3  # only a run with a webhook spends the time

        headers = {
            "Content-Type": "application/json",
            "User-Agent": "lookonce",
            "Idempotency-Key": json.loads(event)["id"],
            "Connection": "close",
        }
        try:
            if login := urllib3.util.parse_url(self.address.target).auth:
                headers |= urllib3.make_headers(basic_auth=unquote(login, "latin-1"))
            response = self._pool.request(
                "POST", self.address.target, event, headers=headers, redirect=False, preload_content=False
            )
        except urllib3.exceptions.HTTPError as error:
            raise Undelivered(_reason_for(error)) from None
        response.close()  # its body, which may never end, is of no use
        if not 200 <= response.status < 300:
            raise _ERROR_FOR_STATUS.get(response.status, Undelivered)(f"it answers with status {response.status}")

    @cached_property
    def _pool(self) -> "urllib3.PoolManager":
        import urllib3

        return urllib3.PoolManager(timeout=_TIMEOUT_SECONDS, retries=False)


def _reason_for(error: BaseException) -> str:
    """Return the system's message from the `OSError` behind an HTTP error, whose own text may hold the secret URL."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, OSError):
            return cause.strerror or "it does not answer"
        cause = cause.__cause__ or cause.__context__
    return "it does not answer in HTTP"
