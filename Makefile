# ONNX Runtime and constriction have no builds for Python 3.15 yet.
PYTHON ?= python$(shell cat .python-version)
VENV := .venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
export DVC_NO_ANALYTICS := 1
export MLFLOW_DISABLE_TELEMETRY := true

# The oldest published release of each version of Kubeflow Pipelines that the compiled pipeline must suit.
KFP_DEFINITIONS := $(addprefix build/kfp-definitions/,2.15.0 2.16.0 2.17.0 2.18.2)

.PHONY: run test install lint ui kfp-definitions

run: $(VENV)/.runnable
	@# Without git, as in a source archive, DVC must be told not to look for it.
	@if [ ! -e .git ]; then $(VENV)/bin/dvc config --local core.no_scm true; fi
	$(VENV)/bin/dvc repro
	@echo "The report is at $(CURDIR)/reports/index.html"

test: install kfp-definitions
	@# Tests start hundreds of processes, which under PYTHONDONTWRITEBYTECODE would each compile the source.
	$(VENV)/bin/python -m compileall -q src
	$(VENV)/bin/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

lint: install
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache --no-logo

ui: $(VENV)/.runnable
	$(VENV)/bin/hyperinr ui

kfp-definitions: $(KFP_DEFINITIONS)

build/kfp-definitions/%: | $(VENV)/.installed
	$(VENV)/bin/pip install --quiet --no-deps --no-compile --target $@ kfp-pipeline-spec==$* kfp-kubernetes==$*

install: $(VENV)/.installed

# Running needs only the pipeline. The tests also need Kubeflow's SDK, the linters and a browser driver.
$(VENV)/.runnable: EXTRA := pipeline
$(VENV)/.installed: EXTRA := dev
$(VENV)/.runnable $(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info[:2] == (3, 14) or sys.exit("hyperinr needs Python 3.14: make PYTHON=python3.14")'
	[ -x $(VENV)/bin/pip ] || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install -c constraints.txt -e '.[$(EXTRA)]'
	touch $@ $(VENV)/.runnable
