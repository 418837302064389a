# Every target makes the environment that it needs, in $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet
MARKS ?= not slow
PYTEST := $(BIN)/python -m pytest $(ARGS)

.PHONY: demo test test-realtime test-rest test-all test-arm lint models install install-all

demo: install  ## The whole loop in the simulator.
	$(BIN)/skytile demo $(ARGS)

test: install  ## The everyday tests. Those that need an extra or ../shared skip without it.
	$(MAKE) --jobs 2 --keep-going --no-print-directory test-realtime test-rest

# Flights keep real deadlines, so they run one at a time, and the other tests get only the CPU that they leave.
test-realtime:
	$(PYTEST) -m "realtime and ($(MARKS))"

# One thread each, and in their folders' order: xdist's own would start the longest files last.
test-rest:
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 nice -n 19 \
	  $(PYTEST) -m "not realtime and ($(MARKS))" -n 2 --dist loadfile --no-loadscope-reorder

test-all: install-all models  ## Every test, the slow ones included.
	$(MAKE) test MARKS="slow or not slow"

test-arm:  ## A Jetson's install and the core tests on aarch64, under QEMU. It needs root.
	.ci/test-arm .venv-arm $(ARGS)

lint: install
	$(PIP) install --group lint --group dockerfiles
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/hadolint docker/Dockerfile.*

models: install-all  ## Others' checkpoints (some AGPL-3.0) and YOLOX's code, which the export tests use.
	if [ -f ../shared/get-test-models ]; then bash ../shared/get-test-models .models; fi
	for model in facebook/detr-resnet-50 google/owlvit-base-patch32; do \
	  test -f .models/$$model/model.safetensors || HF_HUB_DISABLE_TELEMETRY=1 $(BIN)/hf download --quiet $$model \
	    --include '*.json' --include '*.txt' --include '*.md' --include '*.safetensors' --local-dir .models/$$model; done
	test -d .models/yolox-0.3.0 || { $(PIP) download --no-deps --no-build-isolation -d .models yolox==0.3.0 && \
	  tar xzf .models/yolox-0.3.0.tar.gz -C .models && rm .models/yolox-0.3.0.tar.gz; }

install: $(VENV)/.core
install-all: $(VENV)/.extras

$(VENV)/.core: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(PIP) install "pip>=25.1"
	$(PIP) install --editable . --group test $(PINS)
	$(BIN)/python scripts/mend_opencv.py
	touch $@

$(VENV)/.extras: $(VENV)/.core
	$(PIP) install --editable ".[torch,transformers,openvino,report,ground]" --group builder --group interop --group makers --group browser
	$(BIN)/python scripts/mend_opencv.py
	touch $@
