"""Start `metaloom monitor`, and send HTTP requests to it."""

from base64 import b64encode
from contextlib import closing
from http.client import HTTPConnection

from processes import find_free_port


class MonitorClient:
    """A monitor on a free loopback port. `start` is the fixture of that name."""

    def __init__(self, start, broker_url, *options, login=""):
        self.port = find_free_port()
        options = "--broker", broker_url, "--port", self.port, *options
        self.process = start("monitor", *options, METALOOM_MONITOR_LOGIN=login)
        self.process.wait_for_output("Flower is at")

    def send_request(self, path, method="GET", login=None, **headers):
        """Return the response's status code and text."""
        if login:
            headers["Authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read().decode(errors="replace")
