PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test neural lint wheel corpora models bench spark clean

# Set up, and segment a sentence.
demo: $(VENV)/.installed
	@echo 我们在图书馆学习中文 | $(BIN)/hmmseg segment

test: $(VENV)/.dev $(VENV)/.pku
	$(BIN)/python -m pytest -q

# Test the teacher, on a tiny encoder that the tests make.
neural: $(VENV)/.dev $(VENV)/.neural $(VENV)/.pku
	$(BIN)/python -m pytest -q tests/teacher/test_*.py

lint: $(VENV)/.dev $(VENV)/.neural
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Build dist/, check that it holds no research-only data, and use the wheel outside the checkout.
wheel: $(VENV)/.dev
	rm -rf dist
	$(BIN)/python -m build --quiet
	PYTHONPATH=. $(BIN)/python .ci/check_distributions.py dist/*
	PYTHON=$(PYTHON) .ci/check-install dist/*.whl

corpora: $(VENV)/.data
	$(BIN)/python corpora/fetch.py

# Rebuild the package's data files. For example: make models DATA=directory ARGS=ud
models: corpora $(VENV)/.dev $(VENV)/.neural
	$(if $(DATA),,$(error give DATA=directory; models/README.md lists its files))
	$(BIN)/python models/build_characters.py
	$(BIN)/python -m models.build_stop_words "$(DATA)/teaching/labelled"
	$(BIN)/python -m models.build "$(DATA)" $(ARGS)

# For example: make bench DATA=directory ARGS="accuracy models"
bench: $(VENV)/.bench $(VENV)/.pku
	$(BIN)/python -m benchmarks $(if $(DATA),--data "$(DATA)") $(ARGS)

# Run the documented recipe on local PySpark, which needs Java 17 or later.
spark: $(VENV)/.dev $(VENV)/.spark
	$(BIN)/python -m pytest -q -m spark

clean:
	rm -rf $(VENV) dist .mypy_cache .pytest_cache .ruff_cache

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP_INSTALL) --editable .
	@touch $@

$(VENV)/.pku: $(VENV)/.installed models/pku/pyproject.toml
	$(PIP_INSTALL) --editable ./models/pku
	@touch $@

$(addprefix $(VENV)/.,data dev neural bench spark): $(VENV)/.%: $(VENV)/.installed
	$(PIP_INSTALL) --editable '.[$*]'
	@touch $@
