# Each target sets up its own environment. It needs make, and uv or any python3 that can install uv.
VENV ?= .venv
DATA ?= ../shared/data
TOOLS ?= ../shared/tools
PYTHON_VERSION := $(shell cat .python-version)
LOCAL_UV := build/uv/bin/uv
UV := $(or $(shell command -v uv),$(LOCAL_UV))
BIN := $(VENV)/bin
INSTALL := $(UV) pip install --quiet --upgrade --python $(BIN)/python

.PHONY: install demo test lint docs analyses

install: $(VENV)/.installed
	@echo "Installed. Run: . $(BIN)/activate"

demo: $(VENV)/.installed
	$(BIN)/bias-bayes demo --overwrite

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/ty check --python $(VENV)
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/.installed-dev
	$(BIN)/mkdocs build --strict

# Reruns every published table and redraws the figures, which takes hours: see analyses/README.md.
analyses: $(VENV)/.installed-dev
	$(INSTALL) --editable '.[benchmarks]'
	PATH="$(abspath $(BIN)):$$PATH" analyses/rerun.sh "$(DATA)" "$(TOOLS)"

$(LOCAL_UV):
	@python3 -m venv build/uv && build/uv/bin/python -m pip install --quiet --disable-pip-version-check uv \
		|| { echo "python3 could not install uv. Install uv, and run make again." >&2; exit 1; }

# uv finds the interpreter that .python-version names, or downloads it.
$(VENV)/pyvenv.cfg: .python-version | $(UV)
	@$(UV) venv --quiet --clear --python $(PYTHON_VERSION) $(VENV) \
		|| { echo "uv could not find or download Python $(PYTHON_VERSION). Install it, and run make again." >&2; exit 1; }

$(VENV)/.installed: pyproject.toml $(VENV)/pyvenv.cfg
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml $(VENV)/pyvenv.cfg
	$(INSTALL) --editable '.[dask,dev,dinov2,docs,heic,video]'
	@touch $@
