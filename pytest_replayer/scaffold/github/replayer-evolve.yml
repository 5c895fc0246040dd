# The daily loop, for teams with no cluster: reports become draft cases and issues, in one pull request.
# It also verifies fixes, keeps the issues' status on GitHub in step, and checks pattern drift.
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
    timeout-minutes: 180 # a new case's snapshot takes three live trials, and a fix a run of the suite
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

      # Anybody can read a public repository's caches, and runs quote conversations. What was tried does not.
      - name: Read the settings
        id: settings
        shell: python
        env:
          PRIVATE: ${{ github.event.repository.private }}
        run: |
          import os
          from pytest_replayer.settings import load_settings

          settings = load_settings()
          keeps_runs = os.environ["PRIVATE"] == "true" or settings.github.publish_conversations
          kept = settings.results_dir if keeps_runs else settings.results_dir / ".evolver" / "attempts.json"
          with open(os.environ["GITHUB_OUTPUT"], "a") as output:
              print(f"kept={kept}", file=output)
              if any(source.kind == "prometheus" for source in settings.sources.values()):
                  print("prometheus=true", file=output)
      - name: Get the Prometheus that replays snapshots
        if: steps.settings.outputs.prometheus == 'true'
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends prometheus
      - name: Restore earlier runs, and what was tried
        uses: actions/cache/restore@v5
        with:
          path: ${{ steps.settings.outputs.kept }}
          key: evolver-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: evolver-

      - name: Run the loop
        env:
          PYTEST_ADDOPTS: -n 8
          # With the workflow's own token, the gate waits for a person's approval on the pull request.
          GITHUB_TOKEN: ${{ secrets.REPLAYER_GITHUB_TOKEN || github.token }}
          REPLAYER_AGENT_TOKEN: ${{ secrets.REPLAYER_AGENT_TOKEN }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          # For snapshots, add each source's `token_env`. The runner must reach the sources and the agent.
        run: replayer evolve --minutes 160 # add --no-verify if only people are to verify fixes

      - name: Drop runs older than 60 days
        if: ${{ !cancelled() && steps.settings.outcome == 'success' }}
        env:
          KEPT: ${{ steps.settings.outputs.kept }}
        run: |
          if [ -d "$KEPT" ]; then
            find "$KEPT" -mindepth 1 -maxdepth 1 -name '[0-9]*' -mtime +60 -exec rm -r {} +
          fi
      - name: Keep the runs, and what was tried
        if: ${{ !cancelled() && steps.settings.outcome == 'success' }}
        uses: actions/cache/save@v5
        with:
          path: ${{ steps.settings.outputs.kept }}
          key: evolver-${{ github.run_id }}-${{ github.run_attempt }}
