"""The command that exports transcripts."""

from pathlib import Path

import click

from orchestrator.cli import options, reading
from orchestrator.errors import Refusal


@click.command()
@options.campaign_dir
@click.argument("trials", metavar="[TRIAL]...", nargs=-1, shell_complete=options.trial_ids)
@click.option("--output", type=options.FOLDER, required=True, help="The folder for the files, one TRIAL.json each.")
def trajectories(folder: Path, trials: tuple[str, ...], output: Path) -> None:
    """Export transcripts as ATIF trajectories, the format that Harbor reads.

    With no TRIAL, it takes every attempt that ran and has ended.

    \b
    Example:
      trialyard trajectories --campaign-dir results/pilot --output trajectories
    """
    from pydantic_core import to_json

    from orchestrator.analysis.trajectory import trajectory
    from orchestrator.campaign.evidence import read_evidence

    campaign = reading.load(folder)
    campaign.require_exportable()
    attempts = [campaign.find(trial) for trial in trials] or list(campaign.state.attempts.values())
    ended = [(attempt, attempt.row) for attempt in attempts if attempt.started and attempt.row]
    if not ended or len(ended) < len(trials):
        raise Refusal("only a trial that ran and has ended has a transcript; `trialyard show` lists them")
    output.mkdir(parents=True, exist_ok=True)
    for attempt, row in ended:
        kind, path = campaign.plan.manifest.named_agents[row.agent].kind, output / Path(f"{row.trial_id}.json").name
        data = trajectory(row, kind, campaign.plan_sha256, read_evidence(campaign, attempt).texts)
        path.write_bytes(to_json(data, indent=1, ensure_ascii=True) + b"\n")
        click.echo(click.format_filename(path))
