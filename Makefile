PYTHON ?= python3
BIN := .venv/bin
SERVERS := .venv/servers
READERS := .venv/readers
LLAMA := .venv/llama
FIND_CHROMIUM := import asyncio, collector.crawl.browser.chromium as c; asyncio.run(c.find_chromium())
WITH_SERVERS := PATH="$(abspath $(SERVERS))/bin:$$PATH"

# The demo and the benchmarks must not write to a cluster that the shell points at.
unexport COLLECTOR_DATABASE_URL COLLECTOR_ARCHIVE_URL

.PHONY: demo test test-coverage test-cluster test-model readers lint reference bench lock

demo: .venv/installed
	$(BIN)/collector demo

test: .venv/installed
	@$(BIN)/python -c '$(FIND_CHROMIUM)' 2>/dev/null || $(BIN)/playwright install chromium \
		|| echo "No Chromium could be installed, so the tests that need it will be skipped."
	@$(BIN)/python -m compileall -q collector  # once, and not in each worker
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 4 --dist worksteal $(PLUGINS)

# The same tests, which then also fail if branch coverage of the gate, the policy or the audit is too low.
test-coverage:
	$(MAKE) test PLUGINS="-p tests.support.branch_floors"

# Needs Linux and PostgreSQL's programs. It starts every server itself, on loopback.
test-cluster: .venv/installed $(SERVERS)/installed
	$(WITH_SERVERS) COLLECTOR_TEST_CLUSTER=1 $(BIN)/pytest -p tests.support.on_cluster -n 2 --dist loadfile \
		tests/cluster @tests/cluster/also_on_a_cluster.txt

# The replay tools with which the tests open a bundle. Needs npm.
readers: $(READERS)/installed

# Needs micromamba. The first run downloads llama.cpp and SmolLM2-135M-Instruct, about 0.5 GB.
test-model: .venv/installed $(LLAMA)/smollm2.gguf
	COLLECTOR_TEST_LLAMA=$(abspath $(LLAMA)) $(BIN)/pytest tests/extract/test_llama_cpp.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites the pages of docs/reference/ that come from the code.
reference: .venv/installed
	$(BIN)/python -m tools.reference

# Needs nginx, wget and what test-cluster needs. Choose rows as in `make bench ROWS="crawl replay"`.
bench: .venv/installed .venv-peers/installed $(if $(filter cluster lock,$(or $(ROWS),cluster)),$(SERVERS)/installed)
	$(WITH_SERVERS) $(BIN)/python -m benchmarks $(ROWS)

lock: .venv/installed
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --group dev \
		--no-header --no-annotate pyproject.toml --output-file requirements.lock

.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "collector needs Python 3.11 or later")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --requirement requirements.lock --editable .
	touch $@

$(SERVERS)/installed: | .venv/installed
	@command -v micromamba >/dev/null || { echo "micromamba is missing: it installs Temporal and SeaweedFS" >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(abspath $(SERVERS)) --override-channels --channel conda-forge \
		temporalio-cli=1.7 seaweedfs=4.18 docker-compose=5
	touch $@

# wabac.js, ReplayWeb.page's engine, comes with its dependencies built in. pywb's and datatrove's could clash with ours.
$(READERS)/installed: | .venv/installed
	mkdir -p $(READERS)/wabac
	cd $(READERS) && tar -xzf "$$(npm pack --silent @webrecorder/wabac@2.27.3)" -C wabac --strip-components 1
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(READERS)/pywb
	$(BIN)/uv pip install --quiet --python $(READERS)/pywb/bin/python --compile-bytecode 'pywb==2.10.*'
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(READERS)/datatrove
	$(BIN)/uv pip install --quiet --python $(READERS)/datatrove/bin/python --editable . 'datatrove[io]==0.10.*' regex spacy
	touch $@

$(LLAMA)/smollm2.gguf: | .venv/installed
	micromamba create --yes --quiet --prefix $(abspath $(LLAMA)) --override-channels --channel conda-forge \
		'llama.cpp=9222=cpu*'
	$(BIN)/uv run --quiet --isolated --no-project --python $(BIN)/python --with gguf==0.19.0 \
		--with huggingface-hub==2.9.0 --with safetensors==0.8.0 --with ml-dtypes==0.7.0 \
		python -I tests/support/smollm2.py $@

.venv-peers/installed: benchmarks/requirements.txt benchmarks/requirements-datatrove.txt | .venv/installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-peers
	$(BIN)/uv pip install --quiet --python .venv-peers/bin/python --compile-bytecode --requirement $<
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-peers/datatrove
	$(BIN)/uv pip install --quiet --python .venv-peers/datatrove/bin/python --compile-bytecode \
		--requirement benchmarks/requirements-datatrove.txt
	touch $@
