#!/usr/bin/env bash
# Trains a convolutional net on handwritten digits, and fails below 97% on held-out samples.
# usage: ./dev run examples/digits/train.sh FOLDER [SEED]
set -euo pipefail
here=$(dirname "$0")
out=${1:?give a folder for the models}
seed=${2:-0}
mkdir -p "$out"

abele new convnet --data "$here/train.npz" --seed "$seed" --out "$out/digits.onnx"
abele train "$out/digits.onnx" --data "$here/train.npz" --val "$here/test.npz" \
  --loss cross-entropy --optimizer adam --lr 0.001 --batch 32 --epochs 30 --seed "$seed" \
  --out "$out/digits.trained.onnx"
abele eval "$out/digits.trained.onnx" --data "$here/test.npz" --min-accuracy 97
