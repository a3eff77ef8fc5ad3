PYTHON ?= python3
BIN := .venv/bin
# Compiling every module ahead takes longer than the download, and most are never imported.
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt --editable
# Python compiles the others as they are first used, and must keep that, or every start takes twice as long.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run quick test lint benchmark

# Only these models need PyTorch, to be converted. A config file may name any of them.
NEEDS := $(if $(filter %.weights %.cfg --cfg% %yolo9000 %detr-resnet50 %-paper %fast-yolo %-resnet18 %-mobilenetv3 torch %=torch --config%,$(ARGS)),torch,run)
# OpenCV aborts where it cannot open a window, so a process of its own finds out.
IF_SCREEN = $$(ulimit -c 0; exec 2>/dev/null; $(BIN)/python -c 'import cv2; cv2.namedWindow("")' && echo --show)

run: .venv/$(NEEDS).stamp
	@$(BIN)/python run.py run $(or $(ARGS),demo --record out/demo.mp4 --overwrite $(IF_SCREEN))

quick: .venv/dev.stamp
	$(BIN)/python -m pytest -m quick $(ARGS)

# Four at a time, since the camera tests mostly wait. Idle threads of PyTorch would otherwise spin and starve the others.
# The tests marked `alone` follow by themselves, unless ARGS chooses the tests.
test: .venv/dev.stamp .venv-opencv4/stamp .venv-cuda/stamp
	OMP_WAIT_POLICY=PASSIVE $(BIN)/python -m pytest --numprocesses 4 --dist loadfile $(or $(ARGS),-m "not alone")
	$(if $(ARGS),,$(BIN)/python -m pytest -m alone)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	DENO_NO_UPDATE_CHECK=1 $(BIN)/deno lint --quiet
	DENO_NO_UPDATE_CHECK=1 $(BIN)/deno fmt --quiet --check

benchmark: .venv/torch.stamp .venv-opencv4/stamp
	$(BIN)/python benchmarks/compare.py --opencv4-python .venv-opencv4/bin/python $(ARGS)

.venv/run.stamp: pyproject.toml
	@echo "Installing into .venv"
	@test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@$(INSTALL) .
	@touch $@

.venv/torch.stamp: .venv/run.stamp constraints.txt
	$(INSTALL) '.[torch]'
	touch $@

.venv/dev.stamp: .venv/run.stamp constraints.txt
	$(INSTALL) '.[torch,cluster,dev]'
	touch $@

# OpenCV 5 cannot read Darknet models, so OpenCV 4, a peer and a reference, has an environment of its own.
.venv-opencv4/stamp:
	$(PYTHON) -m venv .venv-opencv4
	.venv-opencv4/bin/pip install --quiet 'opencv-python-headless>=4.14,<5'
	touch $@

# Elsewhere, the tests of the TensorRT runtime are skipped.
.venv-cuda/stamp: tests/support/gpu_double/install | .venv/run.stamp
	if [ "$$(uname -sm)" = "Linux x86_64" ] && command -v g++ >/dev/null; then $< $(BIN)/python .venv-cuda && touch $@; fi
