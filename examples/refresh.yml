# Refreshes a dataset every week. Copy it to .github/workflows/ in the project that `init` wrote.
# docs/how-to/refresh.md lists the variables and secrets that it reads.
name: Refresh the dataset

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

# Two runs at once would each buy the same answers.
concurrency:
  group: refresh

env:
  REMOTE: ${{ vars.DATASET_REMOTE }}
  SOURCE: ${{ vars.DATASET_SOURCE }}
  MODEL: ${{ vars.DATASET_MODEL || 'rules' }}
  BUDGET: ${{ vars.DATASET_BUDGET_USD || '5' }}
  AWS_REGION: ${{ vars.AWS_REGION || 'us-east-1' }}

jobs:
  refresh:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install
        env:
          URL: ${{ vars.ORACLEBUILD_GIT_URL }}
          REV: ${{ vars.ORACLEBUILD_REV }}
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --git "$URL" --rev "$REV"

      - name: Pull
        id: pull
        env:
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
        run: oraclebuild pull --team --allow-empty "$REMOTE"

      # Exit status 3, as at the budget, fails the job. The answers are still pushed, and the next run resumes.
      - name: Run
        timeout-minutes: 150
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
        run: oraclebuild run release --refresh --budget "$BUDGET" --set repo="$SOURCE" --set model="$MODEL"

      # Commit text is untrusted: in the log it could pass for a workflow command, and indented it stays text.
      - name: Diff
        run: |
          last=$(find . -path './pins/refresh-*.json' | sort | tail -n 1)
          if [ -n "$last" ]; then
            oraclebuild diff "$last" > diff.txt
            sed 's/^/    /' diff.txt >> "$GITHUB_STEP_SUMMARY"
          fi

      - name: Pin
        run: |
          oraclebuild pin "refresh-$(date -u +%Y%m%d-%H%M%S)"
          oraclebuild report

      - name: Push
        if: always() && steps.pull.outcome == 'success'
        env:
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
        run: oraclebuild push --team "$REMOTE"

      - uses: actions/upload-artifact@v4
        with:
          name: dataset
          path: |
            out/release
            out/report.html
