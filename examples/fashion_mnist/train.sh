#!/usr/bin/env bash
# Trains a convolutional net on Fashion-MNIST, and fails below 90% on its test set.
# usage: ./dev run examples/fashion_mnist/train.sh FOLDER [SEED]
set -euo pipefail
here=$(dirname "$0")
out=${1:?give a folder for the data and the models}
seed=${2:-0}
mkdir -p "$out"

python "$here/convert_idx.py" "$out"
python "$here/../convnet.py" "$out/fashion.onnx" --side 28 --seed "$seed"
abele train "$out/fashion.onnx" --data "$out/train.npz" --val "$out/test.npz" \
  --loss cross-entropy --optimizer adam --lr 0.001 --batch 64 --epochs 5 --seed "$seed" \
  --out "$out/fashion.trained.onnx"
abele eval "$out/fashion.trained.onnx" --data "$out/test.npz" --min-accuracy 90
