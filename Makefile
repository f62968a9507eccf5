PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo lab test test-all lint api notebooks gpu-check

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[test]"
	touch $@

demo: .venv/ready
	mkdir -p output
	$(BIN)/papermill notebooks/00-quickstart.ipynb output/00-quickstart.ipynb --log-output --no-progress-bar
	@echo "The executed notebook is output/00-quickstart.ipynb"

# It serves the whole checkout, since the notebooks link to docs/. In a container the user is often root.
lab: .venv/ready
	$(BIN)/jupyter lab --allow-root --LabApp.default_url=/lab/tree/notebooks/00-quickstart.ipynb \
		--ContentsManager.pre_save_hook=reproduction.lab.keep_unedited

gpu-check: .venv/ready
	$(BIN)/python -m reproduction.gpu_check

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The API reference, from the docstrings.
api: .venv/ready
	$(BIN)/pdoc --docformat google --output-directory output/api $$($(BIN)/python -c "import kgalign as k, pkgutil; print(*(m.name for m in pkgutil.walk_packages(k.__path__, 'kgalign.') if '__' not in m.name and m.name.count('.') == 1))") kgalign

test: lint api
	$(BIN)/pytest -m "not slow"
	$(BIN)/pytest --nbval --nbval-current-env notebooks

test-all: test
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[test-all]"
	$(BIN)/pytest -m slow

# Stores fresh outputs in the notebooks and renders results/ and the manual's tables, all from the committed records.
notebooks: .venv/ready
	$(BIN)/jupyter nbconvert --to notebook --execute --inplace --ExecutePreprocessor.record_timing=False --ExecutePreprocessor.store_widget_state=False notebooks/*.ipynb
	$(BIN)/kgalign reproduce --output-dir results
	$(BIN)/python -m reproduction.manual
