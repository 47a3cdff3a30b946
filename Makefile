PYTHON ?= python3
PORT ?= 5006
BIN = .venv/bin

.PHONY: run lab test test-all lint docs benchmark

run: .venv/.installed
	$(BIN)/panel serve dashboards/ --port $(PORT) \
		--allow-websocket-origin localhost:$(PORT) --allow-websocket-origin 127.0.0.1:$(PORT) $(ARGS)

lab: .venv/.teaching
	$(BIN)/jupyter lab notebooks/ $(ARGS)

test: .venv/.developing
	$(BIN)/pytest -q -n 2 --dist worksteal -m "not thorough"

test-all: .venv/.developing
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.documenting
	$(BIN)/python scripts/make_reference.py
	$(BIN)/mkdocs build --strict

benchmark: .venv/.benchmarking
	$(BIN)/python -m benchmarks.speed $(ARGS)
	$(BIN)/python benchmarks/deblur.py
	$(BIN)/python benchmarks/families.py
	$(BIN)/python benchmarks/priors.py operators convex encoder large
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/automatic_weight.py
	$(BIN)/python benchmarks/tomography.py
	$(BIN)/python benchmarks/general_form.py
	$(BIN)/python benchmarks/variation_weight.py
	$(BIN)/python benchmarks/robustness.py
	$(BIN)/python benchmarks/representer.py

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e .
	touch $@

.venv/.teaching: .venv/.installed
	$(BIN)/pip install -c constraints.txt -e ".[lab]"
	touch $@

.venv/.documenting: .venv/.installed
	$(BIN)/pip install -c constraints.txt -e ".[docs]"
	touch $@

.venv/.benchmarking: .venv/.developing
	$(BIN)/pip install -c constraints.txt -e ".[benchmarks]"
	touch $@

.venv/.developing: .venv/.installed
	$(BIN)/pip install -c constraints.txt -e ".[dev]"
	touch $@
