PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint benchmark

run: .venv/run.stamp
	@$(BIN)/python run.py run $(ARGS)

test: .venv/dev.stamp .venv-opencv4/stamp
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/run.stamp .venv-opencv4/stamp
	$(BIN)/python benchmarks/compare.py --opencv4-python .venv-opencv4/bin/python $(ARGS)

.venv/run.stamp: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[torch]'
	touch $@

.venv/dev.stamp: .venv/run.stamp
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[torch,dev]'
	touch $@

# OpenCV 5 cannot read Darknet models, so OpenCV 4, a peer and a reference, has an environment of its own.
.venv-opencv4/stamp:
	$(PYTHON) -m venv .venv-opencv4
	.venv-opencv4/bin/pip install --quiet 'opencv-python-headless>=4.14,<5'
	touch $@
