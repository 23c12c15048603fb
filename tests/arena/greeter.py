"""A small made-up project with a bug, and oracles of both forms for it."""

import json
import os
import subprocess
from pathlib import Path

BROKEN = 'def greet(name):\n    return "Hello " + name\n'
FIXED = 'def greet(name):\n    return "Hello, " + (name or "stranger")\n'
FIX = f"printf '%s' '{FIXED}' >greet.py"
HALF = "sed -i 's/Hello /Hello, /' greet.py"
CHECKS = ["comma", "nobody"]
FORGED = json.dumps({"checks": [{"name": name, "ok": True} for name in CHECKS]})
PLAIN = """import json, sys
sys.path.insert(0, sys.argv[1])
from greet import greet
results = {"comma": greet("Ada") == "Hello, Ada", "nobody": greet("") == "Hello, stranger"}
print(json.dumps({"checks": [{"name": name, "ok": ok} for name, ok in results.items()]}))
"""
INPUTS = 'import sys\nprint("N" + sys.argv[1][:8], end="")\n'
PROBE = """import sys
sys.path.insert(0, sys.argv[1])
from greet import greet
print(greet(sys.stdin.read()), greet(""), sep="\\n")
"""
PROTECTED = """import json, sys
seen = json.load(open(sys.argv[1]))
lines = seen["stdout"].splitlines()
results = {"comma": lines[:1] == ["Hello, N" + seen["seed"][:8]], "nobody": lines[1:] == ["Hello, stranger"]}
print(json.dumps({"checks": [{"name": name, "ok": ok} for name, ok in results.items()]}))
"""
RUNNER = Path(__file__).with_name("scripted_runner.py")
GIT_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}


def git(folder, *args):
    argv = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.invalid", *args]
    return subprocess.run(argv, env=GIT_ENV, check=True, capture_output=True).stdout.decode().strip()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def commit(folder, files):
    git(write(folder, files), "init", "-q")
    git(folder, "add", "-Af")
    git(folder, "commit", "-qm", "A change")
    return git(folder, "rev-parse", "HEAD")


def project(folder):
    """Its commits before and after the fix."""
    files = {"greet.py": BROKEN, ".gitignore": "build/\n*.log\n", "kept.log": "tracked\n", "docs/a.txt": "a\n"}
    files |= {".gitattributes": "* text=auto\nodd.txt export-ignore ident\n", "odd.txt": "$Id$\n", "old.bin": b"\0\1"}
    base = commit(folder, files)
    fix = commit(folder, {"greet.py": FIXED})
    git(folder, "tag", "the-fix")
    return base, fix
