name: diagnose
description: Fails when a Dask or multiprocessing job gets slower, and marks the line that causes it.
branding:
  icon: activity
  color: orange

inputs:
  script:
    description: The script and its arguments, quoted as in a shell. `-m MODULE` and `-- COMMAND` work too.
    required: true
  fail-on:
    description: Finding ids separated by commas, or `any`.
    default: ""
  min-efficiency:
    description: A share, as in 0.8.
    default: ""
  baseline:
    description: A recording that `--save-baseline` made.
    default: ""
  repeat:
    description: How often to run the job. With 5 runs a side, small slowdowns are caught too.
    default: "1"
  options:
    description: More options for `diagnose run`, quoted as in a shell.
    default: ""
  python:
    description: The interpreter that has the job's packages, 3.10 or later.
    default: python
  working-directory:
    description: Where the job runs, and where pyproject.toml is looked for.
    default: .

outputs:
  status:
    description: 0 passed, 3 failed, 4 could not judge; or the job's own status.
    value: ${{ steps.gate.outputs.status }}
  reports:
    description: A folder with report.md, report.html, report.json, junit.xml and run.diagnose.
    value: ${{ steps.gate.outputs.reports }}

runs:
  using: composite
  steps:
    # In an environment of its own, so that no package of the job's changes.
    - name: Install diagnose
      id: install
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GATE_PYTHON: ${{ inputs.python }}
      run: |
        programs="$RUNNER_TEMP/diagnose-venv/bin"
        if [ "$RUNNER_OS" = Windows ]; then programs="$RUNNER_TEMP/diagnose-venv/Scripts"; fi
        if [ ! -x "$programs/diagnose" ]; then
          "$GATE_PYTHON" -m venv "$RUNNER_TEMP/diagnose-venv"
          "$programs/python" -m pip install --quiet "$GITHUB_ACTION_PATH"
        fi
        echo "python=$programs/python" >> "$GITHUB_OUTPUT"
    # Inputs arrive through the environment, so none is read as shell code.
    - name: Run the gate
      id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GATE_SCRIPT: ${{ inputs.script }}
        GATE_FAIL_ON: ${{ inputs.fail-on }}
        GATE_MIN_EFFICIENCY: ${{ inputs.min-efficiency }}
        GATE_BASELINE: ${{ inputs.baseline }}
        GATE_REPEAT: ${{ inputs.repeat }}
        GATE_OPTIONS: ${{ inputs.options }}
        GATE_PYTHON: ${{ inputs.python }}
        DIAGNOSE_PYTHON: ${{ steps.install.outputs.python }}
      run: |
        "$DIAGNOSE_PYTHON" "$GITHUB_ACTION_PATH/scripts/action.py"
