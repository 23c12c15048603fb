"""Gathers all that a declaration names. This changes nothing in the arena."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from oracles.records import CHECKOUT, is_within
from orchestrator.arena import issues, trees
from orchestrator.arena.declaration import Declaration, Source
from orchestrator.arena.downloads import download, sha256_of
from orchestrator.arena.trees import Git, Tree
from orchestrator.campaign.host import Host
from orchestrator.campaign.sources import dockerfile_context, require_public
from orchestrator.errors import Refusal
from orchestrator.sandbox import recipes
from orchestrator.sandbox.environments import environment
from orchestrator.sandbox.files import listing
from orchestrator.sandbox.recipes import Base, Recipe
from orchestrator.tasks.documents import read_text
from orchestrator.tasks.fixtures import MAX_PROMPT

PREFACE = f"""Fix the problem below in the repository at {CHECKOUT}. There is no network. Your work is the files as you
leave them there: you need not commit, and new files that the repository ignores do not count."""


@dataclass(frozen=True)
class Materials:
    title: str
    base: Tree
    reference: Tree
    files: dict[str, bytes]  # as they go into the case's folder: prompt.md, oracle/, probe/ and issue.json
    preparation: dict[str, Any]

    def under(self, folder: str) -> dict[str, bytes]:
        return {name.partition("/")[2]: data for name, data in self.files.items() if name.startswith(f"{folder}/")}


def gather(name: str, declared: Declaration, host: Host) -> Materials:
    assert declared.base and declared.reference
    files, git = scripts(declared), Git(host.environment)
    title, files = describe(declared, host, files)
    with host.step(f"Reading the sources of {name}"):
        base = read_source(declared.base, git, host, {})
        reference = read_source(declared.reference, git, host, base)
    overlay = git.read_folder(folder_at(declared.overlay)) if declared.overlay else {}
    if taken := overlay.keys() & base.keys():
        raise Refusal(f"the overlay would replace {min(taken)}, and may only add files; give that one another name")
    base, reference = (trees.require_consistent(tree | overlay, "the overlay") for tree in (base, reference))
    oracle = Path(str(declared.oracle)).read_bytes()
    if holder := next((path for path, (_, content) in base.items() if content and content == oracle), None):
        raise Refusal(f"the agent could read the oracle at {holder}; choose a base without it, or another oracle")
    preparation = {
        "base": pins(declared.base),
        "reference": pins(declared.reference),
        "upstream_base_commit": declared.base.commit,
        "upstream_reference_commit": declared.reference.commit,
        **{f"upstream_{key}": value for key, value in declared.upstream.items()},
        "test_overlay_sha256": {ascii(path)[1:-1]: sha256(data).hexdigest() for path, (_, data) in overlay.items()},
    }
    return Materials(title or name, base, reference, files, preparation)


def folder_at(path: str) -> Path:
    if not Path(path).is_dir():
        raise Refusal(f"{path} is not a folder; name the folder that holds the files")
    return Path(path)


def pins(source: Source) -> dict[str, Any]:
    table = source.model_dump(exclude_defaults=True)
    return table | {key: trees.without_secrets(table[key]) for key in ("git", "url") if "://" in table.get(key, "")}


def scripts(declared: Declaration) -> dict[str, bytes]:
    def script(path: str | Path) -> bytes:
        return read_text(Path(path)).encode()

    own = {"oracle.py": declared.oracle, "inputs.py": declared.inputs}
    helpers = {Path(path).name: script(path) for path in declared.helpers}
    files = {f"oracle/{name}": data for name, data in helpers.items()}
    files |= {f"oracle/{name}": script(path) for name, path in own.items() if path}
    if declared.probe:
        probe = Path(declared.probe)
        files |= {f"probe/{name}": data for name, data in helpers.items()}
        room = trees.Room(probe)
        for name in listing(probe) if probe.is_dir() else ():
            room.take((probe / name).stat().st_size)
            files[f"probe/{name}"] = (probe / name).read_bytes()
        files["probe/probe.py"] = script(probe / "probe.py" if probe.is_dir() else probe)
        if any(
            name.startswith("probe/") and script_is(data, files["oracle/oracle.py"]) for name, data in files.items()
        ):
            raise Refusal("candidate code could read the oracle among the probe's files; move it out of them")
    return files


def script_is(data: bytes, script: bytes) -> bool:
    return data.decode("utf-8-sig", "replace").split() == script.decode().split()


def describe(declared: Declaration, host: Host, files: dict[str, bytes]) -> tuple[str | None, dict[str, bytes]]:
    """The title, and the files with the prompt. The agent is not told which issue this is."""
    title = declared.title
    if declared.issue:
        issues.parse_reference(declared.issue)
    if declared.problem:
        problem = read_text(Path(declared.problem)).strip()
    else:
        snapshot = declared.issue_file
        issue = issues.read_issue(Path(snapshot)) if snapshot else issues.fetch_issue(str(declared.issue), host)
        title, problem = title or issue.title[:200], issue.text
        files = {**files, "issue.json": issue.model_dump_json(indent=1).encode()}
    if not problem.strip("# "):
        raise Refusal(f"{declared.problem or 'the issue'} is empty; say what the agent must do")
    tests = declared.test_command and f"To run the project's tests: {declared.test_command}"
    prompt = "\n\n".join(filter(None, (PREFACE, problem, declared.preparation_note, tests))).encode() + b"\n"
    if len(prompt) > MAX_PROMPT:
        raise Refusal(f"the problem is over {MAX_PROMPT} bytes; shorten it, and give it as --issue-file or --problem")
    return title, {**files, "prompt.md": prompt}


def read_source(source: Source, git: Git, host: Host, base: Tree) -> Tree:
    root = source.root
    if source.git:
        tree, root = git.read_commit(source.git, str(source.commit)), root or ""
    elif source.path and Path(source.path).is_dir():
        tree, root = git.read_folder(Path(source.path), () if root else base), root or ""
    elif source.path:
        trees.Room(source.path).take(Path(source.path).stat().st_size)
        if (found := sha256_of(Path(source.path))) != source.sha256:
            raise Refusal(f"the SHA-256 of {source.path} is {found}; if that is the archive you mean, pin it so")
        tree = trees.read_archive(Path(source.path))
    else:
        tree = trees.read_archive(download(source, host.options.cache))
    tree = trees.within(tree, root, "a source of the case")
    if not source.only:
        return tree

    def chosen(path: str) -> bool:
        return any(is_within(path, place.strip("/")) for place in source.only)

    return {p: file for p, file in base.items() if not chosen(p)} | {p: file for p, file in tree.items() if chosen(p)}


def case_image(declared: Declaration, arena: Path, host: Host) -> str:
    """Its id. Agents run in it too, so what goes into it must hold no answer."""
    setting, images, sources = declared.environment, host.images, (declared.base, declared.reference)
    places = [declared.oracle, declared.probe, *(p for source in sources if source for p in (source.path, source.git))]
    secret = [arena.resolve(), *(Path(place) for place in places if place)]
    image: Base = images.named(setting.image) if setting.image else environment(setting.packages, setting.requirements)
    if setting.dockerfile:
        require_public(dockerfile_context(Path(), setting.dockerfile), secret)
        image = recipes.custom(Path(setting.dockerfile), image)
    if setting.support:
        files = listing(require_public(Path(setting.support), secret), "files/")
        image = Recipe("support", recipes.IMAGES / "support.Dockerfile", files, {"BASE": image})
    return image if isinstance(image, str) else images.for_trials(image)
