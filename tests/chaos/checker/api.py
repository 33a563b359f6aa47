"""The API server, for a caller that expects it to go away at any moment."""

import contextlib
import json
import threading
import time

import kubernetes
import urllib3

_ANSWER_SECONDS = 15
_WATCH_SECONDS = 20  # Then it is opened anew, which also ends one whose connection has died in silence.
_PAUSE_SECONDS = 2
_PATIENCE_SECONDS = 300


class Away(Exception):
    """No clear answer came."""


class Api:
    def __init__(self, kubeconfig):
        client = kubernetes.config.new_client_from_config(str(kubeconfig))
        self._host, self._pool = client.configuration.host, client.rest_client.pool_manager
        self._pool.connection_pool_kw["maxsize"] = 32

    def insist(self, method, path, body=None, *, accepting=()):
        """Repeat the request until it succeeds. A repeat of one that did land may get a status in `accepting`."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return self.ask(method, path, body, accepting)
            except Away:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_PAUSE_SECONDS)

    def follow(self, path, tell, stop: threading.Event):
        """Call `tell("LISTED", objects)`, and then `tell(event, object)` for each change, until `stop` is set."""
        while not stop.is_set():
            with contextlib.suppress(Away, urllib3.exceptions.HTTPError):
                listed = self.ask("GET", path)
                tell("LISTED", listed["items"])
                version = listed["metadata"]["resourceVersion"]
                while version and not stop.is_set():
                    version = self._watch(path, version, tell)
            stop.wait(_PAUSE_SECONDS)

    def ask(self, method, path, body=None, accepting=()):
        answer = self._send(method, path, body=body and json.dumps(body), timeout=_ANSWER_SECONDS)
        if answer.status >= 300 and answer.status not in accepting:
            # A server that is starting refuses even what it will soon allow.
            raise Away(f"{method} {path}: {answer.status} {answer.data[:500]}")
        return json.loads(answer.data) if answer.status < 300 else None

    def _watch(self, path, version, tell):
        """The version from which to go on, or None if only a new list will do."""
        query = f"?watch=1&allowWatchBookmarks=1&resourceVersion={version}&timeoutSeconds={_WATCH_SECONDS}"
        answer = self._send("GET", path + query, preload_content=False, timeout=_WATCH_SECONDS + _ANSWER_SECONDS)
        with contextlib.closing(answer):
            if answer.status != 200:
                return None
            rest = b""
            for chunk in answer.stream(2**16):
                *lines, rest = (rest + chunk).split(b"\n")
                for event in map(json.loads, lines):
                    if event["type"] == "ERROR":
                        return None
                    if event["type"] != "BOOKMARK":
                        tell(event["type"], event["object"])
                    version = event["object"]["metadata"]["resourceVersion"]
        return version

    def _send(self, method, path, **options):
        headers = {"Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"}
        try:
            return self._pool.request(method, self._host + path, headers=headers, retries=False, **options)
        except urllib3.exceptions.HTTPError as error:
            raise Away(f"{method} {path}: {error}") from None
