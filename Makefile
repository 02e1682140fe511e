BIN := .venv/bin
# PYTHON=path names the interpreter. Otherwise the first of these that is new enough runs the installer.
PYTHONS := $(if $(PYTHON),"$(PYTHON)",$(BIN)/python python3.15 python3)
INSTALL = \
	for python in $(PYTHONS); do \
		"$$python" -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null \
			&& exec "$$python" -m scripts.install $(if $(BACKEND),--backend "$(BACKEND)") $(1); \
	done; \
	echo "chatapp needs Python 3.15 or later: install it, or name it with PYTHON=/path/to/python3.15." >&2; \
	exit 1

.PHONY: run test lint install install-dev tmux
# Two installers must not write to .venv at once.
.NOTPARALLEL:

run: install
	@$(BIN)/chatapp $(ARGS)

test: tmux install-dev
	$(BIN)/pytest $(ARGS)

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install:
	@$(call INSTALL)

install-dev:
	@$(call INSTALL,--dev)

tmux:
	@command -v tmux >/dev/null \
		|| { echo "The tests drive the app in a real terminal: install tmux (apt install tmux, brew install tmux)." >&2; exit 1; }
