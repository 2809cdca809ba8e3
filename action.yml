name: smartdelay
description: Retry a step, or wait for servers and then run it, and add the time that it took to the job's summary

inputs:
  run:
    description: The script. Bash runs it with -e and pipefail
  attempts:
    description: How often to try the script, the first time included. By default 1 after a wait with no triage, and otherwise 10, or no limit with a timeout
  timeout:
    description: A limit for all attempts together, such as 10m
  attempt-timeout:
    description: A limit for one attempt, which then counts as failed
  triage:
    description: Whether to stop at a failure that no retry can mend, and to outlast an outage, true or false. By default as SMARTDELAY_TRIAGE says
  options:
    description: More options of smartdelay for the script. Quotes group words, and nothing is expanded
  for:
    description: What to wait for first, one to a line, such as localhost:8080 or postgres://localhost/app
  start:
    description: A script for sh that starts a server. It is started before the wait, and stopped after the script in run. With no run, it is left running for later steps
  stop:
    description: The names of servers that earlier steps have left running, or true for all. They are stopped, and the step fails if one had crashed
  wait-timeout:
    description: A limit for the wait. By default 60s
  wait-options:
    description: More options of smartdelay for the wait, other checks included
  name:
    description: The step's name in the log and in the table, and that of a server that is left running. By default the script's first word
  summary:
    description: Whether to add the table to the job's summary, true or false
    default: 'true'
  working-directory:
    description: Where the scripts run
    default: .
  binary:
    description: The smartdelay to use. By default the one on the PATH, or else one that is built with cargo

outputs:
  outcome:
    description: success, max_attempts, timeout, stopped, interrupted or error
    value: ${{ steps.smartdelay.outputs.outcome }}
  attempts:
    description: How many attempts the script had. Empty if it never ran
    value: ${{ steps.smartdelay.outputs.attempts }}
  exit-code:
    description: The step's exit status
    value: ${{ steps.smartdelay.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: smartdelay
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # With exec, since the runner signals only the step's first process when the job is cancelled.
      run: exec bash "$GITHUB_ACTION_PATH/packaging/action/step.sh"
      env:
        SMARTDELAY_INPUT_RUN: ${{ inputs.run }}
        SMARTDELAY_INPUT_ATTEMPTS: ${{ inputs.attempts }}
        SMARTDELAY_INPUT_TIMEOUT: ${{ inputs.timeout }}
        SMARTDELAY_INPUT_ATTEMPT_TIMEOUT: ${{ inputs.attempt-timeout }}
        SMARTDELAY_INPUT_TRIAGE: ${{ inputs.triage }}
        SMARTDELAY_INPUT_OPTIONS: ${{ inputs.options }}
        SMARTDELAY_INPUT_FOR: ${{ inputs.for }}
        SMARTDELAY_INPUT_START: ${{ inputs.start }}
        SMARTDELAY_INPUT_STOP: ${{ inputs.stop }}
        SMARTDELAY_INPUT_WAIT_TIMEOUT: ${{ inputs.wait-timeout }}
        SMARTDELAY_INPUT_WAIT_OPTIONS: ${{ inputs.wait-options }}
        SMARTDELAY_INPUT_NAME: ${{ inputs.name }}
        SMARTDELAY_INPUT_SUMMARY: ${{ inputs.summary }}
        SMARTDELAY_INPUT_BINARY: ${{ inputs.binary }}
