"""A case's problem: a text, or the snapshot of an issue, from a file or from GitHub's API."""

import json
import re
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from pydantic import BaseModel, ValidationError

from orchestrator.campaign.host import Host
from orchestrator.errors import Refusal
from orchestrator.plan.providers import is_loopback
from orchestrator.tasks.documents import read_text

API = "https://api.github.com"
LATEST_COMMENTS, PAGE = 20, 100
MAX_REPLY, SECONDS = 32 << 20, 30


class Comment(BaseModel):
    body: str | None = None


class Issue(BaseModel):
    """What is kept of an issue. The API gives the number of its comments, and a snapshot may list them."""

    title: str
    body: str | None = None
    comments: list[Comment | str] | int | None = None

    @property
    def text(self) -> str:
        listed = self.comments if isinstance(self.comments, list) else []
        said = (each if isinstance(each, str) else each.body for each in listed)
        parts = [f"# {self.title}", self.body, *(f"## A comment\n\n{body}" for body in said if body)]
        return "\n\n".join(part.strip() for part in parts if part).replace("\r\n", "\n").replace("\0", "")


def parse_reference(reference: str) -> tuple[str, str]:
    name = r"(?:https://[^/]+/)?(\w[\w.-]*/(?!\.\.?[/#])[\w.-]+)"
    if not (match := re.fullmatch(rf"{name}(?:#|/issues/|/pull/)([0-9]+)/?", reference.strip(), re.ASCII)):
        raise Refusal(f"{reference} does not name an issue; write it as owner/repo#123")
    return match[1], match[2]


def read_issue(path: Path) -> Issue:
    try:
        return Issue.model_validate_json(read_text(path))
    except ValidationError as error:
        problem = error.errors()[0]
        raise Refusal(
            f"{path} is not an issue: {' '.join([*map(str, problem['loc'][:1]), problem['msg']])}. It must be a JSON "
            "object with `title`, `body` and, if wanted, `comments`. For plain text, use --problem."
        ) from error


def fetch_issue(reference: str, host: Host) -> Issue:
    repository, number = parse_reference(reference)
    api = host.environment.get("GITHUB_API_URL", "").rstrip("/") or API
    token = host.take_secret("GH_TOKEN") or host.take_secret("GITHUB_TOKEN")
    if not api.startswith("https://") and not (api.startswith("http://") and is_loopback(api)):
        raise Refusal("GITHUB_API_URL must begin with https://, unless it is on loopback")
    site = re.match(r"https://(?:www\.)?([^/]+)", reference.strip().lower())
    if site and api.split("/")[2].lower() not in (site[1], f"api.{site[1]}"):
        raise Refusal(f"that issue is not on {api}; set GITHUB_API_URL to its server's API, or give --issue-file")
    if not re.fullmatch("[!-~]*", token):
        raise Refusal("the GitHub token holds a space or a character that is not ASCII; export it again")

    def get(path: str) -> Any:
        request = Request(f"{api}/repos/{repository}/issues/{number}{path}")
        request.add_header("Accept", "application/vnd.github+json")
        if token:
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        with urlopen(request, timeout=SECONDS) as reply:
            return json.loads(reply.read(MAX_REPLY))

    try:
        issue = Issue.model_validate_json(json.dumps(get("")))
        count = issue.comments if isinstance(issue.comments, int) else 0
        pages = range(max(0, count - LATEST_COMMENTS) // PAGE + 1, -(-count // PAGE) + 1)
        comments = [each for page in pages for each in get(f"/comments?per_page={PAGE}&page={page}")]
        return Issue.model_validate_json(json.dumps({**dict(issue), "comments": comments[-LATEST_COMMENTS:]}))
    except HTTPError as error:
        remedy = "check its name, set GH_TOKEN, or give --issue-file"
        raise Refusal(f"GitHub answered {error.code} for {reference}; {remedy}") from error
    except (OSError, HTTPException, ValueError, TypeError) as error:
        problem = "the reply is not an issue" if isinstance(error, ValueError | TypeError) else error
        raise Refusal(f"cannot read {reference} from {api}: {problem}. Save it, and give --issue-file.") from error
