import pytest

from tests.browser.serving import PATIENCE, Person, Server
from tests.draw.conftest import browser  # noqa: F401


@pytest.fixture
def edit(tmp_path):
    """Starts ``sapwood edit`` in the test's folder."""
    servers = []

    def start(*options):
        servers.append(Server.editing(tmp_path, *options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()
        assert "Traceback" not in server.said()


@pytest.fixture
def visit(browser):  # noqa: F811
    """Opens a server's page. The test fails if a script does, or if the page asks any other address."""
    context, problems = browser.new_context(viewport={"width": 1400, "height": 900}), []
    context.set_default_timeout(1000 * PATIENCE)

    def open_page(server):
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url.startswith((server.url, "blob:")) or problems.append(request))
        page.goto(server.url)
        return Person(page)

    yield open_page
    context.close()
    assert not problems
