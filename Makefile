PYTHON ?= python3
BIN := .venv/bin
# Compiling every module ahead takes longer than the download, and most are never imported.
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt --editable

.PHONY: run test lint benchmark

run: .venv/torch.stamp
	@$(BIN)/python run.py run $(ARGS)

# Two at a time, since the camera tests mostly wait. PyTorch's idle threads would otherwise spin and starve the other.
test: .venv/dev.stamp .venv-opencv4/stamp
	OMP_WAIT_POLICY=PASSIVE $(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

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
	$(INSTALL) '.[torch,dev]'
	touch $@

# OpenCV 5 cannot read Darknet models, so OpenCV 4, a peer and a reference, has an environment of its own.
.venv-opencv4/stamp:
	$(PYTHON) -m venv .venv-opencv4
	.venv-opencv4/bin/pip install --quiet 'opencv-python-headless>=4.14,<5'
	touch $@
