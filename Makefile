PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

# tests/conftest.py says how many processes `auto` is. Neighbouring tests stay in one, and so share fixtures.
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

.PHONY: run test check compile lint docs reference pictures benchmarks-setup lock

run: .venv/installed
	$(BIN)/whytree serve --demo --port $(PORT)

test: compile .venv/old-onnxruntime
	$(PYTEST) --durations 10

check: lint compile
	$(PYTEST) --quiet -m 'not slow'

# With a cold cache, every process of the tests would compile the same kernels at once.
compile: .venv/installed-test
	$(BIN)/whytree compile

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djlint service --check
	$(BIN)/lint-imports
	$(BIN)/mypy

# Builds the manual into site/, and fails on a broken link.
docs: .venv/installed-docs
	$(BIN)/mkdocs build

reference: .venv/installed
	$(BIN)/python -m manual.reference

pictures: .venv/installed-test
	$(BIN)/python -m manual.pictures

benchmarks-setup: .venv/installed-benchmarks

# Needs uv, which can resolve for every supported Python at once.
lock:
	uv pip compile --quiet --upgrade --universal --python-version 3.11 --no-header --no-annotate \
		--extra test --extra docs pyproject.toml --output-file constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "whytree needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# Exports are also tested on the oldest onnxruntime that can load them. Where it has no build, those tests skip.
.venv/old-onnxruntime: | .venv/installed-test
	-$(BIN)/python -m pip install --quiet --no-deps --target $@ onnxruntime==1.21.0

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[onnx]'
	@touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@ .venv/installed
