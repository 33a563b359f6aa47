# `make demo` and `make test` each set up all that they need, inside .venv/.

PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --disable-pip-version-check --constraint constraints.txt
# A dot for each package that pip fetches, in place of its many lines.
DOTS := awk '/^Collecting/ {printf "."} /^Installing collected/ {printf " unpacking"} {fflush()} END {print ""}'
SHELL := bash
.SHELLFLAGS := -o pipefail -c
TORCH := torch==2.13.0+cpu
TORCH_INDEX := https://download.pytorch.org/whl/cpu
# Two lanes, which take tests in the order of tests/harness/lanes.py. They share the cores, so a test may take longer.
LANES := $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder --timeout 600 --ignore tests/frameworks
BESIDE_LINT := --no-print-directory --jobs 2 lint pytest
# Without bytecode, each lane would rewrite every test module's assertions in each run.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help install demo image test test-oldest test-frameworks test-gpu quick fuzz pytest lint bench soak chaos crds lock clean

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-16s %s\n", $$1, $$2}' Makefile

demo: .venv/.local .venv/.torch ## Start a local cluster and train a PyTorch job on it
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/demo.sh

image: .venv/.image ## Build the image into dist/, with no engine; ARCH='amd64 arm64', PUSH=REGISTRY/NAME[:TAG]
	@$(BIN)/python -m image $(addprefix --arch=,$(ARCH)) $(addprefix --push=,$(PUSH))

install: .venv/.dev .venv/.torch ## Make .venv/ with drover and all that the tests need

# Two clusters at most are alive, so a test that needs both runs beside those that need none.
test: install ## Run every check, on real local clusters
	@$(BIN)/python -m compileall -q src
	@$(MAKE) $(BESIDE_LINT) TESTS='-m "two_clusters or not cluster"'
	$(LANES) tests/cluster -m "not two_clusters" --durations 20

test-oldest: install ## Run the cluster tests on Kubernetes 1.30
	DROVER_TEST_KUBERNETES=1.30 $(LANES) tests/cluster -m "not two_clusters"

test-frameworks: install ## Train with TensorFlow, JAX and Paddle, which are too large for CI
	$(BIN)/pytest tests/frameworks

test-gpu: .venv/.dev ## Check the limiter on this machine's own NVIDIA cards, which must be idle
	@[ -e /dev/nvidia0 ] || { echo 'This machine has no NVIDIA card: there is no /dev/nvidia0.' \
	  'Check that nvidia-smi works here. `make test` runs the same checks on simulated cards.' >&2; exit 1; }
	DROVER_TEST_REAL_CARDS=1 $(BIN)/pytest tests/cluster/test_limiter.py

quick: .venv/.dev ## Run the checks that need no cluster, but for the slow ones
	@$(MAKE) $(BESIDE_LINT) TESTS='--ignore tests/cluster -m "not slow"'

fuzz: .venv/.dev ## Feed the parsers spoilt input, ROUNDS=100 times as much as the tests do
	DROVER_FUZZ_ROUNDS=$(or $(ROUNDS),100) $(BIN)/pytest tests/fuzz --timeout 0

pytest: .venv/.dev
	$(LANES) $(TESTS)

lint: .venv/.dev
	$(BIN)/ruff format --check --quiet
	$(BIN)/ruff check --quiet
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: install ## Measure speed and memory
	@set -e; for each in $(filter-out soak,$(basename $(notdir $(wildcard benchmarks/[a-z]*)))); do \
	  $(BIN)/python -m benchmarks.$$each; done

soak: install ## Watch each component's memory through an hour of churn
	$(BIN)/python -m benchmarks.soak

chaos: .venv/.dev ## Hurt a local cluster while jobs flow and a checker watches; SEED=1, FAULTS=200
	$(BIN)/python -m tests.chaos $(addprefix --seed=,$(SEED)) $(addprefix --faults=,$(FAULTS))

crds: .venv/.dev ## Write the chart's CRDs from the types in src/
	$(BIN)/python -c "from drover.bundled import CHART; from drover.kinds.crds import render; \
	  [(CHART / 'crds' / name).write_text(text) for name, text in render().items()]"

lock: .venv/.dev ## Pin the dependencies of pyproject.toml in constraints.txt; UPGRADE=1 takes the newest
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 --no-annotate \
	  --custom-compile-command 'make lock' $(if $(UPGRADE),--upgrade) --output-file constraints.txt

clean: ## Remove .venv/ and the tools' caches
	rm -rf .venv .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	  { echo 'Drover needs Python 3.11 or later. Name one: make demo PYTHON=python3.12' >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.local .venv/.image .venv/.dev: .venv/.%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo 'Installing Drover and its dependencies into .venv/'
	@$(PIP) --editable '.[$*]' | $(DOTS)
	@$(BIN)/python -m compileall -q src # Pods see the checkout read-only, so they would compile it at every start.
	@touch $@

# PyPI's own build of PyTorch brings gigabytes of CUDA. A mirror may carry the CPU build, so ask there first.
.venv/.torch: | $(BIN)/pip
	@[ "$$(uname -s)" = Linux ] || \
	  { echo 'The local cluster needs Linux: use WSL2 on Windows, or a virtual machine on macOS.' >&2; exit 1; }
	@echo 'Installing the CPU build of PyTorch'
	@$(PIP) '$(TORCH)' 2>/dev/null | $(DOTS) || $(PIP) --extra-index-url $(TORCH_INDEX) '$(TORCH)' | $(DOTS)
	@touch $@
