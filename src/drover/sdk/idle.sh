# The command of a `drover dev` session: it ends once nothing has happened for $1 seconds.
# With $2, it serves Jupyter on that port. It needs only a POSIX shell, `sleep` and `stat`.
limit=$1 port=$2 last= quiet=0 warned=
step=$((limit / 8 > 30 ? 30 : limit / 8 + 1))
notice=$((limit / 4 > 300 ? 300 : limit / 4))
trap 'exit 143' TERM INT

# Hundredths of a second, of every process but this one and its own helpers.
processor_time() {
  total=0
  for file in /proc/[0-9]*/stat; do
    [ "$file" != /proc/$$/stat ] && read -r line 2>/dev/null <"$file" || continue
    set -- ${line##*) }
    total=$((total + ${12} + ${13} + ${14} + ${15}))
  done
}

# These change when a terminal is typed on or written to, and when a notebook runs anything.
signs() {
  stat -c '%n %X %Y' /dev/pts/[0-9]* 2>/dev/null
  [ -z "$port" ] || "$python" -I -S -c '
import http.client, json, os, sys
server = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=5)
server.request("GET", "/api/kernels", headers={"Authorization": "token " + os.environ["JUPYTER_TOKEN"]})
print([kernel["last_activity"] for kernel in json.load(server.getresponse())])' "$port" 2>/dev/null
}

tell() {
  echo "$1"
  for terminal in /dev/pts/[0-9]*; do
    [ -c "$terminal" ] && printf '\r\ndrover: %s\r\n' "$1" >"$terminal"
  done
}

if [ -n "$port" ]; then
  python=$(command -v python3 || command -v python)
  for module in jupyterlab notebook jupyter_server ""; do
    "$python" -c "import importlib.util as u; exit(not u.find_spec('$module'))" 2>/dev/null && break
  done
  [ -n "$module" ] || { echo "This image has no Jupyter. Choose one with the Python package jupyterlab."; exit 127; }
  # The token is made here, so only those who may enter the pod can learn it.
  export JUPYTER_TOKEN="$("$python" -c 'import secrets; print(secrets.token_hex(24))')"
  (umask 077 && echo "$JUPYTER_TOKEN" >/dev/shm/drover-jupyter-token)
  "$python" -m "$module" --ip=127.0.0.1 --port="$port" --port-retries=0 --no-browser --allow-root &
  server=$!
fi

echo "The session is open. It ends after $limit s without use."
processor_time
while [ "$quiet" -lt "$limit" ]; do
  before=$total
  sleep "$step" &
  wait $!
  [ -z "$port" ] || kill -0 "$server" 2>/dev/null || { wait "$server"; exit; }
  processor_time
  now=$(signs)
  # Over a twentieth of one core is work. The total falls when a process that worked has gone.
  if [ "$now" != "$last" ] || [ $((total > before ? total - before : before - total)) -gt $((step * 5)) ]; then
    quiet=0 warned=
  else
    quiet=$((quiet + step))
  fi
  if [ -z "$warned" ] && [ "$quiet" -gt 0 ] && [ $((limit - quiet)) -le "$notice" ] && [ "$quiet" -lt "$limit" ]; then
    tell "This session is idle, and ends in $((limit - quiet)) s. Press a key to keep it."
    warned=yes now=$(signs)
  fi
  last=$now
done
tell "The session has ended, after $limit s without use."
exit 0
