PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint benchmark

demo: .venv/.installed
	$(BIN)/trialyard demo $(ARGS)

test: .venv/.installed-dev .venv/.compose .venv/.browser .venv/.namespaces
	$(BIN)/trialyard images build --bootstrap
	$(BIN)/pytest --numprocesses 2 --dist loadgroup $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.installed
	$(BIN)/python -m benchmarks.overhead $(ARGS)
	$(BIN)/python -m benchmarks.gateway

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	touch $@ .venv/.installed

# The test of compose.yaml needs Compose 2 or later, which Debian 12 lacks.
.venv/.compose: | $(BIN)/pip
	docker compose version >/dev/null 2>&1 || micromamba create -q -y -p "$(CURDIR)/.venv/compose" -c conda-forge docker-compose \
		|| { echo "The tests need Docker Compose 2 or later. Install it, or micromamba to fetch it." >&2; exit 1; }
	touch $@

# The HTML report is tested in a real browser.
.venv/.browser: | $(BIN)/pip
	command -v chromium-headless-shell >/dev/null || { apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
		apt-get install -qq --no-install-recommends chromium-headless-shell fonts-dejavu-core >/dev/null; } \
		|| { echo "The tests need chromium-headless-shell. Install Debian's package of that name." >&2; exit 1; }
	touch $@

# The cluster's tests make two machines out of network namespaces. Two apt-gets cannot run at once.
.venv/.namespaces: | .venv/.browser
	PATH="$$PATH:/usr/sbin:/sbin" command -v ip >/dev/null || { apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
		apt-get install -qq --no-install-recommends iproute2 >/dev/null; } \
		|| { echo "The tests need the ip command. Install iproute2." >&2; exit 1; }
	touch $@
