PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint install prerequisites

run: install
	@$(BIN)/chatapp $(ARGS)

test: .venv/.dev
	$(BIN)/pytest $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.installed

prerequisites:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
		|| { echo "chatapp needs Python 3.11 or later: install it, or name it with PYTHON=python3.12." >&2; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null \
		|| { echo "chatapp needs Python's venv module: on Debian and Ubuntu, install python3-venv." >&2; exit 1; }
	@command -v $(firstword $(CXX)) >/dev/null \
		|| { echo "chatapp needs a C++ compiler to build llama.cpp: install g++ or clang." >&2; exit 1; }

.venv/.installed: pyproject.toml
	@$(MAKE) --no-print-directory prerequisites
	@echo "Installing into .venv. The first build of llama.cpp takes several minutes."
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -e .
	@$(BIN)/python -m compileall -q chatapp
	@touch $@

.venv/.dev: .venv/.installed
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -e '.[dev]'
	@touch $@
