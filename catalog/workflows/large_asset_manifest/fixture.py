"""Over 32 MiB of incompressible assets: replace one, retire one, and keep their manifest exact."""

from __future__ import annotations

from hashlib import sha256
from random import Random
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from images.builder import Repo

KINDS = ["atlas", "level", "mesh", "music", "shader", "voice"]
MIB = 1 << 20


def manifest(assets: dict[str, bytes]) -> str:
    return "".join(f"{sha256(data).hexdigest()} {len(data)} {name}\n" for name, data in sorted(assets.items()))


def build(repo: Repo, rng: Random) -> None:
    names = [f"{rng.choice(KINDS)}{number:02}.bin" for number in range(16)]
    assets = {name: rng.randbytes(2 * MIB + rng.randrange(MIB // 8)) for name in names}
    replacement, retired = rng.sample(names, 2)
    repo.facts.update(replacement=replacement, retired=retired)

    repo.write("README.md", "# Assets\n\nThe loader checks each asset against assets/MANIFEST.\n")
    repo.write("loader.conf", "manifest = assets/MANIFEST\ncache_mb = 256\n")
    repo.commit("Describe the assets")
    for name, data in assets.items():
        repo.write(f"assets/{name}", data)
    repo.write("assets/MANIFEST", manifest(assets))
    repo.commit("Add the assets")

    repo.switch("streaming-loader")
    repo.write("docs/streaming.md", f"# Streaming\n\nRead in blocks of {rng.randint(2, 64)} KiB.\n")
    repo.commit("Sketch a streaming loader")
    repo.switch("work")

    repo.write("loader.conf", f"manifest = assets/MANIFEST\ncache_mb = {rng.randint(300, 999)}\n")
    repo.write("incoming/sketch.bin", rng.randbytes(MIB // 4))

    assets[replacement] = rng.randbytes(len(assets[replacement]))  # the same size, so only a hash tells
    del assets[retired]
    repo.write(f"incoming/{replacement}", assets[replacement])
    repo.expect_absent(f"incoming/{replacement}")
    repo.expect(f"assets/{replacement}", assets[replacement])
    repo.expect_absent(f"assets/{retired}")
    repo.expect("assets/MANIFEST", manifest(assets))
