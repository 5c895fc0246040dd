# Replays the cases against the agent as a pull request would leave it, and comments with the result.
name: Replayer gate

on:
  pull_request:
    paths: # add your `skill_paths`
      - "**/SKILL.md"
      - "skills/**"
      - "cases/**"
      - "issues/**"
      - "cases.yaml"
      - "conftest.py"
      - "pyproject.toml"
      - "requirements.txt"
      - ".github/workflows/replayer-gate.yml"
  workflow_dispatch: # a run on the default branch fills the cache that every pull request starts from

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: replayer-gate-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.event.pull_request.head.sha }} # the commit that a preview deployment runs
          fetch-depth: 0 # the base commit too, which holds the control's skill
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

      # Anybody can read a public repository's logs, artifacts and caches, and all three quote conversations.
      - name: Read the settings
        id: settings
        shell: python
        env:
          PRIVATE: ${{ github.event.repository.private }}
        run: |
          import os
          from pytest_replayer.settings import load_settings

          settings = load_settings()
          show = os.environ["PRIVATE"] == "true" or settings.github.publish_conversations
          if not show:
              print("::notice::The log, the report and the cache are held back, as this repository is public. "
                    "`publish_conversations = true` in [tool.replayer.github] allows them.")
          with open(os.environ["GITHUB_OUTPUT"], "a") as output:
              print(f"show={str(show).lower()}", f"cases={settings.cases_dir}", sep="\n", file=output)
              print(f"results={settings.results_dir}", f"cache={settings.cache_dir}", sep="\n", file=output)
              if any(source.kind == "prometheus" for source in settings.sources.values()):
                  print("prometheus=true", file=output)
      - name: Get the Prometheus that replays snapshots
        if: steps.settings.outputs.prometheus == 'true'
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends prometheus

      - name: Restore durations and verdicts
        uses: actions/cache/restore@v5
        with:
          path: ${{ steps.settings.outputs.cache }}
          key: replayer-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: replayer-

      # The control has the base's skill, and all else from this checkout. It would share a fault in the agent's
      # code, model or requirements, and so excuse it.
      - name: Choose the control
        id: control
        if: github.event_name == 'pull_request'
        shell: python
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          import os
          import subprocess
          from pytest_replayer.settings import load_settings

          never_read = ["README.md", "CHANGELOG.md"]  # add the files that make no difference to your agent
          base, settings = os.environ["BASE"], load_settings()
          suite = [settings.cases_dir / "*" / "*", settings.cases_dir.parent / "cases.yaml",
                   settings.issues_dir, settings.patterns_dir]
          known = [os.path.relpath(settings.root / path) for path in (*settings.skill_paths, *suite, *never_read)]
          left_out = [f":(exclude,glob){path}{below}" for path in known for below in ("", "/**")]
          diff = ["git", "diff", "--name-only", "--no-renames", f"{base}...HEAD", "--", ":/", *left_out]
          if others := subprocess.check_output(diff, text=True).splitlines():
              print(f"::notice::The cases run without a control, since {others[0]} has changed and is no part of "
                    "`skill_paths`. If it makes no difference to the agent, add it to `never_read` in this workflow.")
          else:
              with open(os.environ["GITHUB_OUTPUT"], "a") as output:
                  print(f"base={base}", file=output)

      # `pytest_replayer_start_agent` in conftest.py starts the agent from this checkout.
      # An agent that runs elsewhere needs a `revision_command` in its profile.
      - name: Replay the cases
        id: replay
        env:
          BASE: ${{ steps.control.outputs.base }}
          CASES: ${{ steps.settings.outputs.cases }}
          SHOW: ${{ steps.settings.outputs.show }}
          REPLAYER_AGENT_TOKEN: ${{ secrets.REPLAYER_AGENT_TOKEN }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          # A source's `token_env` goes here only while some case has no snapshot.
        run: |
          exec 3>&1
          if [ "$SHOW" != true ]; then exec >/dev/null 2>&1; fi
          if [ -n "$BASE" ]; then
            status=0 log="$RUNNER_TEMP/replayer.log"
            pytest "$CASES" -n 8 --replayer-control "git:$BASE" 3>&- 2>"$log" || status=$?
            cat "$log" >&2
            # 4 is a refusal, before any agent call.
            if [ "$status" != 4 ] || ! grep -q 'ERROR: --replayer-control' "$log"; then exit "$status"; fi
            echo "::notice::The run was refused with the base's skill as its control, and starts again without" \
              "one. To see why, run pytest with --replayer-control git:$BASE" >&3
          fi
          pytest "$CASES" -n 8 3>&-
      - name: Require that the agent ran this commit
        shell: python
        run: |
          from pytest_replayer.results.store import Results
          from pytest_replayer.settings import load_settings

          if not Results(load_settings().results_dir).find().info().agent.verified:
              raise SystemExit("::error::Nothing shows that the agent runs this commit. Start it with "
                               "`pytest_replayer_start_agent`, or give its profile a `revision_command`.")

      - name: Keep durations and verdicts
        if: ${{ !cancelled() && steps.settings.outputs.show == 'true' }}
        uses: actions/cache/save@v5
        with:
          path: ${{ steps.settings.outputs.cache }}
          key: replayer-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Upload the report
        id: report
        if: ${{ !cancelled() && steps.settings.outputs.show == 'true' }}
        uses: actions/upload-artifact@v7
        with:
          name: replayer-report-${{ github.run_attempt }}
          path: ${{ steps.settings.outputs.results }}
          retention-days: 14
      - name: Comment on the pull request
        # The token of a fork's pull request cannot write. The job's page has the summary too.
        if: >-
          !cancelled() && steps.replay.outcome != 'skipped'
          && github.event.pull_request.head.repo.full_name == github.repository
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PR: ${{ github.event.pull_request.number }}
          REPORT: ${{ steps.report.outputs.artifact-url }}
        run: replayer comment --pr "$PR" --report-url "$REPORT"
