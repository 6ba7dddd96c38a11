"""A Trainer keeps a run's steps and spares its inputs, as the command does."""

import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import abele

X = np.random.default_rng(0).normal(size=(40, 4)).astype(np.float32)
LABELS = np.arange(40) % 3


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("data.npz", x=X, labels=LABELS)
    Path("model.onnx").write_bytes(abele.new_model("mlp", "data.npz", hidden=4))


def trainer():
    return abele.Trainer("model.onnx", batch=4, threads=1)


def failing_at(step):
    def callback(progress):
        if progress.step == step:
            raise ZeroDivisionError

    return callback


@pytest.mark.parametrize("step", [7, 10])
@pytest.mark.parametrize("keywords", [{"out": "out.onnx"}, {"checkpoint": "c", "resume": True}])
def test_an_exception_in_a_callback_saves_first(keywords, step):
    alone = trainer()
    alone.train("data.npz", epochs=3)
    with pytest.raises(ZeroDivisionError):
        trainer().train("data.npz", epochs=3, callback=failing_at(step), **keywords)
    steps, again = [], trainer()
    again.train("data.npz", epochs=3, callback=lambda seen: steps.append(seen.step), **keywords)
    assert steps == list(range(step + 1, 31))
    assert again.model() == alone.model()


def test_a_run_from_other_weights_starts_afresh(capfd):
    with pytest.raises(ZeroDivisionError):
        trainer().train("data.npz", out="out.onnx", callback=failing_at(7))
    models = []
    for keywords in ({}, {"out": "out.onnx"}):
        other = trainer()
        other.set_weights({name: 2 * weight for name, weight in other.weights().items()})
        other.train("data.npz", **keywords)
        models.append(other.model())
    assert "it differs in its starting weights" in capfd.readouterr().err
    assert models == [Path("out.onnx").read_bytes()] * 2


@pytest.mark.parametrize("is_same_trainer", [False, True])
def test_a_second_try_goes_on_with_the_rate_that_was_set(is_same_trainer):
    def run(own, last=None):
        def callback(progress):
            if progress.step == 2 and not is_same_trainer:
                own.lr = 0.1
            failing_at(last)(progress)

        own.train("data.npz", epochs=2, out="out.onnx", callback=callback)
        return own.model()

    alone, first = run(trainer()), trainer()
    with pytest.raises(ZeroDivisionError):
        run(first, last=4)
    assert run(first if is_same_trainer else trainer()) == alone


def test_batches_are_saved_too():
    own = trainer()
    own.train([(X, LABELS)], out="out.onnx")
    assert Path("out.onnx").read_bytes() == own.model()


def test_a_trained_model_that_cannot_be_saved_goes_elsewhere():
    own = trainer()
    own.train("data.npz")
    with pytest.raises(abele.Error, match=r"No such file.*saved as '.*/tuned-rescued-\w+\.onnx'"):
        own.save("nowhere/tuned.onnx")
    [rescued] = Path().glob("tuned-rescued-*")
    assert rescued.read_bytes() == own.model()


WRITERS = {
    "log": lambda own, data, path: own.train(data, log=path),
    "checkpoint": lambda own, data, path: own.train(data, checkpoint=path, resume=True),
    "out": lambda own, data, path: own.train(data, out=path),
    "model": lambda own, data, path: (own.train(data), own.save(path)),
    "report": lambda own, data, path: (own.train(data), own.save_report(path, data)),
    "predictions": lambda own, data, path: own.save_predictions(data, path),
}


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize("writer", WRITERS)
def test_no_writer_replaces_an_input(writer, link):
    np.save("x.npy", X)
    np.save("labels.npy", LABELS)
    data = abele.Dataset.load("x.npy", labels="labels.npy")
    for victim in ["x.npy", "labels.npy"] + ["model.onnx"] * (writer not in ("out", "model")):
        before, path = Path(victim).read_bytes(), Path(f"link-{victim}" if link else victim)
        if link:
            link(path, victim)
        with pytest.raises(abele.Error, match=f"would overwrite '{victim}', which is an input"):
            WRITERS[writer](trainer(), data, path)
        assert Path(victim).read_bytes() == before


def test_files_that_were_found_are_inputs_too():
    pixels = np.zeros((6, 2, 2), np.uint8)
    Path("t-images-idx3-ubyte").write_bytes(b"\0\0\x08\3\0\0\0\6\0\0\0\2\0\0\0\2" + bytes(24))
    Path("t-labels-idx1-ubyte").write_bytes(b"\0\0\x08\1\0\0\0\6" + bytes([0, 1, 2] * 2))
    for index, picture in enumerate(pixels):
        Path(f"pictures/{index % 3}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(f"pictures/{index % 3}/{index}.png")
    model = abele.new_model("mlp", input=[1, 2, 2], outputs=3)
    for data, victim in [
        ("t-images-idx3-ubyte", "t-labels-idx1-ubyte"),
        ("pictures", "pictures/1/4.png"),
    ]:
        with pytest.raises(abele.Error, match=f"the log would overwrite '{victim}'"):
            abele.Trainer(model).train(data, log=victim)


def test_one_output_does_not_replace_another():
    own = trainer()
    with pytest.raises(abele.Error, match="the checkpoint and the log are both"):
        own.train("data.npz", checkpoint="run", log="./run")
    own.train("data.npz", checkpoint="run")
    with pytest.raises(abele.Error, match="the checkpoint and the model are both"):
        own.save("run")
    own.save("model.onnx")
    assert Path("model.onnx").read_bytes() == own.model()


def test_two_trainers_cannot_share_a_log():
    with pytest.raises(abele.Error, match="'log' is in use by another run"):
        trainer().train(
            "data.npz", log="log", callback=lambda _: trainer().train(X, LABELS, log="log")
        )


def script(text):
    start = "import abele, os, signal, sys\ntrainer = abele.Trainer('model.onnx', threads=1)\n"
    return [sys.executable, "-W", "ignore", "-c", start + textwrap.dedent(text)]


def test_a_forked_child_keeps_its_signals():
    text = """
        def fork(progress):
            if (child := os.fork()) == 0:
                signal.alarm(30)
                while True:
                    signal.pause()
            os.kill(child, signal.SIGTERM)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

        trainer.train("data.npz", epochs=20, checkpoint="run.ckpt", callback=fork)
    """
    said = subprocess.run(script(text), capture_output=True, text=True, check=True).stdout
    assert said.split() == ["-15"] * 20


def test_a_second_ctrl_c_ends_a_callback_that_hangs():
    text = """
        import time
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def hang(progress):
            while True:
                os.kill(os.getpid(), signal.SIGINT)
                time.sleep(0.2)

        trainer.train("data.npz", epochs=2, out="out.onnx", callback=hang)
    """
    said = subprocess.run(script(text), capture_output=True, text=True, timeout=60).stderr
    assert "stopped after step 1, which 'out.onnx.resume' holds" in said
    assert "KeyboardInterrupt" in said


def test_a_lock_dies_with_its_process_though_a_child_lives_on():
    text = """
        def fork(progress):
            if os.fork() == 0:
                print("forked", flush=True)
                sys.stdin.read()
                os._exit(0)
            os.kill(os.getpid(), signal.SIGKILL)

        trainer.train("data.npz", out="out.onnx", log="log", callback=fork)
    """
    with subprocess.Popen(script(text), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"forked\n"
        assert process.wait() == -signal.SIGKILL
        trainer().train("data.npz", out="out.onnx", log="log")
    assert {path.name for path in Path().iterdir()} == {"data.npz", "model.onnx", "out.onnx", "log"}
