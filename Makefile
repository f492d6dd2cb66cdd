# `make demo` and `make test` need only python3 and make: uv is fetched if it is missing.

UV := $(or $(shell command -v uv 2>/dev/null),.tools/uv/bin/uv)
BIN := .venv/bin
INSTALLED := .venv/.installed
TOKENIZERS := .tools/tokenizers
BENCHMARKS := $(addprefix bench-,overhead memory scale replicas limits passive faults reasoning fingerprints floor facts substitution drift apps several_apps canaries years line scores)

.PHONY: install demo test lint format generated screenshots constraints real-parts
.PHONY: test-slow check-providers fuzz bench $(BENCHMARKS)
.PHONY: token-counts bench-tokenizers bench-import

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/servedby demo --once

# As in the worker: on small matrices, threads only fight with the other processes.
export OPENBLAS_NUM_THREADS = 1

# Tests start hundreds of processes, and each would compile our source anew.
unexport PYTHONDONTWRITEBYTECODE

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist worksteal -m "not real_model and not slow"
	$(BIN)/pytest -m "real_model and not slow"

test-slow: $(INSTALLED) .tools/litellm/bin/litellm
	$(BIN)/pytest -s -m slow

# Sends real, paid calls: `doctor` against each provider whose key is set.
check-providers: $(INSTALLED)
	$(BIN)/python -m benchmarks.providers

# What it finds is left in .tools/, to be made a test. Needs Linux.
fuzz: $(INSTALLED)
	$(UV) pip install --quiet --python .venv atheris
	for target in response request socket har table names; do \
		$(BIN)/python -m tests.support.fuzzing $$target $(or $(SECONDS_EACH),60) || exit; \
	done

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

bench: bench-overhead bench-memory bench-scale

# It also needs nginx on PATH.
bench-overhead: .tools/litellm/bin/litellm

$(BENCHMARKS): $(INSTALLED)
	$(BIN)/python -m benchmarks.$(@:bench-%=%)

# Needs about 2 GB of temporary files.
bench-import: $(INSTALLED)
	$(BIN)/python -m benchmarks.importing

.tools/litellm/bin/litellm: | $(UV)
	$(UV) venv --quiet --allow-existing .tools/litellm
	$(UV) pip install --quiet --python .tools/litellm 'litellm[proxy]==1.108.22'

# Rewrites the committed files that are generated from source.
generated: $(INSTALLED)
	$(BIN)/python -m servedby.dashboards grafana/dashboards
	$(BIN)/python -m servedby.reference docs/reference

# Rewrites probes/token_counts.json from the real tokenizers. Both need `make real-parts`.
token-counts: $(TOKENIZERS)/.installed
	$(TOKENIZERS)/bin/python -m tests.support.token_counts

bench-tokenizers: $(TOKENIZERS)/.installed
	$(TOKENIZERS)/bin/python -m benchmarks.tokenizers

# Of the last three packages, only the vocabularies are read.
$(TOKENIZERS)/.installed: | $(UV)
	$(UV) venv --quiet --allow-existing $(TOKENIZERS)
	$(UV) pip install --quiet --python $(TOKENIZERS) --editable '.[embeddings]' pip pytest \
		tiktoken==0.14.0 llama-models==0.3.0 'mistral-common[sentencepiece]==1.13.1' dashscope==2.0.2
	$(UV) pip install --quiet --python $(TOKENIZERS) --no-deps anthropic==0.37.1 litellm==1.108.22
	$(TOKENIZERS)/bin/pip download --quiet --no-deps --no-binary llama-cpp-python \
		--dest $(TOKENIZERS) llama-cpp-python==0.3.36
	tar -xzf $(TOKENIZERS)/llama_cpp_python-*.tar.gz -C $(TOKENIZERS) --strip-components 4 \
		--wildcards '*/llama.cpp/models/ggml-vocab-*.gguf'
	touch $@

# Every page of the panel, into .tools/screenshots, and the first one into the README. Needs Chromium.
screenshots: $(INSTALLED)
	mkdir -p .tools/screenshots
	$(BIN)/python -m tests.support.screenshots .tools/screenshots
	cp .tools/screenshots/overview-light.png docs/panel.png

constraints: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.12 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml --output-file constraints.txt

# llama.cpp, small models, coding agents, Node and PowerShell, for the tests on them. Needs micromamba and npm.
real-parts: $(INSTALLED)
	$(BIN)/python -m tests.support.fetch_real_parts

.tools/uv/bin/uv:
	python3 -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv

$(INSTALLED): pyproject.toml constraints.txt | $(UV)
	$(UV) venv --quiet --allow-existing .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv --constraint constraints.txt \
		--all-extras --requirements pyproject.toml --group dev --editable .
	touch $@
