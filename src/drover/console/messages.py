"""Keeps each socket's messages to the tabs of its own session.

NiceGUI gives a message to whichever tab it names. Those names are in addresses, and so in the logs of proxies.
"""

import inspect
from collections.abc import Callable
from typing import Any

from nicegui import core


def keep_to_own_tabs() -> None:
    handlers = core.sio.handlers["/"]
    for name in handlers.keys() - {"connect", "disconnect"}:  # The guard has seen the address of a connection.
        handlers[name] = _from_own_tab(handlers[name])


def _from_own_tab(handler: Callable[[str, Any], Any]) -> Callable[[str, Any], Any]:
    async def handle(socket: str, message: Any) -> Any:
        environ = core.sio.get_environ(socket)
        if not environ or message.get("client_id") not in environ["asgi.scope"]["drover.session"].tabs:
            return False
        answer = handler(socket, message)
        return await answer if inspect.isawaitable(answer) else answer

    return handle
