"""Build step: make a folder under /opt/trialyard that runs in any Linux image, whatever its libc.

Usage: relocate.py FOLDER. Each program in FOLDER gets its libraries and loader copied to FOLDER/lib,
and is pointed at them.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path


def is_elf(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def main(folder: Path) -> None:
    programs = [path for path in sorted(folder.rglob("*")) if is_elf(path)]
    lib = folder / "lib"
    lib.mkdir(exist_ok=True)
    for program in programs:
        listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=False).stdout
        needed = [Path(found) for found in re.findall(r"(/\S+) \(0x", listing)]
        for library in needed:
            if not (lib / library.name).exists():
                shutil.copy(library, lib)
        if needed and ".so" not in program.name:
            loader = next(lib / library.name for library in needed if library.name.startswith("ld-"))
            # RPATH, unlike RUNPATH, covers indirect needs and outranks the image's LD_LIBRARY_PATH.
            subprocess.run(["patchelf", "--set-interpreter", loader, program], check=True)
            subprocess.run(["patchelf", "--force-rpath", "--set-rpath", lib, program], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
