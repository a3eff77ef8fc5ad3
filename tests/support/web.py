"""Runs a pipeline in the background, and asks its web server as a program or its own page would."""

import http.client
import json
from urllib.parse import urlencode, urlsplit

from support.rig import Watch, wait_until

# Names that would do harm if the page took them for HTML.
CAMERA = '<img src=x onerror="window.hit=1">/#+'
ZONE = '<b>\\z"{a}</b>'
LABEL = "<i>red</i>"
TOKEN = "0123456789abcdef"
LEFT_HALF = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]


class Served(Watch):
    token = None  # to send with each request

    def __enter__(self):
        super().__enter__()
        try:
            self.url = wait_until(lambda: self.error or self.pipeline.web_url, 60)
            assert not self.error
        except BaseException:
            self.__exit__()  # which ends the run, and raises its error
            raise
        self.port = urlsplit(self.url).port
        return self

    def get(self, path, **headers):
        return self.send("GET", path, None, headers)

    def send(self, method, path, body, headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=20)
        if self.token:
            headers = {"Authorization": f"Bearer {self.token}", **headers}
        connection.request(method, path, body, headers)
        return connection.getresponse()

    def api(self, name, **parameters):
        """Return the JSON of one of the page's own requests, or None if it is refused."""
        response = self.get(f"/api/{name}?{urlencode(parameters, doseq=True)}")
        return json.load(response) if response.status == 200 else None

    def post(self, name, content, **parameters):
        """Send JSON as the page does, and return the status and the answer."""
        response = self.send("POST", f"/api/{name}?{urlencode(parameters)}", json.dumps(content), {"X-Lookonce": "1"})
        return response.status, json.load(response) if response.status == 200 else response.read().decode()

    def event_with_a_clip(self):
        return wait_until(lambda: [e for e in json.load(self.get("/status"))["events"] if "clip" in e])[0]
