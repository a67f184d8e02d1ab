# Each target sets up its own environment on first use. Choose another with PYTHON= and VENV=.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/python -m pip install

.PHONY: demo test lint docs wheel-check

demo: $(VENV)/.report
	$(BIN)/python tutorials/quick_start.py

test: $(VENV)/.test
	$(BIN)/python -m pytest -n auto --dist worksteal $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/.doc
	$(BIN)/sphinx-build -W --keep-going -q docs docs/_build/html

# Runs the main job and the command from a built wheel, away from the sources.
wheel-check: $(VENV)/.report
	rm -rf dist
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .
	$(BIN)/python -m pip install --quiet --no-deps --target dist/installed dist/*.whl
	cd dist/installed && $(abspath $(BIN))/python -c "import scjgn; \
		assert 'installed' in scjgn.__file__; adata = scjgn.datasets.simulate(); \
		adata.write_h5ad('counts.h5ad'); \
		scjgn.tl.joint_network(adata, 'condition'); assert len(scjgn.get.edges(adata))"
	cd dist/installed && PYTHONPATH=. bin/scjgn run counts.h5ad --groupby condition --out results \
		--quiet && test -s results/report.html

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --quiet --editable .
	touch $@

$(VENV)/.%: $(VENV)/.base
	$(INSTALL) --quiet --editable ".[$*]"
	touch $@
