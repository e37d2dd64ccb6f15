#!/usr/bin/env bash
# Usage: tools.sh test|lint...
# Makes sure that a group of programs is at hand, installing the pinned versions from
# conda-forge into .tools if any is missing. It fails if one is still missing.
set -euo pipefail
cd "$(dirname "$0")/.."
prefix=$PWD/.tools
PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$prefix/bin:$PATH

usable() {
  case $1 in
    # Only v2 has fmt and reads our configuration. conda-forge's build states no version.
    golangci-lint) golangci-lint fmt --help >/dev/null 2>&1 ;;
    *) command -v "$1" >/dev/null ;;
  esac
}

missing() {
  for program in "$@"; do
    usable "$program" || printf ' %s' "$program"
  done
}

install() {
  local installer action=create
  installer=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "There is no micromamba, mamba or conda to install them with." >&2
    return 1
  }
  if [ -d "$prefix/conda-meta" ]; then action=install; fi
  echo "Installing $* into .tools" >&2
  "$installer" "$action" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
}

for group in "$@"; do
  case $group in
    test)
      programs=(etcd kube-apiserver kube-scheduler kube-controller-manager kubelet kubeadm kubectl talosctl helm jq)
      packages=(kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 talosctl=1.12.6 kubernetes-helm=4.2.0 jq)
      ;;
    lint)
      programs=(golangci-lint actionlint)
      packages=(golangci-lint=2.12.2 actionlint=1.7.12)
      ;;
    *)
      echo "usage: $0 test|lint..." >&2
      exit 2
      ;;
  esac
  absent=$(missing "${programs[@]}")
  [ -n "$absent" ] || continue
  echo "Not found:$absent" >&2
  install "${packages[@]}"
  hash -r
  absent=$(missing "${programs[@]}")
  if [ -n "$absent" ]; then
    echo "Still not found:$absent" >&2
    exit 1
  fi
done
