# Tries diagnose and its action on Windows and macOS. It needs no secret, so a fork can run it.
name: other systems

on: [push, pull_request, workflow_dispatch]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
        python: ["3.10", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install . pytest
      - run: diagnose doctor
      - run: python -m pytest -c tests/systems/pytest.ini tests/systems
      - name: The action
        uses: ./
        with:
          script: examples/healthy.py
          fail-on: worker-death
