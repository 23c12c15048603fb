"""The job for harnesses that have no fixture: the same solution, in a new repository, and a check."""

from pathlib import Path

TASK = Path(__file__).parent / "many_files"
SOLVE = "set -e\nmkdir -p /workspace/repo\ncd /workspace/repo\ngit init -q\n" + (TASK / "solution.sh").read_text()
CHECK = 'test "$(git -C /workspace/repo ls-tree -r HEAD | wc -l)" = 200'
