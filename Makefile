PYTHON ?= python3
CHROMIUM ?= chromium
BIN := .venv/bin
PINS := requirements/dev.txt

# Two workers leave no core for BLAS's threads. Many tests start Python, which needs its bytecode.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n 2

.PHONY: install peers demo docs picture test test-labs test-torch test-release test-3.13 test-lowest lint pin snapshots fixtures

install: .venv/installed

.venv/installed: pyproject.toml $(PINS)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "labquota needs Python 3.11 or newer: try make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r $(PINS) -e .
	touch $@

demo: install
	$(BIN)/labquota demo --out out/demo

docs: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python -c requirements/extras.txt -r pyproject.toml --extra docs
	$(BIN)/mkdocs build --strict

# The README's pictures. They need a new folder, because a second demo only shows the stored study.
picture: peers
	rm -rf out/picture
	$(BIN)/labquota demo --out out/picture
	$(CHROMIUM) --headless --disable-background-networking --hide-scrollbars --window-size=1040,915 \
		--screenshot=docs/report.png out/picture/report.html
	$(BIN)/python scripts/console_picture.py $(CHROMIUM) docs/console.png

test: install
	$(PYTEST) --dist worksteal

# The optional extras, and pybandits, whose pins need an environment of their own.
peers: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements/extras.txt
	test -x .venv-pybandits/bin/python || $(BIN)/uv venv --quiet --python $(BIN)/python .venv-pybandits
	$(BIN)/uv pip install --quiet --python .venv-pybandits/bin/python -r requirements/pybandits.txt

test-labs: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python -c requirements/extras.txt unitelabs-sila
	.ci/lab-environments
	LABQUOTA_NO_SKIPS=1 $(PYTEST) --dist loadgroup -m real_labs tests/lab_adapters/real_labs tests/scheduler/service/launching

# The optimisers that need PyTorch, which is kept out of the other environments.
test-torch: install
	test -x .venv-torch/bin/python || $(PYTHON) -m venv .venv-torch
	.venv-torch/bin/python -m pip install --quiet --no-compile torch==2.13.0
	$(BIN)/uv pip install --quiet --python .venv-torch/bin/python -c requirements/extras.txt \
		-e '.[baybe,optuna-gp]' torch==2.13.0 baybe==0.15.0 hypothesis pytest pytest-xdist
	LABQUOTA_NO_SKIPS=1 $(subst $(BIN),.venv-torch/bin,$(PYTEST)) -m torch tests/simulations/optimisers

test-release: peers
	.ci/deploy-tools
	LABQUOTA_NO_SKIPS=1 $(PYTEST) --dist worksteal -m release

# What depends on the versions of Python, PyMC, ArviZ and NumPy, and a smoke test of the rest.
SLOW_3.13 := tests/labquota/cli/test_fit.py tests/labquota/cli/test_first_steps.py tests/compatibility \
	tests/scheduler/service/test_whole_study.py
test-3.13: install
	.ci/python-3.13
	LABQUOTA_NO_SKIPS=1 $(subst $(BIN),.venv-3.13/bin,$(PYTEST)) --dist worksteal \
		-m 'not (extras or shared or release)' \
		tests/priors/test_hierarchy.py tests/scheduler/reports/test_export.py tests/simulations/test_agents.py \
		$(if $(QUICK),tests/compatibility/test_snapshots.py,$(SLOW_3.13))

# See CONTRIBUTING.md. FORCE=1 is only for what has not been released.
snapshots: install
	$(BIN)/python -m tests.compatibility.contracts $(if $(FORCE),--force)

fixtures: install
	$(BIN)/python -m tests.compatibility.make_fixtures $(if $(FORCE),--overwrite)

# The demo under the lowest declared versions, and tests of the libraries that it does not use.
# Numba's compiled code is kept apart from that of the pinned version.
test-lowest: export NUMBA_CACHE_DIR = $(CURDIR)/.venv-lowest/numba
test-lowest: install
	.ci/lowest-versions
	.venv-lowest/bin/labquota demo --out .venv-lowest/demo
	.venv-lowest/bin/pytest -q -m 'not (extras or shared or release)' \
		tests/labquota/client tests/labquota_base tests/scheduler/reports/test_export.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

COMPILE := $(BIN)/uv pip compile --quiet --universal --no-header --no-annotate \
	--python $(BIN)/python --python-version 3.11
# Every extra but those that bring PyTorch.
EXTRAS = $(filter-out baybe optuna-gp,$(shell $(BIN)/python -c \
	'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"])'))

pin:
	$(COMPILE) pyproject.toml --extra dev -o $(PINS)
	$(COMPILE) pyproject.toml $(EXTRAS:%=--extra %) -c $(PINS) -o requirements/extras.txt
	$(COMPILE) requirements/madsci.in -o requirements/madsci.txt
	$(COMPILE) requirements/sila.in -o requirements/sila.txt
	$(COMPILE) requirements/mini-swe-agent.in -o requirements/mini-swe-agent.txt
	$(COMPILE:3.11=3.12) requirements/harbor.in -o requirements/harbor.txt
	$(COMPILE) requirements/pybandits.in -o requirements/pybandits.txt
