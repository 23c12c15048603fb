"""Writes a small task that qualifies as it is, for its author to change."""

from pathlib import Path

from orchestrator.errors import Refusal

FILES = {
    "fixture.py": '''"""Builds the repository, and says what must be true at the end. It serves both Git and Oak."""


def build(repo, rng):
    # Draw all that varies from rng, which is seeded by the variant.
    old = f"1.{rng.randint(0, 49)}"
    new = f"2.{rng.randint(0, 49)}"
    repo.facts["version"] = new  # {{version}} in prompt.md, and $version in solution.sh

    repo.write("README.md", "# Example\\n")
    repo.write("VERSION", f"{old}\\n")
    repo.write("releases/current.md", f"# {old}\\n")
    repo.link("releases/latest.md", "current.md")
    repo.commit("Start")

    # Other branches, and whatever is not committed, must survive.
    repo.switch("experiment")
    repo.write("idea.txt", "Not ready.\\n")
    repo.commit("Try an idea")
    repo.switch("work")
    repo.write("README.md", "# Example\\n\\nAn edit that is not committed.\\n")
    repo.write("notes.txt", "A file that is not tracked.\\n")

    # How the committed tree must differ at the end. All else must stay as it is.
    repo.expect("VERSION", f"{new}\\n")
    repo.expect("releases/current.md", f"# {new}\\n")

    # Or ask for facts, in a file with lines of `name: value`:
    #     repo.expect_answer("ANSWER.txt", previous=old)
    # Or let any code pass that turns these inputs into these outputs:
    #     repo.allow("double.py")
    #     repo.expect_output("python3 double.py", {"21\\n": "42\\n", "350\\n": "700\\n"})
''',
    "prompt.md": "Release version {{version}}: put that number in place of the old one, in `VERSION` and in\n"
    "`releases/current.md`.\n",
    "solution.sh": """# The reference solution. It runs in `sh -e`, in the checkout, and no real agent sees it.
echo "$version" >VERSION
echo "# $version" >releases/current.md
vcs_commit "Release $version" VERSION releases
""",
    "alternative.sh": """# Optional: a correct solution of another shape, which must pass too.
old=$(cat VERSION)
for file in releases/current.md VERSION; do
    sed -i "s/$old/$version/" "$file"
    vcs_commit "Put $version in $file" "$file"
done
""",
}


def scaffold(folder: Path) -> None:
    """Overwrites nothing."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refusal(f"{folder} exists and is not an empty folder; name a new one")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in FILES.items():
        (folder / name).write_text(text, encoding="utf-8")
