"""Small files with the names and the metadata that PyTorch's two exporters write."""

from graphs import parse


def traced(graph, nodes=(), **weights):
    """As the older exporter writes it. `nodes` gives the names of the first nodes."""
    model = parse(graph, **weights)
    model.producer_name = "pytorch"
    for node, name in zip(model.graph.node, nodes, strict=False):
        node.name = name
    return model


def dynamo(graph, parameters, calls, buffers=(), folded=None, **weights):
    """`calls` has the call that each node comes from, such as "fc: linear(%x, %p_fc_weight)"."""
    model = parse(graph, **weights)
    model.ir_version, model.producer_name = 10, "pytorch"
    entries = [
        f"{prefix}_{name.replace('.', '_')}: {kind} target='{name}'"
        for prefix, kind, names in [("p", "PARAMETER", parameters), ("b", "BUFFER", buffers)]
        for name in names
    ]
    model.graph.metadata_props.add(
        key="pkg.torch.export.ExportedProgram.graph_signature",
        value="\n".join(["# inputs", *entries, "x: USER_INPUT"]),
    )
    for name, sources in (folded or {}).items():
        info = model.graph.value_info.add(name=name)
        info.metadata_props.add(key="pkg.onnxscript.optimizer.folded_from", value=str(sources))
    for node, call in zip(model.graph.node, calls, strict=True):
        module, _, call = call.rpartition(": ")
        function, _, arguments = call.partition("(")
        name = f"{function}_{calls.index(f'{module}: {call}' if module else call)}"
        node.metadata_props.add(
            key="pkg.torch.onnx.fx_node",
            value=f"%{name} : [num_users=1] = call_function[target=torch.ops.aten.{function}"
            f".default](args = ({arguments}, kwargs = {{}})",
        )
        node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=str(["", module, name]))
    return model
