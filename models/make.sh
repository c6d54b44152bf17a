#!/bin/sh
# Remakes the views in this folder from the benchmark's first ten training images: models/make.sh DATA [NAME...]
set -eu
data=$1
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for name in ${*:-faces cars}; do
    case $name in
        faces) task=faces facing=--one-way ;;
        cars) task=uiuc-cars facing=--both-ways ;;
        *) echo "no model is named $name" >&2; exit 2 ;;
    esac
    head -n 11 "$data/$task/train.csv" >"$scratch/$name.csv"
    bias-bayes fit "$scratch/$name.csv" --image-dir "$data/$task" --background "$data/background/train.csv" \
        "$facing" --seed 0 --out "$scratch/$name"
    cp "$scratch/$name/views.json" "$(dirname "$0")/$name.json"
done
