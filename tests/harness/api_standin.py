"""Just enough of an API server for a console to sign users in and draw its pages: lists, watches and reviews.

What depends on Kubernetes' own judgement, such as rights, is tested on the real one.
"""

import itertools
import json
import operator
import queue
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

_PATH = re.compile(r"/(?:api/v1|apis/[^/]+/[^/]+)(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?(/log)?")
_BOUND = re.compile(r"(.+)([<>])([0-9]+)")
_SIGNS = {"<": operator.lt, ">": operator.gt}


class StandIn(ThreadingHTTPServer):
    """A token `token-of-NAME` is that user's, until it is put in `revoked`. Everyone may do everything."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.objects, self.logs, self.revoked, self.watches, self.tokens = {}, {}, set(), [], set()
        self.is_silent = False
        self._versions = itertools.count(1)
        self.kubeconfig = folder / "kubeconfig"
        config = {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": {"server": f"http://127.0.0.1:{self.server_port}"}}],
            "users": [{"name": "it", "user": {"token": "token-of-owner"}}],
        }
        self.kubeconfig.write_text(json.dumps(config))
        self.put("namespaces", {"metadata": {"name": "default"}})
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A console that stops leaves its watches."""

    def user_of(self, token):
        return token.removeprefix("token-of-") if token.startswith("token-of-") and token not in self.revoked else None

    def put(self, plural, body, event="MODIFIED"):
        meta = body["metadata"]
        meta.setdefault("uid", f"uid-{meta['name']}")
        meta.setdefault("creationTimestamp", "2026-01-01T00:00:00Z")
        meta["resourceVersion"] = str(next(self._versions))
        stored, key = self.objects.setdefault(plural, {}), (meta.get("namespace"), meta["name"])
        stored[key] = body
        if event == "DELETED":
            del stored[key]
        for watched, matches, events in list(self.watches):
            if watched == plural and matches(body):
                events.put({"type": event, "object": body})


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _serve(self):
        api, url = self.server, urlsplit(self.path)
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        api.tokens.add(token := self.headers.get("Authorization", "").removeprefix("Bearer "))
        if api.is_silent or not (user := api.user_of(token)):
            return self._answer({}, 503 if api.is_silent else 401)
        if url.path == "/api" or url.path.endswith("reviews"):
            return self._answer({"status": {"userInfo": {"username": user}, "allowed": True}})
        (namespace, plural, name, log), query = _PATH.fullmatch(url.path).groups(), dict(parse_qsl(url.query))
        stored = api.objects.get(plural, {})
        if log:
            return self._answer(api.logs.get(name, ""))
        if name or self.command != "GET":
            if (namespace, name) not in stored:
                return self._answer({"reason": "NotFound", "message": f"{plural} {name} not found"}, 404)
            body = stored[namespace, name]
            if self.command == "DELETE":
                api.put(plural, body, "DELETED")
            return self._answer(body)
        matches = _matcher(namespace, query)
        if "watch" not in query:
            return self._answer({"metadata": {"resourceVersion": "1"}, "items": [*filter(matches, [*stored.values()])]})
        api.watches.append((plural, matches, events := queue.Queue()))
        self._answer("")
        while True:
            self.wfile.write(json.dumps(events.get()).encode() + b"\n")

    do_GET = do_POST = do_DELETE = _serve  # noqa: N815

    def _answer(self, body, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())


def _matcher(namespace, query):
    terms = query.get("labelSelector", "").split(",")
    bounds = [bound.groups() for term in terms if (bound := _BOUND.fullmatch(term))]
    labels = [term.partition("=") for term in terms if term and not _BOUND.fullmatch(term)]
    named = re.search(r"metadata\.name=([^,]+)", query.get("fieldSelector", ""))

    def matches(body):
        meta, has = body["metadata"], body["metadata"].get("labels", {})
        is_labelled = all(key in has and value in ("", has[key]) for key, _, value in labels)
        is_labelled &= all(key in has and _SIGNS[sign](int(has[key]), int(limit)) for key, sign, limit in bounds)
        return namespace in (None, meta.get("namespace")) and is_labelled and (not named or named[1] == meta["name"])

    return matches
