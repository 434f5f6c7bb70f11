PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SUDO := $(shell [ "$$(id -u)" = 0 ] || echo sudo)

.PHONY: install demo test test-faults test-wheel lint builtin openmp system-packages

install: $(VENV)/.installed openmp

demo: $(VENV)/.installed-demo openmp
	$(BIN)/metaloom demo

test: $(VENV)/.installed-test system-packages
	$(BIN)/pytest --numprocesses 2 $(TESTS)

# These wait for leases to run out, so several run at once.
test-faults: $(VENV)/.installed-test system-packages
	$(BIN)/pytest --numprocesses 3 tests/faults

# Installs a built wheel, or SOURCE such as a git URL, with no extras, outside the checkout.
test-wheel: system-packages
	set -e; home=$$(mktemp -d); trap 'rm -rf "$$home"' EXIT; \
	$(PYTHON) -m venv $$home; \
	$(if $(SOURCE),,$$home/bin/pip wheel --quiet --no-deps --wheel-dir $$home .;) \
	$$home/bin/pip install --quiet $(or $(SOURCE),$$home/*.whl) hypothesis playwright pytest-timeout; \
	$$home/bin/pytest -p no:cacheprovider tests/installed

# mypy finds the package through a link, as its directories are not under one named `metaloom`.
lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p $(VENV)/typing && ln -sfn "$(CURDIR)" $(VENV)/typing/metaloom
	MYPYPATH=$(VENV)/typing $(BIN)/mypy
	PYTHONPATH=$(VENV)/typing $(BIN)/lint-imports

# Rebuilds the meta-data that ships in the package. It takes hours, and resumes if stopped.
builtin: $(VENV)/.installed
	$(call collect-builtin,classification,wide,uci csv classification-extra,98m,101m)
	$(call collect-builtin,regression,wide-regression,regression regression-extra,46m,48m)

# The arguments: task, portfolio, directories in DATA, the datasets' CPU budget, and the total one.
define collect-builtin
	for phase in "--no-datasetoids --cpu-budget $4" "--datasetoids --cpu-budget $5"; do \
		$(BIN)/metaloom collect $(addprefix $(or $(DATA),$(error set DATA to the data directory))/,$3) \
			--task $1 --portfolio $2 --folds 3 --time-limit 60s --campaign build/$1 $$phase || exit; \
	done
	$(BIN)/metaloom export --campaign build/$1 --format packed --out scheduler/builtin/$1
endef

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Metaloom needs Python 3.15 or newer; try make PYTHON=python3.15")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@ $(VENV)/.installed

# LightGBM needs the system's OpenMP library. Only the wide portfolios need LightGBM, so a failure
# here does not stop the installation.
openmp:
	-@if command -v apt-get >/dev/null; then \
		dpkg -s libgomp1 >/dev/null 2>&1 || { $(SUDO) apt-get update -qq && $(SUDO) apt-get install -y -qq libgomp1; }; \
	elif command -v brew >/dev/null; then brew list libomp >/dev/null 2>&1 || brew install libomp; \
	elif command -v dnf >/dev/null; then rpm -q libgomp >/dev/null || $(SUDO) dnf install -y libgomp; fi

# The tests start a real Redis, open Flower in a real browser, join network namespaces,
# make a certificate and check the compose file.
system-packages: openmp
	@missing=""; \
	command -v redis-server >/dev/null || missing="redis-server"; \
	if command -v apt-get >/dev/null; then \
		command -v chromium >/dev/null || command -v google-chrome >/dev/null || missing="$$missing chromium"; \
		command -v ip >/dev/null || missing="$$missing iproute2"; \
		command -v openssl >/dev/null || missing="$$missing openssl"; \
		command -v docker-compose >/dev/null || docker compose version >/dev/null 2>&1 || missing="$$missing docker-compose"; \
	fi; \
	[ -n "$$missing" ] || exit 0; \
	echo "The tests need these programs; installing them from the system's packages:" $$missing; \
	if command -v apt-get >/dev/null; then \
		$(SUDO) apt-get update -qq && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $$missing; \
	elif command -v brew >/dev/null; then brew install redis; \
	elif command -v dnf >/dev/null; then $(SUDO) dnf install -y /usr/bin/redis-server; \
	else echo "No known package manager: install redis-server, then run make test again." >&2; exit 1; fi
