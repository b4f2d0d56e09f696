#!/bin/sh
# Carries out a fragpack plan on kubectl's current cluster. The plan's steps are at the end.
#
#   sh FILE              check that the cluster is as it was in the dump, and then act
#   sh FILE --check      only check
#   sh FILE --uncordon   lift the cordons of a run whose machine or connection was lost
#
# TIMEOUT is the seconds to wait for each pod to stop, to be bound or to be ready.
# GRACE replaces the pods' own grace periods.
set -euf
TIMEOUT=${TIMEOUT:-300}
GRACE=${GRACE:-}

# Marks the cordons that this script sets, so that it lifts all of those and no others.
MARK=fragpack/cordoned
POD_STATE='{{.metadata.uid}}@{{or .metadata.generation 0}}@{{range .metadata.ownerReferences}}{{.kind}}{{end}}'
NODE_STATE='uid:{{.metadata.uid}}{{if .spec.unschedulable}} cordoned{{end}}
{{range .status.conditions}}{{if eq .type "Ready"}}Ready:{{.status}}{{end}}{{end}}
{{range .spec.taints}}taint:{{.key}}={{or .value ""}}:{{.effect}} {{end}}
{{range $name, $amount := .status.allocatable}}allocatable:{{$name}}={{$amount}} {{end}}
{{range $key, $value := .metadata.labels}}label:{{$key}}={{$value}} {{end}}'
OWNERS='{{range .metadata.ownerReferences}}{{.uid}}{{end}}'
CONTROLLER='{{range .metadata.ownerReferences}}{{if .controller}}{{.apiVersion}}/{{.kind}}/{{.name}}{{end}}{{end}}'
# Why a controller would start no pod on another node. It ends with a full stop.
OBSTACLE='{{if .metadata.deletionTimestamp}}is being deleted
{{- else if .spec.suspend}}is suspended
{{- else if .spec.template.spec.nodeName}}sets nodeName in its template
{{- else if eq "0" (print .spec.replicas) (print .spec.parallelism)}}is scaled to zero
{{- else if and .status.succeeded (not .spec.completions)}}has a success and no completions
{{- else}}{{$ends := false}}{{range .status.conditions}}{{if eq .status "True"}}
{{- if eq .type "Complete" "Failed" "SuccessCriteriaMet" "FailureTarget"}}{{$ends = true}}{{end}}
{{- end}}{{end}}{{if $ends}}is ending{{end}}{{end}}.'
# A word TEMPLATE/CLAIM for each claim that was made from a template.
MADE_CLAIMS='{{range $own := .spec.resourceClaims}}{{range $.status.resourceClaimStatuses}}
{{if and (eq .name $own.name) $own.resourceClaimTemplateName .resourceClaimName}}
{{$own.resourceClaimTemplateName}}/{{.resourceClaimName}}{{end}}{{end}}{{end}}'
MARKS='{{range $key, $value := .metadata.labels}}{{$key}}={{urlquery $value}} {{end}}
{{range $key, $value := .metadata.annotations}}{{$key}}={{urlquery $value}} {{end}}'
CLAIM='{{range .spec.resourceClaims}}{{or .resourceClaimName ""}}{{end}}{{range .status.resourceClaimStatuses}}{{.resourceClaimName}}{{end}}'
# A word DRIVER/POOL/DEVICE for each device without a taint, and CLAIM=DEVICE for each one in use.
OFFERED='{{range .items}}{{$pool := print .spec.driver "/" .spec.pool.name}}{{range .spec.devices}}
{{$pool}}/{{.name}}{{range .taints}}{{if ne .effect "None"}}:tainted{{end}}{{end}}{{end}} {{end}}'
GRANTED='{{range .items}}{{$claim := print .metadata.namespace "/" .metadata.name}}
{{with .status}}{{with .allocation}}{{range .devices.results}}{{if not .adminAccess}}
{{$claim}}={{.driver}}/{{.pool}}/{{.device}} {{end}}{{end}}{{end}}{{end}}{{end}}'

acting='' cordoned='' watchdog='' early='' late='' allocated=''
# Words STEP:NAMESPACE/NAME.
begun='' ended=''

say() { printf '%s\n' "$*" >&2; }
fail() { say "error: $*"; exit 1; }
changed() { fail "the cluster has changed since the dump: $*"; }
has() { case " $1 " in *" $2 "*) ;; *) return 1 ;; esac; }
words() { printf '%s ' "$@"; }
# NAMESPACE NAME TEMPLATE. Prints nothing if there is no such pod.
of_pod() { kubectl get pod -n "$1" "$2" --ignore-not-found -o go-template="$3"; }

# WHAT COMMAND...
await() {
  what=$1 waited=0
  shift
  until "$@"; do
    [ "$waited" -lt "$TIMEOUT" ] || fail "gave up after $TIMEOUT s of waiting for $what"
    sleep 1
    waited=$((waited + 1))
  done
}

# --- Checks

# SUBJECT VERB THESE THOSE
expect_among() {
  those=$(words $4)
  for word in $3; do
    case $word in label:fragpack/* | label:*timestamp*) continue ;; esac
    has "$those" "$word" || changed "$1 $2 ${word%%@*}"
  done
}

# NAME STATE PODS
expect_node() {
  state=$(kubectl get node "$1" --ignore-not-found -o go-template="$NODE_STATE")
  [ -n "$state" ] || changed "node $1 is gone"
  expect_among "node $1" 'now has' "$state" "$2"
  expect_among "node $1" 'no longer has' "$2" "$state"
  pods=$(kubectl get pods -A \
    --field-selector "spec.nodeName=$1,status.phase!=Succeeded,status.phase!=Failed" \
    -o go-template="{{range .items}}{{.metadata.namespace}}/{{.metadata.name}}@$POD_STATE {{end}}")
  expect_among "node $1" 'has a new or changed pod,' "$pods" "$3"
  expect_among "node $1" 'no longer has the pod' "$3" "$pods"
}

# NAMESPACE NAME STATE
expect_pending() {
  state=$(of_pod "$1" "$2" "$POD_STATE{{or .spec.nodeName \"\"}}{{or .metadata.deletionTimestamp \"\"}}")
  [ "$state" = "$3" ] || changed "pod $1/$2 is gone, bound or changed"
}

# NODE DEVICES
expect_devices() {
  offered=$(kubectl get resourceslices --field-selector "spec.nodeName=$1" -o go-template="$OFFERED")
  expect_among "node $1" 'no longer offers' "$2" "$offered"
}

# SUBJECT MARKS PATTERNS. The first pattern that matches decides, and `!` starts an exception.
expect_none_of() {
  for mark in $2; do
    for pattern in $3; do
      case $mark in ${pattern#!}) ;; *) continue ;; esac
      case $pattern in !*) break ;; esac
      changed "$1 must not be disrupted, as it has $mark"
    done
  done
}

# NAMESPACE NAME
expect_unmarked() {
  found=$(of_pod "$1" "$2" "{{.spec.nodeName}} $MARKS")
  [ -n "$found" ] || changed "pod $1/$2 is gone"
  expect_none_of "pod $1/$2" "${found#* }" "$POD_MARKS"
  host=${found%% *}
  found=$(kubectl get node "$host" -o go-template="$MARKS")
  expect_none_of "node $host" "$found" "$NODE_MARKS"
}

# NAMESPACE NAME. A dump need not have the pod's controller, so this may be the first look at it.
expect_replaceable() {
  found=$(of_pod "$1" "$2" "$CONTROLLER $MADE_CLAIMS")
  controller=${found%% *} remedy="defrag with --pin $1/$2"
  case $controller in
    v1/ReplicationController/*) kind=replicationcontrollers ;;
    apps/v1/ReplicaSet/*) kind=replicasets.apps ;;
    apps/v1/StatefulSet/*) kind=statefulsets.apps ;;
    apps.kruise.io/*/CloneSet/*) kind=clonesets.apps.kruise.io ;;
    batch/v1/Job/*) kind=jobs.batch ;;
    *) kind='' ;;
  esac
  if [ -n "$kind" ]; then
    controller=$kind/${controller##*/}
    cause=$(kubectl get -n "$1" "$controller" --ignore-not-found -o go-template="$OBSTACLE")
    cause=${cause:-is gone}
    [ "$cause" = . ] || fail "no pod would replace $1/$2 elsewhere, as $controller ${cause%.}; $remedy"
  fi
  for pair in ${found#* }; do
    held=$(kubectl get resourceclaim -n "$1" "${pair#*/}" -o go-template='{{.spec.devices}}')
    next=$(kubectl get resourceclaimtemplate -n "$1" "${pair%/*}" --ignore-not-found \
      -o go-template='{{.spec.spec.devices}}')
    [ "$held" = "$next" ] ||
      fail "the ResourceClaimTemplate ${pair%/*} is gone, or differs from the claim of $1/$2; $remedy"
  done
}

# NAMESPACE NAME UID
expect_evictable() {
  post_eviction "$1" "$2" "$3" ', "dryRun": ["All"]' || fail "the eviction of $1/$2 would be refused"
}

# --- Cordons. While pods make room, these keep every other pod out of it.

# TRUE-OR-NULL NODE...
set_cordons() {
  value=$1 label=null
  shift
  [ "$value" = null ] || label='"true"'
  [ $# = 0 ] || kubectl patch node "$@" --type merge >/dev/null \
    -p "{\"metadata\": {\"labels\": {\"$MARK\": $label}}, \"spec\": {\"unschedulable\": $value}}"
}

marked_nodes() {
  kubectl get nodes -l "$MARK" -o go-template='{{range .items}}{{.metadata.name}} {{end}}'
}

# Asks again until none is left, since a cordon may have been under way when the run was stopped.
uncordon() {
  for _ in 1 2 3 4 5; do
    if left=$(marked_nodes); then
      [ -n "$left" ] || return 0
      set_cordons null $left && continue
    fi
    sleep 1
  done
  say "error: nodes may still be cordoned; run this script with --uncordon"
  return 1
}

# KEEP-IF-LISTED NODE...
cordon() {
  wanted=$1
  shift
  open=$(kubectl get nodes --field-selector spec.unschedulable=false \
    -o go-template='{{range .items}}{{.metadata.name}} {{end}}')
  for node in $open; do
    if has "$*" "$node"; then listed=yes; else listed=no; fi
    [ "$listed" != "$wanted" ] || cordoned="$cordoned $node"
  done
  # No trap runs on SIGKILL, so another process watches this one.
  (
    trap '' HUP INT TERM
    while kill -0 $$; do sleep 1; done
    uncordon
  ) </dev/null >/dev/null 2>&1 &
  watchdog=$!
  set_cordons true $cordoned
}
cordon_only() { cordon yes "$@"; }
cordon_all_but() { cordon no "$@"; }

lift_cordons() {
  [ -n "$watchdog" ] || return 0
  lifted=0
  uncordon || lifted=$?
  kill -9 "$watchdog" 2>/dev/null || :
  watchdog='' cordoned=''
  return "$lifted"
}

# --- Steps

# NAMESPACE NAME UID OPTIONS
post_eviction() {
  printf '{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "%s"},
    "deleteOptions": {"preconditions": {"uid": "%s"}%s%s}}' \
    "$2" "$3" "${GRACE:+, \"gracePeriodSeconds\": $GRACE}" "$4" |
    kubectl create --raw "/api/v1/namespaces/$1/pods/$2/eviction" -f - >/dev/null
}

# NAMESPACE NAME UID
evict() {
  post_eviction "$1" "$2" "$3" '' || fail "the eviction of $1/$2 was refused"
  ended="$ended evict:$1/$2"
  say "evicted $1/$2"
}

is_gone() { uid=$(of_pod "$1" "$2" '{{.metadata.uid}}') && [ "$uid" != "$3" ]; }
await_gone() { await "$1/$2 to stop" is_gone "$@"; }

# NAMESPACE NAME NODE
is_bound() {
  host=$(of_pod "$1" "$2" '{{or .spec.nodeName "-"}}') && [ "$host" != - ] || return 1
  [ "$host" = "$3" ] || fail "$1/$2 ${host:+went to }${host:-is gone}, and is not on $3"
  say "$1/$2 is on $3"
}
await_bound() { await "$1/$2 to be bound to $3" is_bound "$@"; }

# NAMESPACE NAME UID. A pod that has already finished its work counts too.
is_ready() {
  found=$(of_pod "$1" "$2" '{{.metadata.uid}} {{.status.phase}} {{if .metadata.deletionTimestamp}}deleted{{end}}
    {{range .status.conditions}}{{.type}}={{.status}} {{end}}') || return 1
  found=$(words $found)
  has "$found" "$3" || fail "$1/$2 is gone before it was ready"
  ! has "$found" Succeeded || return 0
  ! has "$found" Failed || fail "$1/$2 failed before it was ready"
  ! has "$found" deleted || fail "$1/$2 is being deleted"
  has "$found" Ready=True
}

granted() { kubectl get resourceclaims -A -o go-template="$GRANTED"; }
has_claim() { claim=$(of_pod "$1" "$2" "$CLAIM") && [ -n "$claim" ]; }
are_free() {
  in_use=$(granted) || return 1
  for entry in $in_use; do ! has "$1" "${entry#*=}" || return 1; done
}

# NAMESPACE NAME DEVICES RIVALS STATUS. The scheduler keeps an allocation that it finds. The API
# server lets two claims have one device, so the node is cordoned, and the rivals must be free.
allocate() {
  await "the claim of $1/$2" has_claim "$1" "$2"
  await "$3 to be free" are_free "$4"
  kubectl patch resourceclaim -n "$1" "$claim" >/dev/null \
    -p '{"metadata": {"finalizers": ["resource.kubernetes.io/delete-protection"]}}'
  kubectl patch resourceclaim -n "$1" "$claim" --subresource status --type merge -p "$5" >/dev/null
  for device in $3; do allocated="$allocated $1/$claim=$device"; done
  say "allocated $3 to $1/$2"
}

confirm_allocations() {
  [ -n "$allocated" ] || return 0
  in_use=$(granted)
  in_use=$(words $in_use)
  for entry in $allocated; do
    has "$in_use" "$entry" || fail "claim ${entry%%=*} no longer has ${entry#*=}"
  done
}

# NAMESPACE NAME NODE SCHEDULER. With this it takes its room before the cordon lets others at it.
pass_cordon() {
  has "$cordoned" "$3" || return 0
  has "$4" default-scheduler && kubectl patch pod -n "$1" "$2" --type json >/dev/null \
    -p '[{"op": "add", "path": "/spec/tolerations/-", "value":
      {"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": "NoSchedule"}}]' ||
    passes=''
}

# NAMESPACE NAME UID NODE HOW ANNOTATIONS PIN. Sets `passes` if no cordon holds the pod up.
send() {
  passes=yes
  found=$(of_pod "$1" "$2" '{{.metadata.uid}} {{.spec.schedulerName}} {{if .spec.nodeName}}bound{{end}}
    {{range .spec.schedulingGates}}gated {{.name}} {{end}}')
  found=$(words $found)
  has "$found" "$3" || changed "pod $1/$2 is gone"
  if has "$found" bound; then
    return
  elif has "$found" fragpack/plan; then
    pass_cordon "$1" "$2" "$4" "$found"
    kubectl patch pod -n "$1" "$2" -p "$7" >/dev/null
  elif [ "$5" = binding ] && ! has "$found" gated; then
    printf '{"apiVersion": "v1", "kind": "Binding", "target": {"kind": "Node", "name": "%s"},
      "metadata": {"name": "%s", "uid": "%s", "annotations": %s}}' "$4" "$2" "$3" "$6" |
      kubectl create --raw "/api/v1/namespaces/$1/pods/$2/binding" -f - >/dev/null
  else
    kubectl patch pod -n "$1" "$2" -p "{\"metadata\": {\"annotations\": $6}}" >/dev/null
    # A claim that is allocated holds the pod to its node, as a pin would.
    if [ "$5" = claim ]; then pass_cordon "$1" "$2" "$4" "$found"; else passes=''; fi
  fi
}

# NAMESPACE. Prints OWNERS/NAME/UID for each pod.
pods_of() {
  kubectl get pods -n "$1" -o go-template="{{range .items}}$OWNERS/{{.metadata.name}}/{{.metadata.uid}} {{end}}"
}

# NAMESPACE OWNERS EARLIER-PODS. Sets `replacement` to NAME/UID.
is_replaced() {
  for entry in $(pods_of "$1"); do
    case $entry in "$2"/*) has "$3" "$entry" || { replacement=${entry#*/} && return; } ;; esac
  done
  return 1
}

# As for `send`, and then perhaps DEVICES RIVALS STATUS.
move() {
  owners=$(of_pod "$1" "$2" "$OWNERS")
  source=$(of_pod "$1" "$2" '{{.spec.nodeName}}')
  earlier=$(pods_of "$1")
  [ -n "$owners" ] || changed "pod $1/$2 is gone"
  # Earlier moves may have taken long.
  expect_replaceable "$1" "$2"
  expect_unmarked "$1" "$2"
  evict "$1" "$2" "$3"
  begun="$begun move:$1/$2"
  [ "$source" != "$4" ] || await_gone "$1" "$2" "$3"
  await "a pod to replace $1/$2" is_replaced "$1" "$owners" "$earlier"
  [ $# = 7 ] || allocate "$1" "${replacement%/*}" "$8" "$9" "${10}"
  send "$1" "${replacement%/*}" "${replacement#*/}" "$4" "$5" "$6" "$7"
  has "$cordoned" "$4" || passes=yes
  [ -n "$passes" ] || set_cordons null "$4"
  await_bound "$1" "${replacement%/*}" "$4"
  [ -n "$passes" ] || set_cordons true "$4"
  await_gone "$1" "$2" "$3"
  await "$1/${replacement%/*} to be ready" is_ready "$1" "${replacement%/*}" "${replacement#*/}"
  ended="$ended move:$1/$2"
  say "$1/${replacement%/*} is ready"
}

# As for `send`. No pod is waited for yet, since a gang starts only when all of it is released.
place() {
  begun="$begun place:$1/$2"
  send "$@"
  if [ -n "$passes" ]; then early="$early $1/$2/$4"; else late="$late $1/$2/$4"; fi
}

await_all() {
  for entry in "$@"; do
    rest=${entry#*/}
    await_bound "${entry%%/*}" "${rest%/*}" "${rest#*/}"
    ended="$ended place:${entry%/*}"
  done
}

# STEP NAMESPACE/NAME MORE
tell() {
  if has "$ended" "$1:$2"; then
    say "  done:         $1 $2$3"
  elif has "$begun" "$1:$2"; then
    say "  not finished: $1 $2$3"
  else
    say "  not done:     $1 $2$3"
  fi
}

# Goes through the plan once more, with steps that only say how far each has got.
tell_steps() (
  cordon() { :; }
  await_gone() { :; }
  allocate() { :; }
  evict() { tell evict "$1/$2" ''; }
  move() { tell move "$1/$2" " to $4"; }
  place() { tell place "$1/$2" " on $4"; }
  act
)

finish() {
  status=$?
  trap '' HUP INT PIPE QUIT TERM
  set +e
  lift_cordons || status=1
  if [ "$status" != 0 ] && [ -z "$acting" ]; then
    say 'Stopped. Nothing was changed.'
  elif [ "$status" != 0 ]; then
    tell_steps
    say 'Stopped. The steps above stand. Dump the cluster and plan again.'
  fi
  exit "$status"
}

main() {
  case $* in
    '' | --check) ;;
    --uncordon) uncordon; exit ;;
    *) fail "the options are --check and --uncordon" ;;
  esac
  case $TIMEOUT$GRACE in *[!0-9]*) fail "TIMEOUT and GRACE are whole numbers of seconds" ;; esac
  trap finish EXIT
  trap 'exit 130' HUP INT PIPE QUIT TERM
  left=$(marked_nodes)
  [ -z "$left" ] || fail "another run has cordoned ${left% }; if it has ended, use --uncordon"
  check
  say "The cluster is as it was in the dump."
  [ $# = 0 ] || exit 0
  acting=yes
  act
  await_all $early
  lift_cordons
  await_all $late
  confirm_allocations
  say "The plan is carried out."
}
