"""Drives Debian's headless Chromium over a pipe. It can resolve no name, and its own traffic is turned off."""

import base64
import json
import os
import subprocess
import time

FLAGS = [
    "--remote-debugging-pipe",
    "--no-sandbox",  # which Chromium cannot set up as root
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-breakpad",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--hide-scrollbars",
]


class Browser:
    def __init__(self, profile):
        command = ["sh", "-c", 'exec chromium-headless-shell "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "-", *FLAGS]
        env = {"PATH": os.environ["PATH"], "HOME": str(profile)}
        self.process = subprocess.Popen(
            [*command, f"--user-data-dir={profile}"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env
        )
        self.events, self._unread, self._session = [], b"", {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def close(self):
        self.process.communicate(b'{"id":2,"method":"Browser.close"}\0', timeout=30)

    def _receive(self):
        while b"\0" not in self._unread:
            more = self.process.stdout.read1()
            assert more, "chromium-headless-shell has ended, or is not installed"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def call(self, method, **params):
        self.process.stdin.write(json.dumps({"id": 1, "method": method, "params": params, **self._session}).encode())
        self.process.stdin.write(b"\0")
        self.process.stdin.flush()
        while "id" not in (message := self._receive()):
            self.events.append(message)
            assert message["method"] != "Page.javascriptDialogOpening", "a script has run"
        assert "error" not in message, message
        return message["result"]

    def __call__(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def until(self, expression):
        deadline = time.monotonic() + 60
        while not self(f"Boolean({expression})"):
            assert time.monotonic() < deadline, f"waited in vain for {expression}; {self.complaints()}"
            time.sleep(0.01)

    def open(self, path, anchor="", width=1280, height=800):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Page.navigate", url="about:blank")
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri() + anchor)
        self.until("location.protocol == 'file:' && document.readyState == 'complete'")
        self.until("!document.querySelector('#list') || document.querySelector('#list td')")

    def texts(self, selector):
        return self(f"[...document.querySelectorAll({json.dumps(selector)})].map(each => each.textContent)")

    def click(self, selector):
        """With the mouse, so that what is covered or out of reach cannot be clicked."""
        found = f"document.querySelector({json.dumps(selector)})"
        box = self(f"{found}.scrollIntoView({{block: 'center'}}), {found}.getBoundingClientRect().toJSON()")
        place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def type(self, selector, text):
        self(f"document.querySelector({json.dumps(selector)}).select()")
        self.call("Input.insertText", text=text)

    def requests(self):
        sent = (event for event in self.events if event["method"] == "Network.requestWillBeSent")
        return [event["params"]["request"]["url"] for event in sent]

    def complaints(self):
        """Errors in scripts, and all that the page's policy refused."""
        return [event for event in self.events if event["method"] in ("Runtime.exceptionThrown", "Log.entryAdded")]

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
