"""Runs the examples of a page of the manual, in an empty folder: python -P tests/manual.py PAGE

The `python` blocks share one namespace. Of the `sh` blocks, the lines that call `sapwood` are run.
This file needs no test library, so that it can also try a bare installation.
"""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path


def run_examples(page):
    """Returns how many examples were run."""
    blocks = re.findall(r"^```(python|sh)\n(.*?)^```", Path(page).read_text("utf-8"), re.MULTILINE | re.DOTALL)
    environment = {**os.environ, "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    namespace, count = {"__name__": "__main__"}, 0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for language, code in blocks:
            if language == "python":
                exec(compile(code, str(page), "exec"), namespace)
                count += 1
                continue
            for line in code.replace("\\\n", " ").splitlines():
                command = re.sub(r"^pip install [^&]*&& ", "", line)
                if re.search(r"(^|\| )sapwood ", command):
                    subprocess.run(["bash", "-o", "pipefail", "-c", command], check=True, env=environment)
                    count += 1
    return count


if __name__ == "__main__":
    if not run_examples(Path(sys.argv[1]).resolve()):
        sys.exit("the page has no examples")
