PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint browser

demo: .venv/ready
	$(BIN)/haludet check examples/answers.jsonl --format text

test: .venv/ready browser
	$(BIN)/pytest -q

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/ready: .python-version pyproject.toml requirements-dev.txt tests/integrations/peers.txt
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install -q -r requirements-dev.txt -e ".[all]"
	$(BIN)/pip install -q --upgrade --no-deps --target .venv/peers -r tests/integrations/peers.txt
	touch $@

# Set CHROMIUM to use a browser that is installed elsewhere.
browser:
	@[ -n "$$CHROMIUM" ] || command -v chromium >/dev/null || (apt-get update -qq && apt-get install -y -qq chromium)
