"""Finds and removes what dead controllers left on the Engine."""

from contextlib import suppress

from docker.errors import NotFound

from orchestrator.sandbox import policy
from orchestrator.sandbox.engine import Engine, asking


def idle_owners(engine: Engine) -> dict[str, str]:
    """Owners that have something on the Engine and nothing running, with their campaign folders."""
    filters = {"label": policy.OWNER}
    with asking("list containers and volumes"):
        volumes = engine.api.volumes(filters)["Volumes"] or []
        containers = engine.api.containers(all=True, filters=filters)
    owners = {item["Labels"][policy.OWNER]: item["Labels"].get(policy.FOLDER, "") for item in volumes + containers}
    busy = {container["Labels"][policy.OWNER] for container in containers if container["State"] == "running"}
    return {owner: folder for owner, folder in owners.items() if owner not in busy}


def remove(engine: Engine, owner: str) -> list[str]:
    filters, names = {"label": f"{policy.OWNER}={owner}"}, []
    with asking("remove leftover containers and volumes"):
        for container in engine.api.containers(all=True, filters=filters):
            with suppress(NotFound):
                if container["State"] == "removing":  # a dead controller's last request
                    engine.api.wait(container["Id"], condition="removed")
                else:
                    engine.api.remove_container(container["Id"], v=True, force=True)
            names += [name.lstrip("/") for name in container["Names"] or []]
        for search in filters, {"name": policy.prefix(owner)}:  # an Engine that is killed can lose a volume's labels
            for volume in engine.api.volumes(search)["Volumes"] or []:
                with suppress(NotFound):
                    engine.api.remove_volume(volume["Name"])
                names.append(volume["Name"])
    return names
