# What every job runs, in bash: it reports its cards, meets its peers, and steps on from its checkpoint.
# Only builtins run in the loops, since CPU is scarce.
trap 'exit 143' TERM
shopt -s nullglob
cd /reports || exit 100
exec >"$POD.$EPOCHREALTIME.run" 3<> <(:)
beat() { echo "beat $EPOCHREALTIME"; read -r -t 0.25 -u 3; }

echo "began $JOB $POD $POD_UID $EPOCHREALTIME"
echo devices /dev/nvidia[0-9]*
echo "share $DROVER_CARD_SHARES"
nvidia-smi -L 2>/dev/null

mkdir -p "$JOB/$DROVER_ATTEMPT"
: >"$JOB/$DROVER_ATTEMPT/$POD"
while beat; peers=("$JOB/$DROVER_ATTEMPT"/*); ((${#peers[@]} < SIZE)); do :; done

[[ -e $JOB/$POD.step ]] && read -r step <"$JOB/$POD.step"
for ((step = step + 0; step < STEPS; step++)); do
  echo "$step" >"$JOB/$POD.step"
  beat
  # With noclobber, just one replica can make the file.
  if [[ $FAILS == once ]] && ((step == STEPS / 2)) && (set -C && : >"$JOB/failed") 2>/dev/null; then exit 3; fi
done
[[ $FAILS == always ]] && exit 3
echo finished
