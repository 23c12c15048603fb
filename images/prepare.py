"""Build step, run as root: fit a task's image to the trial's user and to its one VCS."""

import os
import shutil
from pathlib import Path

KITS = Path("/opt/trialyard")
SUBJECTS = ("git", "oak")
# Reports each call, once it has ended, if the controller is listening. A short write to a pipe is never split.
SHIM = r"""#!/opt/trialyard/runtime/bin/sh
[ -p /dev/shm/.vcs-calls ] || exec {program} "$@"
{program} "$@"
set -- "$?" "$@"
IFS='{separator}'
{{ printf '%.400s\0' "$*" >>/dev/shm/.vcs-calls; }} 2>/dev/null
exit "$1"
"""
# Oak's HTTP client panics if the system trusts no authority, even for plain HTTP. Nobody has this one's key.
AUTHORITIES = Path("/etc/ssl/certs/ca-certificates.crt")
NOBODY = """-----BEGIN CERTIFICATE-----
MIIBejCCAR+gAwIBAgIUUevBMdP2E2SDOVZMkzKFiypjD2AwCgYIKoZIzj0EAwIw
ETEPMA0GA1UEAwwGbm9ib2R5MCAXDTI3MDEwNDE0MTIxM1oYDzIxMjYxMjExMTQx
MjEzWjARMQ8wDQYDVQQDDAZub2JvZHkwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNC
AATjMpd6caCgOWjBC8yad6yiUjKgWWxm0Vp2DfJAqhVLDhu5bGTpZJA531VE3Kuc
QcfNWez9Tdub7SDJMU+dz2Vro1MwUTAdBgNVHQ4EFgQUV5YJCA0F6F5ClLUh9TB3
mRrB2DwwHwYDVR0jBBgwFoAUV5YJCA0F6F5ClLUh9TB3mRrB2DwwDwYDVR0TAQH/
BAUwAwEB/zAKBggqhkjOPQQDAgNJADBGAiEAuIJuw2bAx6PmCnS6cOkvAjb4TeQZ
aqeTEr9l5wnf9tICIQCUTKLJcTIdt73iH8GLf5VB663kR/oxbWhq/2nNWasTWQ==
-----END CERTIFICATE-----
"""


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def link(path: str, target: Path) -> None:
    remove(Path(path))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).symlink_to(target)


def add_account(database: str, line: str) -> None:
    """Tools look their uid up. Where the image has given 1000 a name, that one stays."""
    with open(database, "a+") as file:
        file.seek(0)
        if not any(entry.split(":")[2:3] == ["1000"] for entry in file):
            file.write(line)


def main() -> None:
    for folder in {*os.get_exec_path(), "/bin", "/usr/bin", "/usr/local/bin"}:
        for name in SUBJECTS:
            remove(Path(folder, name))
    for folder in ("/usr/lib/git-core", "/usr/libexec/git-core"):
        remove(Path(folder))
    for name in SUBJECTS:
        if (KITS / name).is_dir():
            (shim := KITS / name / "shim").write_text(SHIM.format(program=KITS / name / "bin" / name, separator="\x1f"))
            shim.chmod(0o755)
            link(f"/usr/local/bin/{name}", shim)
    if (KITS / "git").is_dir():
        link("/usr/lib/git-core", KITS / "git/git-core")
        link("/usr/share/git-core/templates", KITS / "git/templates")
        link("/etc/gitconfig", KITS / "git/gitconfig")
    if (KITS / "oak").is_dir() and not AUTHORITIES.exists():
        AUTHORITIES.parent.mkdir(parents=True, exist_ok=True)
        AUTHORITIES.write_text(NOBODY)
    add_account("/etc/passwd", "agent:x:1000:1000::/home/agent:/bin/sh\n")
    add_account("/etc/group", "agent:x:1000:\n")
    if os.path.isdir("/root"):  # where installers that ran as root leave toolchains
        os.chmod("/root", 0o755)
    for mount_point in ("/workspace", "/home/agent", "/tmp"):
        os.makedirs(mount_point, exist_ok=True)


if __name__ == "__main__":
    main()
