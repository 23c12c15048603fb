import importlib
import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import pytest
from _pytest.config import default_plugins
from answering import answer

for plugin in default_plugins:  # once, and not in each child
    importlib.import_module(f"_pytest.{plugin}")

SUITE = """
import pytest

@pytest.fixture(scope="session")
def log(pytestconfig):
    return pytestconfig.pluginmanager.get_plugin("recorder").calls.append

def resource(name, scope, finalizers):
    @pytest.fixture(name=name, scope=scope)
    def fixture(request, log):
        log(name)
        for number, fails in finalizers:
            request.addfinalizer(lambda number=number, fails=fails: finalize(log, number, fails))
    globals()[name] = fixture

def finalize(log, number, fails):
    log(number)
    if fails:
        raise RuntimeError("fault %d" % number)

for name, (scope, finalizers) in FIXTURES.items():
    resource(name, scope, finalizers)
pytestmark = pytest.mark.usefixtures(*FIXTURES)

@pytest.fixture
def preparation():
    assert FAILS != "setup"

def test_first(preparation):
    assert FAILS != "call"

def test_second():
    pass
"""


class Recorder:
    def __init__(self, clear: str) -> None:
        self.clear = clear
        self.calls: list[object] = []
        self.reports: list[object] = []
        self.warned: list[bool] = []
        self.kept: list[bool] = []

    def pytest_sessionstart(self, session: Any) -> None:
        self.session = session

    def pytest_runtest_logreport(self, report: Any) -> None:
        faults = sorted(set(map(int, re.findall(r"fault (\d+)", report.longreprtext))))
        self.reports.append([report.location[2], report.when, report.outcome, faults])

    def pytest_runtest_logfinish(self) -> None:
        if self.clear:
            before = getattr(self.session, self.clear)
            setattr(self.session, self.clear, False)
            self.kept.append(getattr(self.session, self.clear) == before)

    def pytest_warning_recorded(self, warning_message: Any) -> None:
        if self.clear and self.clear in str(warning_message.message):
            self.warned.append(issubclass(warning_message.category, pytest.PytestWarning))


def run(options: list[str], fails: str, fixtures: dict[str, object], clear: str = "") -> object:
    """Two tests that share the fixtures, in a process of their own. The first may fail in its setup or call."""
    folder = Path(tempfile.mkdtemp())
    if not os.fork():
        try:
            os.chdir(folder)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            Path("pytest.ini").touch()
            Path("test_suite.py").write_text(f"FIXTURES, FAILS = {fixtures!r}, {fails!r}\n{SUITE}")
            recorder = Recorder(clear)
            recorder.__name__ = "recorder"
            status = int(pytest.main([*options, "--assert=plain", "--tb=short"], [recorder]))
            seen = {"status": status, "reports": recorder.reports, "calls": recorder.calls}
            Path("seen").write_text(json.dumps({**seen, "kept": recorder.kept, "warned": recorder.warned}))
        finally:
            os._exit(0)
    os.wait()
    return json.loads((folder / "seen").read_text()) if (folder / "seen").exists() else "pytest crashed"


answer(globals())
