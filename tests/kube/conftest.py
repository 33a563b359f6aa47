"""A scripted HTTP server, for what a real API server cannot be made to do on demand."""

import asyncio
import json

import pytest
from aiohttp import web

from drover.kube.client import Client
from drover.kube.config import Cluster, Config, User
from tests.harness.serving import serving


class Script:
    """Answers requests in order. A list is a watch's events; the stream then ends, unless the last is `SILENCE`."""

    SILENCE = object()

    def __init__(self):
        self.answers, self.requests, self.url = [], [], ""
        self.exhausted = asyncio.Event()

    async def handle(self, request):
        self.requests.append(request)
        if not self.answers:
            self.exhausted.set()
            await asyncio.Future()
        answer = self.answers.pop(0)
        if not isinstance(answer, list):
            return answer if isinstance(answer, web.Response) else web.json_response(answer)
        stream = web.StreamResponse()
        await stream.prepare(request)
        for event in answer:
            if event is self.SILENCE:
                await asyncio.Future()
            await stream.write(event if isinstance(event, bytes) else json.dumps(event).encode() + b"\n")
        return stream

    def client(self, user=None, **cluster):
        return Client(Config(Cluster(**{"server": self.url, **cluster}), user or User()))


@pytest.fixture
async def server():
    script = Script()
    async with serving(script.handle) as script.url:
        yield script
