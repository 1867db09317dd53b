"""The server's routes. Each reads a message, makes one call of the `Editor` or asks for some HTML, and answers."""

import warnings
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route

from sapwood.editor.browser.downloads import download
from sapwood.editor.browser.messages import AtColumn, AtNode, Choices, Draft, Opening, Step
from sapwood.editor.browser.page import Page
from sapwood.editor.browser.split_form import SplitForm, split_arguments
from sapwood.editor.browser.templates import TEMPLATES
from sapwood.editor.browser.workspace import Document, FirstScreen, Workspace
from sapwood.editor.limits import LimitWarning, Refusal
from sapwood.explain.language import Say, speaker

LARGEST_REQUEST = 64 << 20  # bytes; a saved model is the only large one
ASSETS = {
    "style.css": "sapwood.report",
    "page.js": "sapwood.report",
    **dict.fromkeys(
        ("editor.css", "requests.js", "editor.js", "split_form.js", "first_screen.js"), "sapwood.editor.browser"
    ),
}
STEPS: dict[str, Callable[[Any, int], None]] = {
    "split": lambda editor, node: editor.split(node),
    "grow": lambda editor, node: editor.grow(node),
    "collapse": lambda editor, node: editor.collapse(node),
    "undo": lambda editor, node: editor.undo(),
    "redo": lambda editor, node: editor.redo(),
}


class Call(NamedTuple):
    """A request that has been read whole."""

    request: Request
    body: bytes
    lang: str
    say: Say


def application(workspace: Workspace, token: str, lang: str, finish: Callable[[], None]) -> Starlette:
    """``lang`` is for requests that name no language, and ``finish`` stops the server."""
    routes = Routes(workspace, finish)
    reads = {"/": routes.page, "/columns": routes.columns, "/view": routes.view, "/download/{kind}": routes.download}
    posts = [routes.choose, routes.model, routes.start, routes.panel, routes.sparkline, routes.form, routes.preview]
    posts += [routes.split, routes.step, routes.finish]
    table = [
        Route("/assets/{name}", _asset),
        *(Route(path, _endpoint(workspace, answer, lang)) for path, answer in reads.items()),
        *(Route(f"/{answer.__name__}", _endpoint(workspace, answer, lang), methods=["POST"]) for answer in posts),
    ]
    return Starlette(routes=[Mount(f"/{token}", routes=table)])


def _endpoint(
    workspace: Workspace, answer: Callable[[Call], Response], default_lang: str
) -> Callable[[Request], Awaitable[Response]]:
    """Answer on a worker thread, one request at a time. A mistake is answered in plain text."""

    def locked(request: Request, body: bytes) -> Response:
        lang = request.query_params.get("lang", default_lang)
        try:
            with workspace.lock, warnings.catch_warnings(action="ignore", category=LimitWarning):  # the page shows them
                return answer(Call(request, body, lang, speaker(lang)))
        except (ValueError, TypeError, OSError, msgspec.DecodeError) as error:
            words = error.text(speaker(lang)) if isinstance(error, Refusal) else str(error)
            return PlainTextResponse(words.encode(errors="backslashreplace"), 400)

    async def endpoint(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > LARGEST_REQUEST:
                raise HTTPException(413, f"a request may have at most {LARGEST_REQUEST >> 20} MB")
        return await run_in_threadpool(locked, request, bytes(body))

    return endpoint


def _asset(request: Request) -> Response:
    if (name := request.path_params["name"]) not in ASSETS:
        raise HTTPException(404)
    kind = "text/css" if name.endswith(".css") else "text/javascript"
    return Response(files(ASSETS[name]).joinpath(name).read_bytes(), media_type=kind)


class Routes:
    def __init__(self, workspace: Workspace, finish: Callable[[], None]) -> None:
        self.workspace, self._finish = workspace, finish
        self._last_page: Page | None = None

    # The first screen

    def columns(self, call: Call) -> Response:
        return HTMLResponse(self._first_screen_html(call, "first_screen.html"))

    def choose(self, call: Call) -> Response:
        self._first_screen.choices = msgspec.json.decode(call.body, type=Choices)
        return HTMLResponse(self._first_screen_html(call, "choices.html"))

    def model(self, call: Call) -> Response:
        self._first_screen.take_model(call.request.query_params.get("name", "model.json"), call.body)
        return HTMLResponse(self._first_screen_html(call, "choices.html"))

    def start(self, call: Call) -> Response:
        self._first_screen.choices = msgspec.json.decode(call.body, type=Choices)
        self.workspace.start(call.say)
        return Response(status_code=204)

    def _first_screen_html(self, call: Call, template: str) -> str:
        form, editing = self._first_screen.form(call.say), self.workspace.document is not None
        return TEMPLATES.get_template(template).render(form, say=call.say, lang=call.lang, editing=editing)

    @property
    def _first_screen(self) -> FirstScreen:
        if self.workspace.first_screen is None:
            raise HTTPException(404, "this editor was given its table in Python")
        return self.workspace.first_screen

    # Looking

    def page(self, call: Call) -> Response:
        if self.workspace.document is None:
            return RedirectResponse(f"columns?lang={call.lang}")
        notice, self.workspace.notice = self.workspace.notice, ""
        html = self._page(call).html(notice, has_first_screen=self.workspace.first_screen is not None)
        return HTMLResponse(html, background=BackgroundTask(self._rank_root))

    def _rank_root(self) -> None:
        """While the browser loads the page, which will ask for this next."""
        with self.workspace.lock:
            self._document.editor.ranking(0)

    def view(self, call: Call) -> Response:
        node = msgspec.convert(call.request.query_params.get("node", "0"), int, strict=False)
        page = self._page(call)
        return JSONResponse(page.scene(node if 0 <= node < page.tree.n_nodes else 0))

    def panel(self, call: Call) -> Response:
        return HTMLResponse(self._page(call).panel(self._at(call, AtNode).node))

    def sparkline(self, call: Call) -> Response:
        at = self._at(call, AtColumn)
        return HTMLResponse(self._page(call).sparkline(at.node, at.feature))

    def form(self, call: Call) -> Response:
        at = self._at(call, Opening)
        return HTMLResponse(SplitForm(self._page(call), at.node, at.feature).html(at.proposal))

    def preview(self, call: Call) -> Response:
        draft = self._at(call, Draft)
        return JSONResponse(SplitForm(self._page(call), draft.node, draft.feature).preview(draft))

    def download(self, call: Call) -> Response:
        name, content = download(self._document, call.request.path_params["kind"], call.lang)
        disposition = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
        return Response(content, headers=disposition, media_type="application/octet-stream")

    # Changing

    def split(self, call: Call) -> Response:
        draft, editor = self._at(call, Draft), self._document.editor
        editor.split(draft.node, **split_arguments(editor, draft))
        return self._changed(call, draft.node)

    def step(self, call: Call) -> Response:
        step, editor = self._at(call, Step), self._document.editor
        path, node = editor.path(step.node), 0
        STEPS[step.action](editor, step.node)
        for branch in path:  # undo can take the selected node away
            if branch >= editor.tree.n_children[node]:
                break
            node = editor.tree.children(node)[branch]
        return self._changed(call, node)

    def finish(self, call: Call) -> Response:
        if self.workspace.first_screen is None:
            words = call.say("The edited tree is in editor.model.")
        else:
            words = self.workspace.keep_edits(call.say) or call.say("There were no edits to save.")
        return PlainTextResponse(words, background=BackgroundTask(self._finish))

    def _changed(self, call: Call, node: int) -> Response:
        self.workspace.version += 1
        return JSONResponse(self._page(call).scene(node))

    def _at(self, call: Call, kind: type[AtNode]) -> Any:
        """The request's message, if it speaks of the present tree."""
        message, tree = msgspec.json.decode(call.body, type=kind), self._document.editor.tree
        if message.version != self.workspace.version:
            raise HTTPException(409, call.say("The tree was changed in another window. This is how it is now."))
        if message.node >= tree.n_nodes:
            raise ValueError(f"there is no node {message.node}: the tree's nodes are 0 to {tree.n_nodes - 1}")
        if isinstance(message, AtColumn) and message.feature >= len(tree.schema.columns):
            raise ValueError(f"there is no feature {message.feature}: they are 0 to {len(tree.schema.columns) - 1}")
        return message

    @property
    def _document(self) -> Document:
        if self.workspace.document is None:
            raise ValueError("there is no tree yet: choose the target on the first screen")
        return self.workspace.document

    def _page(self, call: Call) -> Page:
        page, version = self._last_page, self.workspace.version
        if page is None or (page.version, page.lang) != (version, call.lang):
            page = self._last_page = Page(self._document, version, call.lang)
        return page
