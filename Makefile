# Each target sets up what it needs in .venv. Set-up writes to stderr and recipes are not echoed,
# so a program's last line is the last line of stdout.
MAKEFLAGS += --no-print-directory
.SILENT:
.NOTPARALLEL:
.PHONY: install demo lint test test-installs agentdojo bench chaos lock

PYTHON ?= python3
DATA ?= ../shared/data/agentdojo
ACTIONS ?= 100000

BIN := .venv/bin
PINS := requirements/dev.txt

install: .venv/installed-local

demo: .venv/installed-local
	$(BIN)/holdgate demo

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile

test-installs: .venv/installed-dev
	$(BIN)/pytest -m installs tests/installs

agentdojo: .venv/installed-dev
	$(BIN)/python -m benchmarks.agentdojo "$(DATA)"

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.compare

chaos: .venv/installed-dev
	$(BIN)/python -m tests.chaos --actions $(ACTIONS)

lock: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate \
		--custom-compile-command "make lock" --output-file $(PINS) pyproject.toml

$(BIN)/pip:
	$(PYTHON) -m venv .venv >&2

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check uv >&2

# uv is much the faster, but only pip knows of a mirror or a certificate named in pip's settings.
.venv/installed-%: pyproject.toml $(PINS) | $(BIN)/uv
	echo "Installing holdgate[$*] into .venv" >&2
	$(BIN)/uv pip install --quiet --python .venv --constraint $(PINS) --editable ".[$*]" >&2 \
		|| $(BIN)/pip install --quiet --constraint $(PINS) --editable ".[$*]" >&2
	touch $@
