"""Samples of different lengths, against a loop over single samples and against padding by hand."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import abele
import abele.backend
from abele import symbolic as sy

LENGTHS = [3, 7, 1, 5, 7, 2, 4, 3, 6, 3]
SGD = {"optimizer": "sgd", "lr": 0.5}
SHAPES = {
    "table": (20, 4),
    "w": (4, 3),
    "kernel": (3, 4, 3),
    "lw": (1, 16, 4),
    "lr": (1, 16, 4),
}


def net(signature, body, zeros=()):
    """The body may use the weights of SHAPES, and the lists `zero`, `one` and `two`."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        net {signature} <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}}>
        {{ {body} }}""")
    random = np.random.default_rng(1)
    used = {name for node in model.graph.node for name in node.input}
    for name, shape in SHAPES.items():
        values = random.normal(size=shape).astype(np.float32) * (name not in zeros)
        if name in used:
            model.graph.initializer.append(numpy_helper.from_array(values, name))
    return model


def pooled(ids="input_ids", mask="attention_mask", out="y"):
    return f"""
        {out}_e = Gather(table, {ids})
        {out}_f = Cast<to = 1>({mask})
        {out}_m = Unsqueeze({out}_f, two)
        {out}_p = Mul({out}_e, {out}_m)
        {out}_s = ReduceSum<keepdims = 0>({out}_p, one)
        {out}_n = ReduceSum<keepdims = 0>({out}_m, one)
        {out}_h = Div({out}_s, {out}_n)
        {out} = MatMul({out}_h, w)"""


def classifier(mask="attention_mask", kind="int64", length="len"):
    inputs = f"int64[batch, {length}] input_ids, {kind}[batch, {length}] {mask}"
    return net(f"({inputs}) => (float[batch, 3] y)", pooled(mask=mask))


def tagger(length="len"):
    """It is causal, and so needs no mask."""
    return net(
        f"(float[batch, {length}, 4] x) => (float[batch, {length}, 3] y)",
        "c = CumSum(x, one) t = Tanh(c) y = MatMul(t, w)",
    )


def time_major_tagger():
    return net(
        "(float[len, batch, 4] x) => (float[len, batch, 3] y)",
        "c = CumSum(x, zero) t = Tanh(c) y = MatMul(t, w)",
    )


def averager(**options):
    return net(
        "(float[batch, len, 4] x) => (float[batch, 3] y)",
        "m = ReduceMean<axes = [1], keepdims = 0>(x) y = MatMul(m, w)",
        **options,
    )


def tokens(lengths=LENGTHS, seed=0):
    random = np.random.default_rng(seed)
    return [random.integers(1, 20, length) for length in lengths]


def series(*rest, lengths=LENGTHS, seed=0):
    random = np.random.default_rng(seed)
    return [random.normal(size=(length, *rest)).astype(np.float32) for length in lengths]


def classes(count=None):
    return np.arange(count or len(LENGTHS)) % 3


def tags():
    return [each % 3 for each in tokens(seed=5)]


def padded(samples, fill=0, length=None):
    length = length or max(map(len, samples))
    rows = np.full((len(samples), length, *samples[0].shape[1:]), fill, samples[0].dtype)
    for row, sample in zip(rows, samples, strict=True):
        row[: len(sample)] = sample
    return rows


def by_hand(ids):
    return {"input_ids": padded(ids), "attention_mask": padded([np.ones_like(i) for i in ids])}


def alone(model, samples, axis=0):
    prepared = abele.backend.prepare(model)
    return [prepared.run([np.expand_dims(x, axis)])[0].squeeze(axis) for x in samples]


def assert_each_close(actual, wanted):
    for a, b in zip(actual, wanted, strict=True):
        assert a.shape == b.shape
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)


def assert_same_weights(a, b):
    assert_each_close(a.weights().values(), b.weights().values())


def as_objects(samples):
    array = np.empty(len(samples), object)
    array[:] = samples
    return array


@pytest.mark.parametrize("kind", ["int64", "int32", "float", "bool"])
def test_the_mask_is_made_in_the_type_of_its_input(kind):
    trainer = abele.Trainer(classifier(kind=kind))
    fed = trainer.inputs_for({"input_ids": tokens()})
    assert fed["attention_mask"].dtype == np.dtype(kind.replace("float", "float32"))
    for name, wanted in by_hand(tokens()).items():
        np.testing.assert_array_equal(fed[name], wanted)


@pytest.mark.parametrize(
    "form",
    [
        lambda ids: {"input_ids": ids},
        lambda ids: {"input_ids": [each.tolist() for each in ids]},
        lambda ids: {"input_ids": as_objects(ids)},
        lambda ids: {"input_ids": ids, "attention_mask": [[1] * len(each) for each in ids]},
        lambda ids: abele.Dataset([{"input_ids": each} for each in ids]),
        lambda ids: [{"input_ids": ids[:4]}, {"input_ids": ids[4:5]}, {"input_ids": ids[5:]}],
        lambda ids: [{"input_ids": each.tolist()} for each in ids],
        abele.Dataset,
        list,
    ],
)
def test_each_form_predicts_as_padding_by_hand_does(form):
    trainer = abele.Trainer(classifier(), batch=4)
    assert_each_close(trainer.predict(form(tokens()))["y"], trainer.predict(by_hand(tokens()))["y"])


@pytest.mark.parametrize(
    "form",
    [
        lambda ids, label: (ids, label),
        lambda ids, label: ({"input_ids": ids.tolist()}, label),
        lambda ids, label: {"input_ids": ids, "labels": label},
    ],
)
@pytest.mark.parametrize("wrap", [list, abele.Dataset])
@pytest.mark.parametrize("count", [2, 10])
def test_each_sample_may_bring_its_label(form, wrap, count):
    trainer = abele.Trainer(classifier())
    samples = wrap(list(map(form, tokens(), classes(count))))
    wanted = trainer.evaluate(by_hand(tokens()[:count]), classes(count))
    assert trainer.evaluate(samples).loss == pytest.approx(wanted.loss)


def test_a_data_loaders_lists_are_still_batches():
    trainer = abele.Trainer(averager())
    x, y = np.stack(series(4, lengths=[5] * 10)), classes()
    wanted = trainer.evaluate(x, y).loss
    for data in (
        [[x[:5], y[:5]], [x[5:], y[5:]]],
        [(x, y)],
        [{"x": x, "labels": y}],
        abele.Dataset([x, y]),
        abele.Dataset([{"x": x}, y]),
        (x.tolist(), y.tolist()),
    ):
        assert trainer.evaluate(data).loss == pytest.approx(wanted)


def test_nested_lists_that_could_be_steps_or_samples_are_refused():
    trainer = abele.Trainer(time_major_tagger())
    samples = series(4, lengths=[5, 5])
    with pytest.raises(abele.Error, match="could be the samples or the steps"):
        trainer.predict({"x": np.stack(samples).tolist()})
    assert_each_close(trainer.predict({"x": samples})["y"], alone(tagger(), samples))


def test_inputs_are_shown_in_the_models_layout():
    fed = abele.Trainer(time_major_tagger()).inputs_for({"x": series(4)})
    np.testing.assert_array_equal(fed["x"], padded(series(4)).swapaxes(0, 1))


@pytest.mark.parametrize("count", [1, 10])
def test_token_types_and_positions_are_made_unless_given(count):
    names = ("token_type_ids", "input_ids", "attention_mask", "position_ids")
    inputs = ", ".join(f"int64[batch, len] {name}" for name in names)
    body = "a = Add(input_ids, token_type_ids) b = Sub(a, position_ids)" + pooled("b")
    trainer = abele.Trainer(net(f"({inputs}) => (float[batch, 3] y)", body))
    ids = tokens()[:count]
    fed = trainer.inputs_for(ids)
    np.testing.assert_array_equal(fed["token_type_ids"], 0 * padded(ids))
    np.testing.assert_array_equal(fed["position_ids"], padded([np.arange(len(i)) for i in ids]))
    types = [each % 2 for each in ids]
    fed = trainer.inputs_for({"input_ids": ids, "token_type_ids": types})
    np.testing.assert_array_equal(fed["token_type_ids"], padded(types))
    trainer.train_batch(ids, classes(count))


def test_a_mask_does_not_belong_to_a_list_of_features():
    model = net(
        "(int64[a, b] word_ids, float[c, 3] extra, int64[d, e] mask) => (float[f, 3] y)",
        pooled("word_ids", "mask", "text") + " y = Add(text, extra)",
    )
    fed = abele.Trainer(model).inputs_for({"word_ids": tokens(), "extra": [[1.0, 2, 3]] * 10})
    np.testing.assert_array_equal(fed["mask"], by_hand(tokens())["attention_mask"])


@pytest.mark.parametrize(
    ("mask", "body", "fill"),
    [
        ("", "kept = Not(found)", 19),
        (", bool[batch, len] attention_mask", "o = Not(found) kept = And(o, attention_mask)", 19),
        (", bool[batch, len] attention_mask", "kept = Xor(found, attention_mask)", 0),
    ],
)
def test_tokens_are_padded_with_the_one_that_the_model_leaves_out(mask, body, fill):
    model = net(
        f"(int64[batch, len] input_ids{mask}) => (float[batch, 3] y)",
        "pad = Constant<value = int64 {19}>() found = Equal(input_ids, pad) "
        + body
        + pooled(mask="kept"),
    )
    ids = [each % 19 for each in tokens()]
    trainer = abele.Trainer(model)
    np.testing.assert_array_equal(trainer.inputs_for(ids)["input_ids"], padded(ids, fill))
    wanted = abele.Trainer(classifier()).train_batch(by_hand(ids), classes())
    assert trainer.train_batch(ids, classes()).loss == pytest.approx(wanted.loss)


def test_a_batch_is_padded_to_its_own_longest():
    model = net(
        "(int64[batch, len] input_ids, int64[batch, len] attention_mask) => (int64[batch, 1] y)",
        """z = Mul(input_ids, zero) m = Mul(attention_mask, z) o = Add(m, one)
           y = ReduceSum(o, one)""",
    )
    widths = abele.Trainer(model, batch=3).predict({"input_ids": tokens()})["y"]
    assert widths.ravel().tolist() == [7, 7, 7, 7, 7, 7, 6, 6, 6, 3]


def test_a_given_mask_keeps_its_zeros():
    masks = [np.minimum(np.arange(length)[::-1] % 3 + (length < 3), 1) for length in LENGTHS]
    fed = abele.Trainer(classifier()).inputs_for({"input_ids": tokens(), "attention_mask": masks})
    np.testing.assert_array_equal(fed["attention_mask"], padded(masks))


def test_pytorchs_key_padding_mask_marks_the_padding():
    trainer = abele.Trainer(classifier("src_key_padding_mask", "bool"))
    mask = trainer.inputs_for({"input_ids": tokens()})["src_key_padding_mask"]
    np.testing.assert_array_equal(mask, by_hand(tokens())["attention_mask"] == 0)


@pytest.mark.parametrize("options", [{}, {"accumulate": 3}, {"replicas": 2}, {"recompute": True}])
def test_training_takes_the_steps_of_padding_by_hand(options):
    ragged, dense = (abele.Trainer(classifier(), batch=4, **SGD, **o) for o in (options, {}))
    ragged.train({"input_ids": tokens()}, classes(), epochs=2)
    dense.train(by_hand(tokens()), classes(), epochs=2)
    assert_same_weights(ragged, dense)


def test_gradients_and_single_batches():
    ragged, dense = (abele.Trainer(classifier(), **SGD) for _ in range(2))
    assert_each_close(
        ragged.gradients(tokens(), classes()).values(),
        dense.gradients(by_hand(tokens()), classes()).values(),
    )
    for count in (1, 10):
        ragged.train_batch(tokens()[:count], classes(count))
        dense.train_batch(by_hand(tokens()[:count]), classes(count))
    assert_same_weights(ragged, dense)


def test_splits_and_subsets():
    data = abele.Dataset({"x": series(4)}, tags())
    assert_each_close(data.subset([4, 2, 2]).subset([1, 0]).arrays()["x"], series(4)[2:5:2])
    kept, held_out = data.split(0.3)
    trainer = abele.Trainer(time_major_tagger(), batch=3)
    (report,) = trainer.train(kept, val=held_out)
    assert report.validation.loss == pytest.approx(trainer.evaluate(held_out.arrays()).loss)


@pytest.mark.parametrize("model", [tagger, time_major_tagger, lambda: tagger(7), lambda: tagger(9)])
def test_positions_come_back_at_each_samples_length(model):
    samples = series(4, lengths=[*LENGTHS, 0])
    predicted = abele.Trainer(model(), batch=4).predict({"x": samples})["y"]
    assert_each_close(predicted, [*alone(tagger(), samples[:-1]), np.zeros((0, 3))])


def log_softmax(scores):
    return scores - np.log(np.exp(scores).sum(-1, keepdims=True))


def soft_tags():
    return [np.exp(log_softmax(each)) for each in series(3, seed=2)]


def yes_or_no():
    return [(each > 0).astype(np.float32) for each in series(3, seed=2)]


def squares(output, labels):
    return ((output - labels) ** 2).mean()


def masked_squares(output, labels):
    mask = labels["mask"].astype(np.float32)[:, :, None]
    return ((output - labels) ** 2 * mask).sum() / mask.sum() / 3


LOSSES = {
    "classes": ({}, tags),
    "smoothed": ({"label_smoothing": 0.1, "class_weights": [1, 2, 3]}, tags),
    "balanced": ({"class_weights": "balanced"}, tags),
    "ignoring": ({"ignore_index": 2}, tags),
    "soft": ({}, soft_tags),
    "one-hot": ({}, lambda: [np.eye(3)[each] for each in tags()]),
    "binary": ({"loss": "binary-cross-entropy", "class_weights": [1, 2]}, yes_or_no),
    "mse": ({"loss": "mse"}, soft_tags),
    "l1": ({"loss": "l1"}, soft_tags),
    "huber": ({"loss": "huber"}, soft_tags),
    "function": ({"loss": squares, "figures_of": "mse"}, soft_tags),
}


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize(
    ("model", "division"), [(tagger, {}), (time_major_tagger, {"accumulate": 4})]
)
def test_a_loss_is_the_mean_over_the_positions_that_exist(name, model, division):
    """The same weight, on a row for each position, is the reference."""
    options, labels = LOSSES[name]
    rows = np.concatenate([np.tanh(x.cumsum(0)) for x in series(4)]), np.concatenate(labels())
    flat = net("(float[n, 4] x) => (float[n, 3] y)", "y = MatMul(x, w)")
    reference = abele.Trainer(flat, **SGD, **options)
    trainer = abele.Trainer(model(), **SGD, **options, **division)
    wanted, actual = reference.evaluate(rows), trainer.evaluate(series(4), labels())
    for figure in ("loss", "accuracy", "macro_f1", "rmse", "auc"):
        assert (getattr(actual, figure) or 0) == pytest.approx(
            getattr(wanted, figure) or 0, rel=1e-4
        )
    assert actual.samples == len(LENGTHS)
    reference.train(rows)
    trainer.train(series(4), labels())
    assert_same_weights(trainer, reference)


def test_the_mean_is_over_all_batches_and_an_empty_sample_adds_nothing():
    scores = np.concatenate(alone(tagger(), series(4)))
    wanted = -log_softmax(scores)[np.arange(len(scores)), np.concatenate(tags())].mean()
    for batch in (1, 3):
        metrics = abele.Trainer(tagger(), batch=batch).evaluate([[], *series(4)], [[], *tags()])
        assert metrics.loss == pytest.approx(wanted, rel=1e-5)


def test_labels_for_each_position_may_be_names():
    names = [["BIO"[tag] for tag in each] for each in tags()]
    trainer = abele.Trainer(tagger())
    assert abele.Dataset(series(4), names).class_names == ["B", "I", "O"]
    assert trainer.evaluate(series(4), names).loss == trainer.evaluate(series(4), tags()).loss


def test_a_function_can_read_the_mask():
    trainers = [abele.Trainer(tagger(), loss=loss, **SGD) for loss in (masked_squares, "mse")]
    for trainer in trainers:
        trainer.train_batch(series(4), soft_tags())
    assert_same_weights(*trainers)


def test_a_function_that_would_count_padding_gets_none():
    trainer = abele.Trainer(tagger(), loss=lambda y, labels: sy.abs(y - labels).sum(1).mean())
    pairs = zip(alone(tagger(), series(4)), soft_tags(), strict=True)
    wanted = np.mean([np.abs(y - labels).sum(0).mean() for y, labels in pairs])
    assert trainer.evaluate(series(4), soft_tags()).loss == pytest.approx(wanted, rel=1e-5)
    with pytest.raises(abele.Error, match=r'does not read labels\["mask"\]'):
        trainer.train_batch(series(4), soft_tags())


@pytest.mark.parametrize("stride", [1, 2])
def test_channels_may_come_first_and_the_output_may_be_shorter(stride):
    model = net(
        "(float[batch, 4, len] x) => (float[batch, 3, out] y)",
        f"y = Conv<strides = [{stride}]>(x, kernel)",
    )
    samples = [x.T for x in series(4, lengths=[5, 12, 3, 8])]
    wanted = alone(model, samples)
    trainer = abele.Trainer(model, loss="mse")
    assert_each_close(trainer.predict({"x": samples})["y"], wanted)
    assert trainer.evaluate(samples, [y + 2 for y in wanted]).loss == pytest.approx(4)


@pytest.mark.parametrize("name", ["sequence_lens", "steps"])
def test_lengths_are_made_for_a_recurrent_layer(name):
    model = net(
        f"(float[len, batch, 4] x, int32[batch] {name}) => (float[batch, 3] y)",
        f"""all, last = LSTM<hidden_size = 4>(x, lw, lr, , {name})
            h = Squeeze(last, zero) y = MatMul(h, w)""",
    )
    prepared = abele.backend.prepare(model)
    wanted = [prepared.run([x[:, None], np.int32([len(x)])])[0][0] for x in series(4)]
    assert_each_close(abele.Trainer(model, batch=4).predict({"x": series(4)})["y"], wanted)
    abele.Trainer(model).train_batch({"x": series(4)}, classes())


@pytest.mark.parametrize("other", ["len", "other"])
def test_two_inputs_have_lengths_and_masks_of_their_own(other):
    model = net(
        f"""(int64[batch, len] input_ids, int64[batch, len] attention_mask,
             int64[batch, {other}] decoder_input_ids, int64[batch, {other}] decoder_attention_mask)
            => (float[batch, 3] y)""",
        pooled(out="a")
        + pooled("decoder_input_ids", "decoder_attention_mask", "b")
        + " y = Sub(a, b)",
    )
    second = tokens([2, 9] * 5)
    a, b = (abele.Trainer(classifier()).predict(by_hand(ids))["y"] for ids in (tokens(), second))
    data = {"input_ids": tokens(), "decoder_input_ids": second}
    assert_each_close(abele.Trainer(model, batch=4).predict(data)["y"], a - b)


def test_a_model_that_would_see_its_padding_gets_none(capfd):
    trainer = abele.Trainer(averager(), batch=4)
    assert_each_close(trainer.predict({"x": series(4)})["y"], alone(averager(), series(4)))
    with pytest.raises(abele.Error, match="no mask for 'x', and padding would change its results"):
        trainer.train_batch(series(4), classes())
    trainer.lr = 0
    (report,) = trainer.train(series(4), classes())
    scores = log_softmax(np.stack(alone(averager(), series(4))))
    assert report.training.loss == pytest.approx(-scores[range(10), classes()].mean(), rel=1e-5)
    assert report.step == len(set(LENGTHS))
    assert capfd.readouterr().err.count("each batch has samples of one length") == 1


def test_a_head_of_zeros_does_not_hide_that():
    with pytest.raises(abele.Error, match="padding would change"):
        abele.Trainer(averager(zeros=["w"])).train_batch(series(4), classes())


def test_nor_does_a_shortest_sample_that_outweighs_the_padding():
    model = net(
        "(float[batch, len, 4] x) => (float[batch, 3] y)",
        "m = ReduceMax<axes = [1], keepdims = 0>(x) y = MatMul(m, w)",
    )
    samples = [np.abs(x) if len(x) == 1 else -np.abs(x) for x in series(4)]
    assert_each_close(abele.Trainer(model).predict({"x": samples})["y"], alone(model, samples))


@pytest.mark.parametrize(
    "body", ["y = MatMul(x, w)", "t = MatMul(x, w) y = CumSum<reverse = 1>(t, one)"]
)
def test_a_fixed_batch_and_a_flat_output(body):
    signature = "(float[4, len, 4] x) => (float[rows, 3] flat)"
    model = net(signature, body + " flat = Flatten<axis = 2>(y)")
    wanted = alone(net("(float[1, len, 4] x) => (float[1, len, 3] y)", body), series(4))
    trainer = abele.Trainer(model, loss="l1", batch=8)
    assert_each_close(trainer.predict({"x": series(4)})["flat"], wanted)
    trainer.lr = 0
    (report,) = trainer.train(series(4), [y + 2 for y in wanted])
    assert report.training.loss == pytest.approx(2)


@pytest.mark.parametrize("lengths", [[4, 5, 9, 14], [8, 13, 14], [3, 5, 100]])
def test_nor_does_a_length_at_which_strided_windows_stay_within_the_sample(lengths):
    model = net(
        "(float[batch, 4, len] x) => (float[batch, 3, out] y)",
        """p = AveragePool<kernel_shape = [2], strides = [2], ceil_mode = 1>(x) s = Sigmoid(p)
           y = Conv<strides = [2], pads = [1, 1]>(s, kernel)""",
    )
    samples = [x.T for x in series(4, lengths=lengths)]
    assert_each_close(abele.Trainer(model).predict({"x": samples})["y"], alone(model, samples))


@pytest.mark.parametrize("mask", ["mask", "attention_mask"])
def test_a_mask_that_is_read_in_another_sense_gets_a_warning(mask, capfd):
    model = net(
        f"(int64[batch, len] input_ids, bool[batch, len] {mask}) => (float[batch, 3] y)",
        f"kept = Not({mask})" + pooled(mask="kept"),
    )
    abele.Trainer(model).predict({"input_ids": tokens()})
    assert "change with the padding of 'input_ids'" in capfd.readouterr().err


def test_a_models_own_loss_gets_the_label_that_it_ignores():
    model = net(
        "(float[batch, len, 4] x, int64[batch, len] labels) => (float loss)",
        """c = CumSum(x, one) t = Tanh(c) y = MatMul(t, w) s = Transpose<perm = [0, 2, 1]>(y)
           loss = SoftmaxCrossEntropyLoss<ignore_index = -1>(s, labels)""",
    )
    own, built_in = abele.Trainer(model, loss="loss", **SGD), abele.Trainer(tagger(), **SGD)
    for trainer in (own, built_in):
        trainer.train_batch({"x": series(4), "labels": tags()})
    assert_same_weights(own, built_in)


def test_a_models_own_loss_takes_one_sample_with_a_mask_to_make():
    model = net(
        """(int64[batch, len] input_ids, int64[batch, len] attention_mask, int64[batch, len] labels)
           => (float loss)""",
        """i = Mul(input_ids, attention_mask) e = Gather(table, i)
           s = Transpose<perm = [0, 2, 1]>(e)
           loss = SoftmaxCrossEntropyLoss<ignore_index = -100>(s, labels)""",
    )
    trainer = abele.Trainer(model, loss="loss")
    scores = log_softmax(trainer.weights()["table"][[1, 2, 3]])
    metrics = trainer.evaluate({"input_ids": [[1, 2, 3]], "labels": [[0, -100, 2]]})
    assert metrics.loss == pytest.approx(-scores[[0, 2], [0, 2]].mean())


def test_a_fixed_length_is_padded_to():
    trainer = abele.Trainer(classifier(length=9))
    for ids in (tokens(), tokens()[:1]):
        np.testing.assert_array_equal(
            trainer.inputs_for({"input_ids": ids})["input_ids"], padded(ids, length=9)
        )


@pytest.mark.parametrize(
    ("model", "data"), [(classifier, {"input_ids": tokens()}), (averager, {"x": series(4)})]
)
def test_a_run_resumes_within_an_epoch(model, data, tmp_path):
    def stop(progress):
        if progress.step == 2:
            raise KeyboardInterrupt

    whole, first, second = (abele.Trainer(model(), batch=2) for _ in range(3))
    run = {"epochs": 2, "checkpoint": tmp_path / "run.ckpt"}
    whole.train(data, classes(), epochs=2)
    with pytest.raises(KeyboardInterrupt):
        first.train(data, classes(), callback=stop, **run)
    other = {name: [samples[1], samples[0], *samples[2:]] for name, samples in data.items()}
    with pytest.raises(abele.Error, match="data"):
        abele.Trainer(model(), batch=2).train(other, classes(), resume=True, **run)
    second.train(data, classes(), resume=True, **run)
    np.testing.assert_array_equal(second.weights()["w"], whole.weights()["w"])


def test_a_budget_plans_for_the_longest():
    def peak(longest):
        trainer = abele.Trainer(tagger(), loss="mse", batch=2, memory_budget="4G")
        lengths = [2, 3, 4, longest]
        trainer.train(series(4, lengths=lengths), series(3, lengths=lengths))
        return trainer.memory_plan().peak_bytes

    assert peak(20_000) > peak(5) + 2 * 20_000 * 7 * 4


def test_one_long_sample_costs_only_its_own_memory():
    """Padded all at once, these would take 160 GB."""
    data = abele.Dataset([[1]] * 20_000 + [np.ones(1_000_000, int)], np.zeros(20_001, int))
    assert abele.Trainer(classifier()).evaluate(data.subset(range(100))).samples == 100


def with_nan():
    samples = series(4)
    samples[3][2, 1] = np.nan
    return samples


@pytest.mark.parametrize(
    ("model", "data", "labels", "message"),
    [
        (classifier(length=6), tokens(), classes(), "sample 1 of .* length of 7.* fixed at 6"),
        (classifier(), tokens(), classes(9), "'labels' .* has the shape"),
        (classifier(), tokens(), tags(), "'labels' .* has samples of different lengths"),
        (classifier(), [[], *tokens()], classes(11), "sample 0 of 'input_ids' .* is empty"),
        (classifier("padding_mask"), tokens(), classes(), "leaves open whether its padding"),
        (classifier(), {"input_ids": padded(tokens())}, classes(), "no array named 'attention_m"),
        (
            classifier(),
            {"input_ids": tokens(), "attention_mask": tokens()[::-1]},
            classes(),
            "sample 1 has a length of",
        ),
        (classifier(), by_hand(tokens()) | {"input_ids": tokens()}, classes(), "both as lists"),
        (averager(), [[], *series(4)], classes(11), "sample 0 of 'x' .* is empty"),
        (tagger(), series(4), tags()[::-1], "sample 1 has a length of 6 in 'labels'"),
        (tagger(), series(4), padded(tags()), "must be a list"),
        (tagger(), series(4), tags()[1:], "has 10 samples, and the other lists have 9|has 9"),
        (tagger(), series(4), [each + (len(each) == 5) * 3 for each in tags()], "for sample 3"),
        (tagger(), series(5), tags(), r"the longest sample of 'x' .* \[7, 5\]"),
        (tagger(), [np.ones((2, 4)), np.ones((3, 5))], [[0], [0, 1]], "may differ only in"),
        (tagger(), with_nan(), tags(), "'x' .* has a NaN in sample 3"),
    ],
)
def test_bad_data_is_named(model, data, labels, message):
    with pytest.raises(abele.Error, match=message):
        abele.Trainer(model).train(data, labels)
