"""Posts each event to a URL."""

import base64
import http.client
import json
import ssl
from urllib.parse import quote, unquote_to_bytes, urlsplit

from lookonce.addresses import Address
from lookonce.events.outbox import Rejected, Undelivered

_TIMEOUT = 5
_ABOUT_THE_EVENT = (400, 413, 422)


class Webhook:
    """It follows no redirect, so neither the login nor an event goes anywhere else."""

    name = "webhook"

    def __init__(self, address: Address) -> None:
        self.address, url = address, urlsplit(address.target)
        login, _, self._host = url.netloc.rpartition("@")
        self._tls = ssl.create_default_context() if url.scheme == "https" else None
        self._path = quote((url.path or "/") + f"?{url.query}" * bool(url.query), safe="%/?=&:@!$'()*+,;[]")
        self._headers = {"Content-Type": "application/json", "User-Agent": "lookonce"}
        if login:
            self._headers["Authorization"] = f"Basic {base64.b64encode(unquote_to_bytes(login)).decode()}"

    def tend(self) -> None:
        """There is no connection to keep."""

    def send(self, event: str) -> None:
        connection = (
            http.client.HTTPSConnection(self._host, timeout=_TIMEOUT, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(self._host, timeout=_TIMEOUT)
        )
        try:
            connection.request("POST", self._path, event, {**self._headers, "Idempotency-Key": json.loads(event)["id"]})
            status = connection.getresponse().status
        except OSError as error:
            raise Undelivered(error.strerror or "it does not answer") from None
        except (http.client.HTTPException, UnicodeError):
            raise Undelivered("it does not answer in HTTP") from None
        finally:
            connection.close()
        if not 200 <= status < 300:
            raise (Rejected if status in _ABOUT_THE_EVENT else Undelivered)(f"it answers with status {status}")

    def close(self) -> None:
        """Nor one to close."""
