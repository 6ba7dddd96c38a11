#!/usr/bin/env bash
# Trains a convolutional net on Fashion-MNIST, and fails below 90% on its test set.
# usage: ./dev run examples/fashion_mnist/train.sh FOLDER [SEED]
set -euo pipefail
data=/usr/share/datasets/fashion-mnist
out=${1:?give a folder for the models}
seed=${2:-0}
mkdir -p "$out"

abele new convnet --input 1x28x28 --outputs 10 --seed "$seed" --out "$out/fashion.onnx"
abele train "$out/fashion.onnx" --data "$data/train-images-idx3-ubyte.gz" \
  --val "$data/t10k-images-idx3-ubyte.gz" \
  --loss cross-entropy --optimizer adam --lr 0.001 --batch 64 --epochs 5 --seed "$seed" \
  --out "$out/fashion.trained.onnx"
abele eval "$out/fashion.trained.onnx" --data "$data/t10k-images-idx3-ubyte.gz" --min-accuracy 90
