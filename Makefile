# Every target makes the environment that it needs, in $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet

.PHONY: demo test test-all lint models install-torch

demo: $(VENV)/.core  ## The whole loop in the simulator.
	$(BIN)/skytile demo $(ARGS)

test: $(VENV)/.core  ## The everyday tests. Those that need torch or ../shared skip without them.
	$(BIN)/python -m pytest -m "not slow" $(ARGS)

test-all: install-torch models  ## Every test, the slow ones included.
	$(BIN)/python -m pytest $(ARGS)

lint: $(VENV)/.core
	$(PIP) install --group lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

models:  ## Two COCO checkpoints (AGPL-3.0) that the export tests use.
	if [ -f ../shared/get-test-models ]; then bash ../shared/get-test-models .models; fi

install-torch: $(VENV)/.torch

$(VENV)/.core: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(PIP) install "pip>=25.1"
	$(PIP) install --editable . --group test $(PINS)
	$(BIN)/python scripts/mend_opencv.py
	touch $@

$(VENV)/.torch: $(VENV)/.core
	$(PIP) install --editable ".[torch]"
	$(BIN)/python scripts/mend_opencv.py
	touch $@
