PYTHON ?= python3
BIN := .venv/bin
ENGINE ?= $(firstword $(foreach engine,podman buildah docker,$(if $(shell command -v $(engine)),$(engine))))
IMAGE ?= cranesched:$(shell sed -n 's/^appVersion: //p' charts/cranesched/Chart.yaml)

.PHONY: install demo test test-ui test-node lint prove soak bench bench-gpu crds image clean

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "cranesched needs Python 3.11 or newer: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@echo "Installing dependencies, which takes about a minute"
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m cranesched.kernels
	@touch $@

demo: install
	$(BIN)/cranesched demo

test: lint
	$(BIN)/pytest -n 2 --dist loadfile --ignore tests/browser $(ARGS)

# It needs Chromium on the PATH.
test-ui: install
	$(BIN)/pytest tests/browser $(ARGS)

# It builds the image and runs it on a real kubelet, which needs root.
test-node: install
	$(BIN)/python -m testkit.node $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

prove: install
	$(BIN)/python -m testkit.simulation $(ARGS)

soak: install
	$(BIN)/python -m testkit.soak $(ARGS)

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

bench-gpu: install
	$(BIN)/python -m benchmarks.gpu $(TRACE) $(ARGS)

crds: install
	$(BIN)/python -m cranesched.model.crds crds charts/cranesched/files/crds

image:
	$(or $(ENGINE),$(error make image needs podman, buildah or docker)) build --file Containerfile --tag $(IMAGE) \
		$(if $(BASE),--build-arg BASE=$(BASE)) $(if $(PIP_INDEX_URL),--build-arg PIP_INDEX_URL) \
		$(if $(WHEELS),--build-context 'wheels=$(WHEELS)' --build-arg PIP_NO_INDEX=1) $(BUILD_FLAGS) .

clean:
	rm -rf .venv build dist *.egg-info
