# The first of these that is Python 3.11 or 3.12; `make PYTHON=...` chooses another.
PYTHON ?= $(shell for python in python3 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])' 2>/dev/null \
	&& echo $$python && break; done)
BIN := .venv/bin

.PHONY: demo test test-install

demo: .venv/installed-all
	$(BIN)/phonebeam app $(ARGS)

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

test-install: .venv/installed-dev
	$(BIN)/pytest -m install tests/test_install.py

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Phonebeam needs Python 3.11 or 3.12: make PYTHON=/path/to/python" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable ".[$*]"
	touch $@
