# The first of these that is Python 3.11 or later; `make PYTHON=...` chooses another.
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)
BIN := .venv/bin
# Browser tests mostly wait, so two files run at a time. Idle threads must then give their core up.
PYTEST_IN_PAIRS := OMP_WAIT_POLICY=passive PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: compile demo docs lint test test-fast test-install

demo: .venv/installed-all
	$(BIN)/phonebeam app $(ARGS)

docs: .venv/installed-dev
	$(BIN)/python docs/build_api.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

compile: .venv/installed-dev
	$(BIN)/phonebeam decode --phonemes "HH AH L OW"
	$(BIN)/phonebeam transducer sample --lm bundled-ngram > /dev/null

# Compiling beside mypy saves each of pytest's processes from doing it.
test: .venv/installed-dev
	$(MAKE) --jobs 2 lint compile
	$(PYTEST_IN_PAIRS)

test-fast: .venv/installed-dev
	HF_HUB_OFFLINE=1 $(BIN)/pytest -q -m "not slow and not install" --ignore tests/app/web --ignore tests/llm

test-install: .venv/installed-dev
	$(PYTEST_IN_PAIRS) -m install tests/test_install.py tests/app/commands/test_space.py

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Phonebeam needs Python 3.11 or later: make PYTHON=/path/to/python" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable ".[$*]"
	touch $@
