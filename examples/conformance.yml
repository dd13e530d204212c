# Runs the conformance suite on a project each night. Copy it to .github/workflows.
name: conformance
on:
  schedule: [{cron: "17 3 * * *"}]
  workflow_dispatch:
concurrency: conformance # one run at a time, since the last step sweeps them all
permissions: {contents: read}
jobs:
  real:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      STACKIT_PROJECT_ID: ${{ vars.STACKIT_PROJECT_ID }}
      STACKIT_REGION: eu01
      STACKIT_ZONE: eu01-1
      STACKIT_IMAGE_ID: ${{ vars.STACKIT_IMAGE_ID }}
      STACKIT_MACHINE_TYPE: ${{ vars.STACKIT_MACHINE_TYPE }}
      STACKIT_SERVICE_ACCOUNT_KEY: ${{ secrets.STACKIT_SERVICE_ACCOUNT_KEY }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - run: go test ./conformance -v -timeout 25m -real -report "$PWD/report.json"
      - if: always()
        uses: actions/upload-artifact@v4
        with: {name: report, path: report.json}
      - if: always() # a cancelled job is killed before it can clean up
        run: go test ./conformance -v -real -sweep all
