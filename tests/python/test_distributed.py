"""Sessions and Trainers under mpirun. Each test's script runs on every rank."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PRELUDE = """
import sys
import numpy as np, pytest
import abele, popart
from models import linear, run, weight

def distributed(each=1, **fields):
    return linear(
        enableReplicatedGraphs=each > 1,
        replicatedGraphCount=each,
        enableDistributedReplicatedGraphs=True,
        globalReplicationFactor=abele.rank_count() * each,
        globalReplicaOffset=abele.rank() * each,
        **fields,
    )

def trainer():
    builder = popart.Builder()
    x = builder.addInputTensor("FLOAT", [1, 2], "x")
    w = builder.addInitializedInputTensor(np.float32([[1], [2]]), "w")
    builder.addOutputTensor(builder.aiOnnx.matmul([x, w]))
    model = builder.getModelProto()
    return abele.Trainer(model, loss="mse", optimizer="sgd", lr=0.25, batch=4)

X, Y = np.float32([[1, 0], [0, 1], [1, 1], [2, 0]]), np.zeros((4, 1), np.float32)
"""


@pytest.fixture
def launch(mpirun):
    def start(ranks, script, first=""):
        text = first + PRELUDE + textwrap.dedent(script)
        command = [*mpirun, "-n", str(ranks), sys.executable, "-c", text]
        here = Path(__file__).parent
        return subprocess.run(command, cwd=here, capture_output=True, text=True, timeout=120)

    return start


def assert_passes(done):
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("ranks", [2, 3])
def test_a_session_sums_gradients_over_all_replicas_of_all_ranks(launch, ranks):
    script = """
        rank, ranks = abele.rank(), abele.rank_count()
        for each in [1, 2]:
            session = distributed(each)
            x = np.float32([[replica, 1] for replica in range(ranks * each)])
            run(session, x=x[rank * each : (rank + 1) * each].squeeze())
            assert (weight(session) == [1, 2] - x.sum(axis=0)).all()

        alone = linear()
        run(alone, x=np.float32([rank, 0]))
        assert (weight(alone) == [1 - rank, 2]).all()

        with pytest.raises(popart.popart_exception, match=f"there are {ranks} rank"):
            linear(enableDistributedReplicatedGraphs=True, globalReplicationFactor=7)
        with pytest.raises(popart.popart_exception, match="globalReplicaOffset is 7"):
            linear(
                enableDistributedReplicatedGraphs=True,
                globalReplicationFactor=ranks,
                globalReplicaOffset=7,
            )
    """
    assert_passes(launch(ranks, script))


def test_a_trainer_shares_its_work(launch):
    script = """
        shared = trainer()
        assert shared.train_batch(X, Y).loss == 4.5
        assert (shared.weights()["w"].ravel() == [0, 1.375]).all()
        assert shared.evaluate(X, Y).samples == 4

        seen = []
        def stop_on_one_rank(progress):
            seen.append(progress)
            return abele.rank() == 0 or len(seen) < 3
        shared.train(X, Y, epochs=10, callback=stop_on_one_rank)
        assert len(seen) == 3

        # Errors that all ranks share leave them able to go on.
        with pytest.raises(abele.Error, match="the ranks disagree on the data"):
            shared.train_batch(X + abele.rank(), Y)
        before = shared.weights()["w"]
        with pytest.raises(abele.Error, match="diverged"):
            shared.train_batch(X * np.float32([[1], [1], [1e30], [1]]), Y)
        assert (shared.weights()["w"] == before).all()
        assert shared.train_batch(X, Y).loss < 4.5

        shared.set_weights({"w": before + abele.rank()})
        with pytest.raises(abele.Error, match="the ranks disagree on the model"):
            shared.evaluate(X, Y)
    """
    assert_passes(launch(2, script))


def test_an_error_in_one_ranks_run_reaches_the_others(launch):
    script = """
        session = distributed()
        def read(name, prefetch):
            if abele.rank() == 1:
                raise OSError("the disk is gone")
            return np.float32([1, 1])
        anchors = session.initAnchorArrays()
        io = popart.PyStepIOCallback(read, lambda _: None, anchors.get, lambda _: None)
        with pytest.raises(Exception, match="the disk is gone"):
            session.run(io)
        with pytest.raises(Exception, match="rank 1 failed"):
            run(session, x=np.float32([1, 1]))
    """
    assert_passes(launch(3, script))


@pytest.mark.parametrize("first", ["", "from mpi4py import MPI"])
@pytest.mark.parametrize("ending", ["sys.exit(0)", "1 / 0"])
def test_a_rank_that_leaves_early_ends_the_job(launch, first, ending):
    if first:
        pytest.importorskip("mpi4py")
    script = f"""
        session = distributed()
        run(session, x=np.float32([1, 1]))
        if abele.rank() == 1:
            {ending}
        run(session, x=np.float32([1, 1]))
    """
    done = launch(2, script, first)
    assert done.returncode != 0
    assert ("rank 1 has exited" if "exit" in ending else "ZeroDivisionError") in done.stderr


def test_no_rank_ends_mpi_beside_one_that_has_failed(launch):
    """That would now and then hang the launcher."""
    pytest.importorskip("mpi4py")
    first = """
import os
if os.environ["OMPI_COMM_WORLD_RANK"] == "0":
    import mpi4py
    mpi4py.rc.finalize = False
    from mpi4py import MPI
    # MPI_Finalize deletes this attribute after Abele's, which is set later.
    key = MPI.Comm.Create_keyval(delete_fn=lambda *_: print("ending MPI", flush=True))
    MPI.COMM_SELF.Set_attr(key, 0)
"""
    script = """
        if abele.rank() == 0:
            MPI.Finalize()
        else:
            sys.exit({})
    """
    assert launch(2, script.format(0), first).stdout == "ending MPI\n"
    failed = launch(2, script.format(3), first)
    assert (failed.returncode, failed.stdout) == (3, "")


@pytest.mark.parametrize("first", ["from mpi4py import MPI", "import abele; abele.rank()"])
def test_mpi4py_works_beside_it(launch, first):
    pytest.importorskip("mpi4py")
    script = """
        from mpi4py import MPI
        assert MPI.COMM_WORLD.rank == abele.rank()
        assert MPI.COMM_WORLD.allgather(trainer().train_batch(X, Y).loss) == [4.5, 4.5]
    """
    assert_passes(launch(2, script, first))


def test_ranks_pad_ragged_samples_alike(launch):
    script = """
        from ragged import SGD, padded, series, tagger, tags
        ragged, dense = (abele.Trainer(tagger(), batch=4, **SGD) for _ in range(2))
        ragged.train(series(4), tags())
        dense.train(padded(series(4)), padded(tags(), -100))
        np.testing.assert_allclose(ragged.weights()["w"], dense.weights()["w"], rtol=1e-4)
        wanted = dense.evaluate(padded(series(4)), padded(tags(), -100))
        assert ragged.evaluate(series(4), tags()).loss == pytest.approx(wanted.loss, rel=1e-4)
    """
    assert_passes(launch(3, script))
