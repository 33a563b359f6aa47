#!/bin/sh
# What `make demo` runs: a local cluster, one distributed job, and where to go from there.
set -eu

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

# The demo needs no network. A cluster that exists already keeps its own setting.
offline=
if drover cluster status -o json | grep -q '"Absent"'; then offline=--offline; fi
show drover cluster up --node v100-32g:8 --node v100-32g:8 $offline
eval "$(drover cluster env)"

drover delete ddp >/dev/null 2>&1 || true # From an earlier demo.
show drover submit -f examples/pytorch-ddp.yaml --follow
show drover get ddp

# The console outlives this script, and ends by itself once no tab has been open for a while.
said=$(mktemp)
nohup drover console --idle 30m </dev/null >"$said" 2>&1 &
until grep -q '^http' "$said" || ! kill -0 $! 2>/dev/null; do sleep 0.2; done
printf '\nThe web console. This link signs you in once, and `drover console` gives another:\n\n  %s\n' \
    "$(grep '^http' "$said" || cat "$said")"
rm "$said"

cat <<'NEXT'

The cluster is still running. To use it from this shell:

  . .venv/bin/activate && eval "$(drover cluster env)"

Then try:

  drover list                          jobs, and why any of them waits
  drover logs ddp --replica worker-0   one rank's log
  drover top node                      who holds which cards
  kubectl get pytorchjobs,pods         it is real Kubernetes

To stop it:

  drover cluster down                  add --purge to delete its state too

To let its pods pull images and reach the network, stop it and run: drover cluster up --online
NEXT
