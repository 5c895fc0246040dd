# Replays the cases against the agent as a pull request would leave it, and comments with the result.
name: Replayer gate

on:
  pull_request: # no `paths`: a required check that never starts stays pending for ever
  merge_group:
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

      # A step and not a job: the jobs that wait for a failed one are skipped, and GitHub counts that as green.
      - name: See whether the change can affect the agent
        id: changes
        if: github.event_name != 'workflow_dispatch'
        shell: python
        env:
          BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
          BRANCH: ${{ github.event.merge_group.base_ref || github.event.repository.default_branch }}
        run: |
          import json
          import os
          import re
          import subprocess
          import tomllib
          from pathlib import Path

          # Add the files that make no difference to your agent. A change of any other file runs the cases.
          never_read = ["README*.md", "CHANGELOG*.md", "CONTRIBUTING*.md", "SECURITY.md", "CODE_OF_CONDUCT.md",
                        "LICENSE*", "docs/", ".editorconfig", ".pre-commit-config.yaml", ".github/workflows/",
                        ".github/*_TEMPLATE*", ".github/*_template*", ".github/CODEOWNERS", ".github/dependabot.yml"]

          def git(*arguments, among=()):
              globs = [f":(glob){path.rstrip('/')}{below}" for path in among for below in ("", "/**")]
              command = ["git", *arguments, "-z", "--", *globs]
              return set(os.fsdecode(subprocess.check_output(command)).split("\0")) - {""}

          # Nothing is installed yet, so that an unrelated change ends within seconds and needs no secret.
          project = Path("pyproject.toml")
          tools = tomllib.loads(project.read_text("utf-8-sig")).get("tool", {}) if project.exists() else {}
          table = next((table for name, table in tools.items() if name.lower() == "replayer"), {})
          settings = {key.lower().replace("-", "_"): value for key, value in table.items()}
          skill = [os.path.relpath(os.path.realpath(path)) for path in settings.pop("skill_paths", [])]
          skill = [path for path in skill if not path.startswith("../")]
          cases = os.path.relpath(settings.get("cases", "cases"))
          always_read = [*skill, "**/SKILL.md", cases, os.path.normpath(f"{cases}/../issues"),
                         ".github/workflows/replayer-gate.yml"]

          # The agent may well read what its instructions, its start or the settings point to.
          pointing = [*skill, "**/SKILL.md", "**/AGENTS.md", "**/CLAUDE.md", "conftest.py", f"{cases}/conftest.py"]
          texts = [json.dumps(settings, default=str, ensure_ascii=False)]
          for file in map(Path, git("ls-files", among=pointing)):
              texts += [os.readlink(file) + "/"] if file.is_symlink() else []
              texts += [file.read_text("utf-8", "replace")] if file.is_file() else []
          text = re.sub(r"https?://[!-~]+", "", "\n".join(texts))
          never_read = [path for path in never_read
                        if not re.search(r"\S*".join(map(re.escape, re.split(r"\*\*/|\*+", path.lstrip("*/")))), text)]

          # The branch counts too: a queue may merge earlier entries with this one, and a pull request may
          # get another base with no new run.
          branch = "refs/remotes/origin/" + os.environ["BRANCH"].removeprefix("refs/heads/")
          tip = subprocess.run(["git", "rev-parse", "--verify", "-q", branch], capture_output=True, text=True)
          bases = [os.environ["BASE"], *tip.stdout.split()]
          related = set()
          for base in bases:
              diff = ["diff", "--name-only", "--no-renames", f"{base}...HEAD"]
              harmless = git(*diff, among=never_read) - git(*diff, among=always_read) if never_read else set()
              related |= git(*diff) - harmless
          if related:
              print(f"The cases run, since {min(related)!r} has changed.")
          else:
              print("::notice::No case was run: all that has changed is in this workflow's `never_read`.")
          control = bases[-1] if os.environ["GITHUB_EVENT_NAME"] == "merge_group" else bases[0]
          with open(os.environ["GITHUB_OUTPUT"], "a") as output:
              print(f"related={str(bool(related)).lower()}", f"base={control}", sep="\n", file=output)
              print(f"never_read={json.dumps(never_read)}", file=output)

      - name: Install your requirements, pytest-replayer among them
        if: steps.changes.outputs.related != 'false'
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
        if: steps.changes.outputs.related != 'false'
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
        if: steps.changes.outputs.related != 'false'
        uses: actions/cache/restore@v5
        with:
          path: ${{ steps.settings.outputs.cache }}
          key: replayer-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: replayer-

      # The control has the base's skill, and all else from this checkout. It would share a fault in the agent's
      # code, model or requirements, and so excuse it.
      - name: Choose the control
        id: control
        if: steps.changes.outputs.related == 'true'
        shell: python
        env:
          BASE: ${{ steps.changes.outputs.base }}
          NEVER_READ: ${{ steps.changes.outputs.never_read }}
        run: |
          import json
          import os
          import subprocess
          from pytest_replayer.settings import load_settings

          never_read = json.loads(os.environ["NEVER_READ"])
          base, settings = os.environ["BASE"], load_settings()
          suite = [settings.cases_dir / "*" / "*", settings.cases_dir.parent / "cases.yaml",
                   settings.issues_dir, settings.patterns_dir]
          known = [os.path.relpath(settings.root / path) for path in (*settings.skill_paths, *suite, *never_read)]
          left_out = [f":(exclude,glob){path}{below}" for path in known for below in ("", "/**")]
          diff = ["git", "diff", "--name-only", "--no-renames", f"{base}...HEAD", "--"]
          changed = subprocess.check_output([*diff, ":/", *left_out], text=True)
          # Unlike the other workflows, this one may give the agent another model.
          changed += subprocess.check_output([*diff, ".github/workflows/replayer-gate.yml"], text=True)
          if others := changed.splitlines():
              print(f"::notice::The cases run without a control, since {others[0]} has changed and is no part of "
                    "`skill_paths`. If it makes no difference to the agent, add it to `never_read` in this workflow.")
          else:
              with open(os.environ["GITHUB_OUTPUT"], "a") as output:
                  print(f"base={base}", file=output)

      # `pytest_replayer_start_agent` in conftest.py starts the agent from this checkout.
      # An agent that runs elsewhere needs a `revision_command` in its profile.
      - name: Replay the cases
        id: replay
        if: steps.changes.outputs.related != 'false'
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
        if: steps.changes.outputs.related != 'false'
        shell: python
        run: |
          from pytest_replayer.results.store import Results
          from pytest_replayer.settings import load_settings

          if not Results(load_settings().results_dir).find().info().agent.verified:
              raise SystemExit("::error::Nothing shows that the agent runs this commit. Start it with "
                               "`pytest_replayer_start_agent`, or give its profile a `revision_command`.")
      # A change that could not be measured must not pass, but nobody should take that for a regression.
      - name: Say that secrets were withheld
        if: failure() && steps.changes.outputs.related == 'true' && github.secret_source != 'Actions'
        env:
          SECRETS: ${{ github.secret_source }}
        run: |
          remedy="Once a maintainer has read it, they can push it to a branch here and open a pull request from that."
          if [ "$SECRETS" = Dependabot ]; then
            remedy="Store the same secrets under Settings > Secrets and variables > Dependabot, and run this job again."
          fi
          said="This pull request gets no Actions secrets. If the agent or the judge needs one, the change was not measured."
          echo "::error title=Secrets were withheld::$said $remedy"
          echo "$said $remedy" >> "$GITHUB_STEP_SUMMARY"

      # The verdict is in. What follows may fail without turning it red.
      - name: Keep durations and verdicts
        if: ${{ !cancelled() && steps.settings.outputs.show == 'true' }}
        continue-on-error: true
        uses: actions/cache/save@v5
        with:
          path: ${{ steps.settings.outputs.cache }}
          key: replayer-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Upload the report
        id: report
        if: ${{ !cancelled() && steps.settings.outputs.show == 'true' && !endsWith(github.api_url, '/api/v3') }}
        continue-on-error: true
        uses: actions/upload-artifact@v7 # not on Enterprise Server: see `replayer init --enterprise-server`
        with:
          name: replayer-report-${{ github.run_attempt }}
          path: ${{ steps.settings.outputs.results }}
          retention-days: 14
      - name: Comment on the pull request
        # The token of a fork's pull request cannot write. The job's page has the summary too.
        if: >-
          !cancelled() && steps.replay.outcome != 'skipped'
          && github.event.pull_request.head.repo.full_name == github.repository
        continue-on-error: true
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PR: ${{ github.event.pull_request.number }}
          REPORT: ${{ steps.report.outputs.artifact-url }}
        run: replayer comment --pr "$PR" --report-url "$REPORT"
