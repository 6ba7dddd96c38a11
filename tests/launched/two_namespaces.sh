#!/usr/bin/env bash
# Trains on two network namespaces that only TCP joins, as two machines would, and checks that the
# result is that of one process. It needs root and iproute2:
#
#     ./dev run tests/launched/two_namespaces.sh
set -euo pipefail

# mpirun calls this script in place of ssh, with a host and a command line.
if [[ ${1-} == --enter ]]; then
  host=$ABELE_NAMESPACE-${2##*.}
  exec ip netns exec "$host" unshare --uts sh -c "hostname $host; ${*:3}"
fi

script=$(realpath "$0")
export ABELE_NAMESPACE=abele$$
first=$ABELE_NAMESPACE-1 second=$ABELE_NAMESPACE-2
folder=$(mktemp -d)
trap 'ip netns delete $first; ip netns delete $second; rm -r "$folder"' EXIT
cd "$folder"

ip netns add $first
ip netns add $second
ip -n $first link add wire type veth peer name wire netns $second
for number in 1 2; do
  ip -n $ABELE_NAMESPACE-$number address add 192.0.2.$number/24 dev wire
  ip -n $ABELE_NAMESPACE-$number link set wire up
  ip -n $ABELE_NAMESPACE-$number link set lo up
done

python - <<'END'
import numpy as np, onnx, onnx.parser

random = np.random.default_rng(0)
model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
    g (float[N, 500] x) => (float[N, 10] y) {
        h1 = MatMul(x, w1)  a1 = Tanh(h1)  h2 = MatMul(a1, w2)  a2 = Tanh(h2)  y = MatMul(a2, w3)
    }""")
for name, shape in {"w1": (500, 500), "w2": (500, 500), "w3": (500, 10)}.items():
    weight = np.float32(random.normal(size=shape) / 20)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
onnx.save(model, "model.onnx")
np.savez("data.npz", x=np.float32(random.normal(size=(640, 500))), labels=np.arange(640) % 10)
END

train=("$(command -v abele)" train model.onnx --data data.npz --threads 1 --epochs 2)
"${train[@]}" --replicas 2 --out alone.onnx
ip netns exec $first mpirun --allow-run-as-root --host 192.0.2.1,192.0.2.2 --bind-to none \
  --mca plm_rsh_agent "$script --enter" --mca pml ob1 --mca btl self,tcp \
  --mca btl_tcp_if_include wire --mca oob_tcp_if_include wire \
  "${train[@]}" --out together.onnx

cmp alone.onnx together.onnx
sent=$(ip netns exec $second cat /sys/class/net/wire/statistics/tx_bytes)
expected=$((4 * 505000))
echo "the same bits as one process; rank 1 sent $((sent / 20)) bytes a step, for $expected of gradients"
((sent / 20 >= expected))
