#!/usr/bin/env bash
# check_install.sh PYTHON SOURCE: install a wheel or a URL into a fresh environment; generate, train and save in it.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export OPAL_CACHE=$scratch/cache

"$1" -m venv env
env/bin/pip install --quiet "$2"
env/bin/pip check
env/bin/opal generate horse --count 32 --out generated
env/bin/opal train generated --config tiny --epochs 1 --out mine.keras
env/bin/python -c 'import opal_keras; opal_keras.load_model("mine.keras").save("saved.keras")'
env/bin/opal generate horse --model saved.keras --out again
echo "Passed: $2 on $("$1" --version)"
