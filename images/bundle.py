"""Build step: compile the modules under a folder into the zip that the runtime's Python imports from."""

import py_compile
import sys
from pathlib import Path
from zipfile import ZipFile

if __name__ == "__main__":
    root, (major, minor) = Path(sys.argv[1]), sys.version_info[:2]
    with ZipFile(f"/opt/trialyard/runtime/lib/python{major}{minor}.zip", "a") as bundle:
        for source in sorted(root.rglob("*.py")):
            name = source.relative_to(root)
            py_compile.compile(str(source), "/tmp/module", str(name), doraise=True)
            bundle.write("/tmp/module", name.with_suffix(".pyc"))
