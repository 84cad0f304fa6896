PYTHON ?= python3
DEVICE ?= auto
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
READY := .venv/.installed
PYTEST := $(BIN)/python -m pytest --numprocesses=2 --dist=worksteal

.PHONY: install demo test test-slow test-all lint bench bench-gpu wheel-check versions-check

install: $(READY)

$(READY): pyproject.toml
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/python -m ganzoo.train model=bigbigan data=orchard size=small data.resolution=32 minutes=2 metrics=none

test: $(READY)
	$(PYTEST) -m "not slow"

test-slow: $(READY)
	$(PYTEST) -m slow

test-all: $(READY)
	$(PYTEST)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The peer's own requirements are years old, and the benchmark needs only its networks.
bench: $(READY)
	$(BIN)/python -m pip install --quiet --no-deps torch-mimicry==0.1.16
	$(BIN)/python benchmarks/training.py --device $(DEVICE)
	$(BIN)/python benchmarks/jobs.py --device $(DEVICE)
	$(BIN)/python benchmarks/attention.py --device $(DEVICE)
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/reading.py

bench-gpu: $(READY)
	$(BIN)/python benchmarks/gpu.py

wheel-check: $(READY)
	$(BIN)/python .ci/wheel_check.py

versions-check:
	$(PYTHON) .ci/versions_check.py oldest
	$(PYTHON) .ci/versions_check.py newest
