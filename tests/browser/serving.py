"""The editor as a person starts it, in a process of its own; and its page, as a person uses it."""

import http.client
import json
import subprocess
import sys
from urllib.parse import urlsplit

PATIENCE = 300  # seconds: a busy machine may have to compile


class Server:
    """``arguments`` are Python's. The process works in ``folder``."""

    def __init__(self, folder, *arguments):
        self.folder, self._log = folder, folder / "stderr.txt"
        with self._log.open("w") as log:
            command = [sys.executable, *arguments]
            self.process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=log, text=True)
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.said()
        self.address = urlsplit(self.url)

    @classmethod
    def editing(cls, folder, *options):
        return cls(folder, "-m", "sapwood", "edit", *options, "--no-browser")

    def ask(self, path, body=None, headers=None):
        """The status and the text of the answer. A path that begins with a slash does not get the token."""
        connection = http.client.HTTPConnection(self.address.hostname, self.address.port, timeout=PATIENCE)
        try:
            content = json.dumps(body).encode() if isinstance(body, dict) else body
            target = path if path.startswith("/") else self.address.path + path
            connection.request("GET" if body is None else "POST", target, content, headers or {})
            response = connection.getresponse()
            self.headers = response.headers
            return response.status, response.read().decode(errors="replace")
        finally:
            connection.close()

    def step(self, action, node=0):
        version = json.loads(self.ask("view")[1])["version"]
        assert self.ask("step", {"version": version, "node": node, "action": action})[0] == 200

    def wait(self):
        """The exit status, and the rest of standard output."""
        output, _ = self.process.communicate(timeout=PATIENCE)
        return self.process.returncode, output

    def said(self):
        return self._log.read_text("utf-8")

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


class Person:
    """Each method waits until the page has answered."""

    def __init__(self, page):
        self.page = page

    def sees(self, selector):
        self.page.wait_for_selector(selector)

    def sees_tree(self, size=None):
        if size is not None:
            self.sees(f"#size:text-is('{size}')")
        self.sees("#panel:not([aria-busy]) #columns")

    def choose(self, name, value):
        """On the first screen."""
        control = self.page.locator(name)
        control.set_checked(value) if isinstance(value, bool) else control.select_option(value)
        self.sees("#choices:not([aria-busy])")

    def start(self):
        self.page.click("#start")
        self.sees_tree()

    def select(self, node):
        self.page.click(f'#picture .node[data-node="{node}"]')
        self.sees(f"#panel:not([aria-busy]) h2:text-matches(' {node}$')")

    def open_column(self, name):
        self.page.locator("#columns > li > button").filter(has=self.page.locator("b", has_text=name)).click()
        self.sees(".result .branches")

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.page.locator(selector).all_inner_texts()]

    def download(self, kind, folder):
        self.page.click("#downloads summary")
        with self.page.expect_download() as started:
            self.page.click(f'a[href="download/{kind}"]')
        started.value.save_as(path := folder / started.value.suggested_filename)
        return path
