"""Running the server, and stopping it without losing edits."""

import secrets
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import uvicorn

from sapwood.editor.browser.app import application
from sapwood.editor.browser.guard import ADDRESS, Guard
from sapwood.editor.browser.workspace import Document, Workspace
from sapwood.explain.language import speaker

if TYPE_CHECKING:
    from sapwood.editor.editor import Editor

STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
GRACE = 1  # seconds that a request may still take once the server is told to stop


def open_editor(editor: "Editor", port: int | None = None, browser: bool = True, lang: str = "en") -> None:
    """Serve an editor that was made in Python."""
    with listen(port) as listener:
        serve(Workspace(Document(editor)), listener, browser, lang)


def listen(port: int | None) -> socket.socket:
    """A socket that only this machine can reach: on the given port, or on any free one."""
    try:
        return socket.create_server((ADDRESS, port or 0))
    except (OSError, OverflowError) as error:
        raise OSError(f"cannot listen on port {port}. Choose another, or leave it out: {error}") from None


def serve(workspace: Workspace, listener: socket.socket, browser: bool, lang: str) -> None:
    """Print the page's URL, and answer requests until the page's Finish button is pressed or a signal comes."""
    say, token, port = speaker(lang), secrets.token_urlsafe(24), listener.getsockname()[1]
    stop, url = threading.Event(), f"http://{ADDRESS}:{port}/{token}/"
    app = Guard(application(workspace, token, lang, stop.set), token, port)
    config = uvicorn.Config(app, lifespan="off", ws="none", log_config=None, timeout_graceful_shutdown=GRACE)
    server = uvicorn.Server(config)
    # On its own thread, since in a notebook this one already has an event loop.
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    with _stopping_on_signals(stop) as received:
        thread.start()
        print(url, flush=True)
        print(say("The editor is at that address. To stop it, press Ctrl-C."), file=sys.stderr)
        if browser:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        while thread.is_alive() and not stop.wait(0.2):  # on Windows, a wait without an end hears no Ctrl-C
            pass
        server.should_exit = True
        thread.join(GRACE + 1)
        if received or workspace.first_screen is not None:  # otherwise the caller goes on, and has the editor
            workspace.keep_edits(say)
    if received and received[0] != signal.SIGINT:
        signal.raise_signal(received[0])


@contextmanager
def _stopping_on_signals(stop: threading.Event) -> Iterator[list[int]]:
    """Within the block, a signal that would end the process sets ``stop``. Gives the list of those that came."""
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        received.append(number)
        stop.set()

    on_main_thread = threading.current_thread() is threading.main_thread()
    heard = [n for n in STOPPING if on_main_thread and (n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN)]
    before = {number: signal.signal(number, handle) for number in heard}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
