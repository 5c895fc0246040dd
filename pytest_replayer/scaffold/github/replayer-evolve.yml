# The daily loop, for teams with no cluster: reports become draft cases and issues, in one pull request.
# Under Settings > Actions > General, allow GitHub Actions to create pull requests.
name: Replayer daily loop

on:
  schedule:
    - cron: "17 2 * * *" # off the hour, when GitHub is busiest and may drop a scheduled run
  workflow_dispatch:

permissions:
  contents: write
  issues: write
  pull-requests: write

concurrency:
  group: replayer-evolve
  cancel-in-progress: false

jobs:
  evolve:
    runs-on: ubuntu-latest
    timeout-minutes: 180 # the snapshot of a new case takes three live trials
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install your requirements, pytest-replayer among them
        run: |
          if [ -f requirements.txt ]; then
            pip install -r requirements.txt
          elif grep -Eq '^\[(project|build-system)\]' pyproject.toml; then
            pip install .
          fi
          if ! command -v replayer; then
            echo "::error::pytest-replayer is not installed. List it in requirements.txt, by path or git URL."
            exit 1
          fi
      - name: Run the loop
        env:
          # With the workflow's own token, the gate waits for a person's approval on the pull request.
          GITHUB_TOKEN: ${{ secrets.REPLAYER_GITHUB_TOKEN || github.token }}
          REPLAYER_AGENT_TOKEN: ${{ secrets.REPLAYER_AGENT_TOKEN }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          # For snapshots, add each source's `token_env`. The runner must reach the sources and the agent.
        run: replayer evolve
