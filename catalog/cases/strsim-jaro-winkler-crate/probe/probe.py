"""Builds probe.rs against the candidate, as a crate that depends on it would."""

import json
import subprocess
import sys
from pathlib import Path

Path("Cargo.toml").write_text(f"""
[workspace]
[package]
name = "probe"
version = "0.0.0"
edition = "2021"
[[bin]]
name = "probe"
path = "probe.rs"
[dependencies]
strsim = {{ path = {json.dumps(sys.argv[1])} }}
[profile.dev]
debug = false
incremental = false
""")
questions = "".join(f"{question}\n" for question in json.load(sys.stdin))
sys.exit(subprocess.run(["cargo", "run", "--offline", "--quiet"], input=questions.encode(), check=False).returncode)
