"""Samples of different lengths, against a loop over single samples and against padding by hand."""

import numpy as np
import pytest
from ragged import (
    LENGTHS,
    SGD,
    alone,
    assert_each_close,
    assert_same_weights,
    averager,
    by_hand,
    classes,
    classifier,
    net,
    padded,
    pooled,
    series,
    tagger,
    tags,
    time_major_tagger,
    tokens,
)

import abele
import abele.backend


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
