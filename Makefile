# `make report` and `make lab` need only Python 3.11+; each target installs what it needs in .venv.
PYTHON ?= python3
VENV ?= .venv
NOTEBOOKS ?= embedding
ARGS ?=

BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable

.PHONY: report lab test lint test-python test-notebooks test-paddle benchmark screenshot help

report: $(VENV)/.base  ## Run NOTEBOOKS headless into reports/ (NOTEBOOKS= for all)
	$(BIN)/lpexplore report $(NOTEBOOKS) $(ARGS)

lab: $(VENV)/.base  ## Open the embedding notebook live in JupyterLab
	$(BIN)/lpexplore lab $(ARGS)

test: lint test-python test-notebooks  ## Everything that CI runs

lint: $(VENV)/.test  ## ruff and mypy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-python: $(VENV)/.test  ## pytest, on every core
	$(BIN)/pytest --numprocesses auto --dist worksteal $(ARGS)

test-notebooks: $(VENV)/.test  ## Run every notebook; their cells assert their findings
	$(BIN)/lpexplore report

# Paddle is large and pins its dependencies, so it gets an environment of its own.
test-paddle: VENV := $(VENV)-paddle
test-paddle:  ## The tests that need PaddlePaddle
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --editable '.[paddle]' pytest
	$(VENV)/bin/python -c 'import paddle'
	$(VENV)/bin/pytest -m paddle $(ARGS)

benchmark: $(VENV)/.test  ## Every figure beside its peer (ARGS="compare sweeps" for some)
	$(BIN)/python -m benchmarks $(ARGS)

screenshot: $(VENV)/.test  ## Regenerate the README's pictures; needs Chromium
	$(BIN)/python -m benchmarks.screenshot

help:  ## This list
	@sed -n 's/^\([a-z-]*\):.*  ## /\1	/p' Makefile | expand -t 18

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "lpexplore needs Python 3.11 or later; choose one with make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/pip
	@echo "Installing lpexplore into $(VENV); the first time takes a minute or two."
	$(INSTALL) .
	@touch $@

# The cuda12 extra brings NVRTC, so that the kernels are compiled for a GPU even without one.
$(VENV)/.test: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[test,cuda12]'
	@touch $(VENV)/.base $@
