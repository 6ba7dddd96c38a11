"""Data and checkpoints from strangers get one line of error, before they take memory or time."""

import io
import json
import os
import re
import resource
import shutil
import struct
import subprocess
import zipfile
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from command import TRAIN, abele, normal, run, save_model
from PIL import Image

pytestmark = pytest.mark.usefixtures("_good_files")

M = 1 << 20
CAP = 512 * M


def refused(*words, capped=False):
    """Unlike `refusal`, it does not read the folder's files, which may be endless."""
    done = subprocess.run(
        ["abele", *map(str, words), "--threads", "1"],
        capture_output=True,
        text=True,
        timeout=120,
        preexec_fn=lambda: capped and resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
    )
    assert done.returncode in (1, 2), done.stderr
    assert re.fullmatch(r"(abele: warning: .+\n)*abele: error: .+\n", done.stderr), done.stderr
    assert "internal error" not in done.stderr
    return done.stderr


def reading(path):
    return ["run", "model.onnx", "--data", path, "--out", "out.csv"]


def save_identity(shape):
    save_model(f"(float[{shape}] x) => (float[{shape}] y) {{ y = Identity(x) }}")


def set_metadata(text):
    model = onnx.load("model.onnx")
    model.metadata_props.add(key="abele.data", value=text)
    onnx.save(model, "model.onnx")


def write(name, start, zeros=0):
    """The zeros take no room on the disk."""
    Path(name).write_bytes(start)
    os.truncate(name, len(start) + zeros)
    return name


def npy_header(shape, code="|u1", fortran=False):
    file = io.BytesIO()
    header = {"descr": code, "fortran_order": fortran, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


def safetensors(header, zeros=0):
    return write("a.safetensors", struct.pack("<Q", len(header)) + header, zeros)


def bomb(count, size, fortran=False):
    """Its members claim `size` bytes each, as deflate could make them. Only their start is read."""
    header = npy_header((size // 1024, 1024), fortran=fortran)
    with zipfile.ZipFile("a.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=0) as archive:
        for index in range(count):
            archive.writestr(f"{index}.npy", header + bytes(size // 1000))
            archive.filelist[-1].file_size = len(header) + size
    return "a.npz"


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(height, width, rows=b"", before=b""):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    rest = chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    return write("a.png", b"\x89PNG\r\n\x1a\n" + header + before + rest)


def jpeg(height=8, width=8, before=b""):
    file = io.BytesIO()
    Image.new("L", (8, 8), 255).save(file, "JPEG")
    data = bytearray(file.getvalue())
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, height, width)
    return write("a.jpg", data[:2] + before + data[2:])


def zipped(name, data, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile("a.npz", "w", method) as archive:
        archive.writestr(name, data)
    return "a.npz"


def understated_archive():
    """Its directory says that 10 MB are 4 bytes."""
    header = npy_header((4,))
    with zipfile.ZipFile("a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", header + bytes(10 * M))
        archive.filelist[-1].file_size = len(header) + 4
    return "a.npz"


def folder_with_link(target):
    Path("data/cat").mkdir(parents=True)
    Path(jpeg()).rename("data/cat/a.jpg")
    Path("data/loop").symlink_to(target)
    return "data"


def deep_folder():
    Path("data", *70 * "a").mkdir(parents=True)
    return "data"


BAD_FILES = {
    "has no elements, and more than": lambda: write("a.npy", npy_header((2**50, 0))),
    "it has 65 axes": lambda: write("a.npy", npy_header(65 * (1,)), 1),
    "it has 255 axes": lambda: write("a.idx", b"\0\0\x08\xff" + 255 * b"\0\0\0\1", 1),
    "has more data than its shape [4]": understated_archive,
    "not compressed by deflate": lambda: zipped("x.npy", b"", zipfile.ZIP_BZIP2),
    "cannot read '?2J' in": lambda: zipped("\x9b2J.npy", b""),
    "nested more than 64 deep": lambda: safetensors(b'{"\\"":' + M * b"["),
    "has 99 offsets": lambda: safetensors(
        json.dumps({"x": {"dtype": "U8", "shape": [], "data_offsets": 99 * [0]}}).encode()
    ),
    "zero byte in line 2": lambda: write("a.csv", b"a,b\n", 1 << 30),
    "cannot hold its 11000 x 11000 pixels": lambda: png(11000, 11000),
    "cannot hold its 11000 x 9000 pixels": lambda: jpeg(11000, 9000),
    "not 1 x 2000000": lambda: png(1, 2000000),
    "link to a folder that holds it": lambda: folder_with_link(".."),
    "'data/loop': Too many levels": lambda: folder_with_link("loop"),
    "more than 64 folders deep": deep_folder,
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file(message):
    assert message in refused(*reading(BAD_FILES[message]()))


@pytest.mark.parametrize("make", [os.mkfifo, lambda name: Path(name).symlink_to("/dev/zero")])
def test_a_pipe_or_a_device(make):
    for name in ["a.npy", "a.npz", "a.safetensors", "a.csv", "a.png", "a"]:
        make(name)
        assert f"'{name}': it is not a regular file" in refused(*reading(name))
    assert "not a regular file" in refused(*TRAIN, "--checkpoint", "a", "--resume")


@pytest.mark.parametrize(("depth", "message"), [(4096, "is a table"), (400_000, "4096 dots")])
def test_a_config_file_of_nested_tables(depth, message):
    Path("run.toml").write_text("a" + ".a" * depth + " = 1")
    assert message in refused(*TRAIN, "--config", "run.toml")


def test_an_endless_config_file():
    assert "more than 1048576 bytes" in refused(*TRAIN, "--config", "/dev/zero")


def many_tensors(count, size):
    places = [[i * size, (i + 1) * size] for i in range(count)]
    header = {str(at): {"dtype": "U8", "shape": [size], "data_offsets": at} for at in places}
    return safetensors(json.dumps(header).encode(), count * size)


LARGE_FILES = {
    "npy": lambda: write("a.npy", npy_header((M, 1024), fortran=True), 1024 * M),
    "samples": lambda: write("a.npy", npy_header((1024 * M, 4)), 4096 * M),
    "small members": lambda: bomb(20, 60 * M),
    "members in Fortran order": lambda: bomb(8, 100 * M, fortran=True),
    "tensors": lambda: many_tensors(20, 60 * M),
    "JSON": lambda: safetensors(b"[" + 5 * M * b"{},"),
    "lines": lambda: write("a.csv", b"a\n" + 40 * M * b"\r"),
    "picture": lambda: png(11000, 11000, before=chunk(b"juNk", bytes(M))),
}


@pytest.mark.unsanitized
@pytest.mark.parametrize("kind", LARGE_FILES)
def test_data_past_the_memory_is_refused_before_it_is_read(kind):
    said = refused(*reading(LARGE_FILES[kind]()), capped=True)
    assert re.search(r"takes .*, but the limit on memory \(ulimit -v\) is 512M", said)
    assert float(re.search(r"([\d.]+)M are in use", said)[1]) < 50


@pytest.mark.unsanitized
def test_a_checkpoint_past_the_memory():
    write("run.ckpt", b"\x89AbeleCkpt\r\n" + struct.pack("<I", 1), 1 << 36)
    said = refused(*TRAIN, "--checkpoint", "run.ckpt", "--resume", capped=True)
    assert "'run.ckpt': restoring it takes 6" in said


@pytest.mark.unsanitized
def test_a_file_larger_than_the_memory_still_streams():
    save_model(
        "(uint8[N, K] x) => (uint8[N, 1] y) { y = ReduceMax<axes = [1]>(x) }",
    )
    write("a.npy", npy_header((600, M)), 600 * M)
    with Path("a.npy").open("ab") as file:
        file.truncate(file.tell() - 1)
        file.write(b"\7")
    words = ["prlimit", f"--as={CAP}", "abele", *reading("a.npy"), "--batch", "4", "--threads", "1"]
    subprocess.run(words, check=True, capture_output=True)
    assert Path("out.csv").read_text().endswith("598,0\n599,7\n")


def test_members_that_would_fill_the_disk_together(monkeypatch, tmp_path):
    """Each would fit by itself."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    size = (shutil.disk_usage(tmp_path).free // 4) >> 20 << 20
    if size > 1 << 36:
        pytest.skip("this disk is so large that the archive would be too")
    assert "set TMPDIR to a folder with twice as many" in refused(*reading(bomb(3, size)))


@pytest.mark.unsanitized
def test_a_picture_is_read_without_the_texts_beside_it():
    save_identity("N, 1, 1")
    text = chunk(b"zTXt", b"a\0\0" + zlib.compress(b"a" * 7 * M))
    words = ["time", "-f", "%M", "abele", *reading(png(1, 1, b"\0\xff", before=50 * text))]
    assert int(subprocess.run(words, check=True, capture_output=True).stderr) * 1024 < 100 * M


def test_work_grows_no_faster_than_a_file():
    """Each of these would outlast the command's time limit if it were quadratic."""
    save_identity("N, 8, 8")
    assert run(data=jpeg(before=M * b"\xff\xe1\0\2"))["y"].min() == 1
    save_identity("N, K")
    write("a.csv", ("a\nx" + M * "\u0301" + M * "\u0323").encode())
    assert run(data="a.csv")["y"] == [[1]]


@pytest.mark.parametrize(
    ("shape", "arrays", "message"),
    [
        ("N", {"x": np.zeros((5, 0))}, "has the shape [5, 0], and so no samples"),
        ("N", {"x": np.zeros((5, 2))}, "there are 10 samples, which belong on the first axis"),
        ("N, K", {"x": np.zeros((500000, 0))}, "the 500000 samples of 'a.npz' are all empty"),
        ("N, 2", {"x": np.zeros((5, 2)), "labels": 1}, "no samples to list"),
    ],
)
def test_shapes_that_leave_the_samples_open(shape, arrays, message):
    save_identity(shape)
    np.savez("a.npz", **arrays)
    assert message in refused(*reading("a.npz"))


def test_a_split_of_pictures_that_outgrow_the_other_arrays():
    save_model(
        "(float[N, 1, 32, 32] x) => (float[N, 3] y) { f = Flatten(x) y = MatMul(f, w) }",
        w=normal(1024, 3),
    )
    np.savez("data.npz", x=np.zeros((5, 2, 2), "u1"), labels=np.arange(100) % 3)
    assert "'x' has 5 rows and other arrays have 100" in refused(
        *TRAIN, "--flip", "--val-split", 0.5
    )


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"table": {"features": [{"name": "a"}, {"name": "A"}]}}, "would read the column 'a'"),
        (
            {"pictures": {"size": [1, 2**27], "resize": [1, 2**27], "layout": "CHW"}},
            "65536 pixels on a side",
        ),
        ({"loss": "\x1b[2J\u009b\n"}, "the loss '?[2J? ' is not"),
    ],
)
def test_metadata(record, message):
    save_model("(float[N, 2] x) => (float[N, 2] y) { y = MatMul(x, w) }", w=normal(2, 2))
    record.get("pictures", {}).update(mean=[0], std=[1])
    set_metadata(json.dumps({"version": 1} | record))
    write("a.csv", b"a,b\n1,0\n2,1\n")
    assert message in refused("eval", "model.onnx", "--data", "a.csv", "--target", "b")


def test_a_new_head_needs_a_bias_with_an_axis_of_classes():
    save_model(
        "(float[N, 4] x) => (float[N, 6] y) { y = Gemm(x, w, b) }", w=normal(4, 6), b=normal(2, 3)
    )
    assert "not a stored bias for each of the 6 classes" in refused(*TRAIN, "--classes", 3)


def test_a_new_head_behind_a_long_chain_of_names():
    chain = " ".join(f"w{i + 1} = Identity(w{i})" for i in range(20000))
    save_model(
        f"(float[N, 4] x) => (float[N, 6] y) {{ {chain} y = MatMul(x, w20000) }}", w0=normal(4, 6)
    )
    assert re.search(r"w0 +FLOAT +\[4, 3\]", abele("inspect", "model.onnx", "--classes", 3))
