"""The one container policy. Tasks and plans can change its limits and its OCI runtime, and nothing else."""

from dataclasses import dataclass
from typing import Any, Literal

from orchestrator.plan.manifest import Limits

Role = Literal["agent", "evaluator", "tester", "server", "recipient"]
APART: tuple[Role, ...] = ("server", "recipient")  # each has a volume of its own, which the evaluator reads at /ROLE
OWNER, FOLDER, TRIAL, ROLE = (f"trialyard.{name}" for name in ("owner", "folder", "trial", "role"))
UID = 1000
HOME = "/home/agent"
BIN = "/opt/trialyard/runtime/bin"
PYTHON = [f"{BIN}/python3", "-ISB", "-X", "utf8"]
MIB = 1 << 20
SHM_MB = 64
FILES_PER_MB = 512
ULIMITS = {"core": 0, "nofile": 16_384}  # the default for open files differs a thousandfold between Engines
EVALUATOR_MEMORY_MB = 2048


@dataclass(frozen=True)
class Policy:
    limits: Limits
    runtime: str | None
    lifetime: float  # seconds after which the supervisor exits by itself

    def container(
        self, role: Role, image: str, volumes: dict[str, str], labels: dict[str, str], root: tuple[int, int] = (0, 0)
    ) -> dict[str, Any]:
        """`volumes` are by the path at which they are mounted. The Engine mounts them, so it needs its `root`."""
        limits = self.limits
        disk = {"type": "tmpfs", "device": "tmpfs", "o": quota(limits.workspace_mb, *root)}
        if role != "evaluator":
            scratch = {"/tmp": limits.scratch_mb, HOME: limits.scratch_mb}
            memory, pids = limits.memory_mb + limits.workspace_mb, limits.pids
        else:
            scratch = {"/tmp": limits.workspace_mb}  # for a copy of Oak's database
            memory, pids = EVALUATOR_MEMORY_MB, 64
        # Files in a tmpfs count as memory. With room for them, a full disk is ENOSPC and not an OOM kill.
        memory = (memory + sum(scratch.values()) + SHM_MB) * MIB
        return {
            "Image": image,
            "Entrypoint": [*PYTHON, "-c", "from images.supervisor import main; main()"],
            "Cmd": [str(self.lifetime)],
            "User": f"{UID}:{UID}",
            "WorkingDir": "/",
            "Hostname": "trial",
            "Env": [f"HOME={HOME}", "LANG=C.UTF-8", "TZ=UTC"],
            "Labels": {**labels, ROLE: role},
            "Healthcheck": {"Test": ["NONE"]},
            "NetworkDisabled": True,
            "AttachStdin": True,
            "OpenStdin": True,
            "StdinOnce": True,  # so the supervisor sees the end of its input when the controller dies
            "StopTimeout": 0,
            "HostConfig": {
                "NetworkMode": "none",
                "Sysctls": {"net.ipv4.ip_unprivileged_port_start": "0"},  # for the loopback resolver
                "IpcMode": "private",
                "CapDrop": ["ALL"],
                "SecurityOpt": ["no-new-privileges"],
                "ReadonlyRootfs": True,
                "Init": False,
                "Runtime": self.runtime or "",
                "Memory": memory,
                "MemorySwap": memory,
                "CpuPeriod": 100_000,
                "CpuQuota": round(limits.cpus * 100_000),
                "PidsLimit": pids,
                "ShmSize": SHM_MB * MIB,
                "Ulimits": [{"Name": name, "Soft": most, "Hard": most} for name, most in ULIMITS.items()],
                "LogConfig": {"Type": "none"},  # or the Engine would write the whole stream to its disk
                "Tmpfs": {path: f"exec,{quota(size)}" for path, size in scratch.items()},
                "Mounts": [
                    {
                        "Type": "volume",
                        "Source": volume,
                        "Target": path,
                        "ReadOnly": role == "evaluator",
                        # The Engine makes the volume with the first container that names it.
                        "VolumeOptions": {
                            "NoCopy": True,
                            "Labels": labels,
                            "DriverConfig": {"Name": "local", "Options": disk},
                        },
                    }
                    for path, volume in volumes.items()
                ],
            },
        }


def prefix(owner: str) -> str:
    """Of the names of its containers and volumes."""
    return f"trialyard-{owner}-"


def quota(megabytes: int, uid: int = 0, gid: int = 0) -> str:
    return (
        f"nosuid,nodev,size={megabytes}m,nr_inodes={megabytes * FILES_PER_MB},uid={uid + UID},gid={gid + UID},mode=755"
    )
