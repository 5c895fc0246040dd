# Each target makes its own virtual environment, and needs only Python 3.11 or newer.
PYTHON ?= python3
VENVS ?= .venv

.PHONY: cases test lint

cases: $(VENVS)/cases/ready
	$(VENVS)/cases/bin/pytest cases/ -n 8 $(ARGS)

test: $(VENVS)/test/ready
	$(VENVS)/test/bin/pytest tests/ -n auto $(ARGS)

lint: $(VENVS)/test/ready
	$(VENVS)/test/bin/ruff check .
	$(VENVS)/test/bin/ruff format --check .
	$(VENVS)/test/bin/mypy
	$(VENVS)/test/bin/lint-imports

$(VENVS)/test/ready: EXTRAS = [test,lint]
# The example is copied into the environment, for `replayer init --example`.
$(VENVS)/test/ready: $(wildcard conftest.py cases/*.yaml cases/*/*.md demo/*.* demo/*/*.json issues/*.yaml skills/*/*.md)

$(VENVS)/%/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --editable '.$(EXTRAS)'
	touch $@
