"""What the Engine must report of a container. It is written apart from the policy that it checks."""

from typing import Any

from orchestrator.sandbox.policy import MIB, SHM_MB, Role
from orchestrator.sandbox.workspace import Layout

UNSET = (
    "Privileged",
    "CapAdd",
    "Binds",
    "VolumesFrom",
    "Devices",
    "DeviceRequests",
    "PidMode",
    "UTSMode",
    "PortBindings",
)


def objections(container: dict[str, Any], layout: Layout, role: Role = "agent") -> dict[str, list[str]]:
    """By probe."""
    limits, host = layout.rules.limits, container["HostConfig"]
    memory = (limits.memory_mb + limits.workspace_mb + 2 * limits.scratch_mb + SHM_MB) * MIB
    volume = container["Name"].strip("/").removesuffix("-agent")
    actual = {name: host.get(name) or None for name in UNSET} | {
        "User": container["Config"]["User"],
        "Image": container["Image"],
        "Mounts": [(mount["Type"], mount.get("Name"), mount["Destination"]) for mount in container["Mounts"]],
        "Log": host["LogConfig"]["Type"],
        "Swap": max(0, host["MemorySwap"] - host["Memory"]),  # -1 where the kernel does not count swap
    }
    expected: dict[str, dict[str, object]] = {
        "inspection": dict.fromkeys(UNSET)
        | {
            "User": "1000:1000",
            "Image": layout.images[role],
            "Mounts": [("volume", volume, "/workspace")],
            "Log": "none",
            "NetworkMode": "none",
            "IpcMode": "private",
            "CapDrop": ["ALL"],
            "SecurityOpt": ["no-new-privileges"],
            "ReadonlyRootfs": True,
            "CpuQuota": round(limits.cpus * 100_000),
            "Runtime": layout.rules.runtime or host["Runtime"],
        },
        "process_limit": {"PidsLimit": limits.pids},
        "memory_limit": {"Memory": memory, "Swap": 0},
    }
    return {
        probe: [f"{name} is {found}" for name, value in table.items() if (found := (host | actual)[name]) != value]
        for probe, table in expected.items()
    }
