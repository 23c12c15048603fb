"""The --ray option."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

import click

from orchestrator.cli import options
from orchestrator.errors import Refusal

if TYPE_CHECKING:
    from orchestrator.campaign.host import Host
    from orchestrator.campaign.venue import Opener

option = click.option("--ray", metavar="HOST:PORT", help="Run the trials on the Ray cluster that has this head.")


@contextmanager
def cluster_at(address: str | None, host: "Host") -> Iterator["Opener | None"]:
    if address is None:
        yield None
        return
    if not find_spec("ray"):
        raise Refusal("--ray needs Ray; install it with `pip install 'trialyard[ray]'`, here and on every node")
    # Under `uv run`, Ray would upload the working folder to every node, with any .env file in it.
    os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
    # After 60 s without its head, Ray would end this process with status 1. The pool notices sooner, once it is open.
    os.environ["RAY_gcs_rpc_server_reconnect_timeout_s"] = str(7 * 86400)  # noqa: SIM112
    os.environ["RAY_NUM_REDIS_GET_RETRIES"] = "2"  # Ray's 20 tries at a port that is not a head's take 14 minutes
    from orchestrator.cluster.address import require_head, require_node

    require_head(address)
    require_node(address)
    from orchestrator.cluster.node import Node
    from orchestrator.cluster.pool import pool
    from orchestrator.cluster.wiring import join

    with redirect_stdout(sys.stderr):  # Ray prints its warnings among the results
        with host.step(f"Joining the Ray cluster at {address}"):
            join(address)
        yield partial(pool, host, partial(Node, options.this_host))


def leave(status: int) -> None:
    """Exits at once if Ray was joined. Its threads and its own farewell would wait for a head that has died."""
    if (ray := sys.modules.get("ray")) and ray.is_initialized():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
