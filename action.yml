name: skewer
description: Replay Kubernetes failures and check CRD upgrades on real API servers, with nothing to compile
branding: {icon: crosshair, color: red}

inputs:
  args:
    description: The command and its flags. Quotes group words, and nothing is expanded. If it is empty, skewer is only installed
    default: run
  working-directory:
    description: Where skewer runs
    default: .
  version:
    description: The release to install, such as 1.2.3. The default is the action's own
    default: ""
  from:
    description: A URL or a folder that has the archive and its checksum, in place of the release
    default: ""

runs:
  using: composite
  steps:
    - id: install
      name: Install skewer
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_FROM: ${{ inputs.from }}
      run: '"$GITHUB_ACTION_PATH/ci/action" install'
    - name: Cache the servers and clients
      uses: actions/cache@v6
      with:
        path: ${{ steps.install.outputs.cache-path }}
        key: ${{ steps.install.outputs.cache-key }}-${{ hashFiles('**/skewer.yaml', '**/*scenario.yaml') }}
        restore-keys: ${{ steps.install.outputs.cache-key }}-
    - name: Run skewer
      if: inputs.args != ''
      shell: bash
      env:
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
      run: '"$GITHUB_ACTION_PATH/ci/action" run'
