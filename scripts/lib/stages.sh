# Runs the functions stage_NAME side by side. Sourced by scripts/test.

# skip REASON: ends a stage that this machine cannot run.
skip() {
  echo "Skipped: $*"
  exit 77
}

# run_stage NAME: ends by printing the stage's line of the summary, and keeps it in $out/NAME.summary.
run_stage() {
  local TIMEFORMAT='%0R %0U %0S' status verdict=passed wall user system
  set +e  # a subshell that is tested with || would ignore its own set -e
  { time { (set -e && "stage_$1") 2>&1; status=$?; }; } 2>"$out/$1.time"
  set -e
  ((status == 0)) || verdict=FAILED
  ((status != 77)) || verdict=skipped
  read -r wall user system <"$out/$1.time"
  printf '%-16s %-7s in %4d s, with %4d s of processor time\n' "$1" "$verdict" "$wall" $((user + system)) |
    tee "$out/$1.summary"
}

# run_stages NAME...: prints a summary, and lists the stages that did not pass in the array $failed.
run_stages() {
  local lanes=$((memory / 4500000)) running=0 stage  # a stage can take 4 GB
  ((lanes <= jobs)) || lanes=$jobs
  for stage; do
    rm -f "$out/$stage.summary"
    if ((lanes < 2 || $# == 1)); then
      say "$stage"
      run_stage "$stage"
      continue
    fi
    ((running++ < lanes)) || wait -n || true
    echo "Starting $stage"
    (
      trap - INT && trap 'exit 130' INT  # or Ctrl-C would leave it running
      run_stage "$stage" >"$out/$stage.log"
      lock "$out/print"
      say "$stage"
      grep -v '^\[[0-9]*/[0-9]*\] ' "$out/$stage.log"  # without Ninja's progress
    ) &
  done
  wait
  say Summary
  failed=()
  for stage; do
    cat "$out/$stage.summary" && grep -qE ' (passed|skipped) ' "$out/$stage.summary" || failed+=("$stage")
  done
}
