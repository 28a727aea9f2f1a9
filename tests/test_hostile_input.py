"""Files that are out to exhaust a reader. Each command runs with its memory and CPU capped."""

import json
import resource
import struct
import subprocess
import zipfile
import zlib

import pytest
from conftest import FIXTURES, LOOPS, ONE_WORD, WARPSCOPE

MEMORY_BYTES, CPU_SECONDS = 2 << 30, 10
BOMB_BYTES = 3 << 30
CUBIN = (FIXTURES / "cuda" / "sm_80.cubin").read_bytes()
NEIGHBOUR = (FIXTURES / "cuda" / "zstd.fatbin").read_bytes()
LZ4, ZSTD = 0x2000, 0x8000


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)

    command = [WARPSCOPE, *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, preexec_fn=cap)
    assert done.returncode in range(4), (arguments, done.returncode, done.stderr)
    return done.returncode, json.loads(done.stdout)


def zstd_zeros(size, start=b""):
    """A frame with no declared size: `start` as a raw block, then run-length blocks."""
    block = 128 << 10
    header = b"\x28\xb5\x2f\xfd\x00\x38" + (len(start) << 3).to_bytes(3, "little") + start
    run = (block << 3 | 2).to_bytes(3, "little") + b"\0"
    return header + run * (size // block) + b"\x01\0\0"


def lz4_zeros(size):
    """One literal, one long match of it, and the closing literals."""
    length = size - 1 - 19 - 12
    return b"\x1f\0\x01\0" + b"\xff" * (length // 255) + bytes([length % 255, 0xC0]) + bytes(12)


def deflate_zeros(size):
    compressor = zlib.compressobj(wbits=-15)
    megabyte = compressor.compress(bytes(1 << 20)) + compressor.flush(zlib.Z_FULL_FLUSH)
    return megabyte * (size >> 20) + compressor.flush()


def fatbin(flags, payload, decoded_size):
    padded = payload + bytes(-len(payload) % 8)
    fields = (2, 0x101, 64, len(padded), len(payload), 90, flags | 0x11, decoded_size)
    entry = struct.pack("<HHIQI8xI8xQ8xQ", *fields) + padded
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry)) + entry


def ccob(method, stream, decoded_size):
    return struct.pack("<4sHHQQ8x", b"CCOB", 3, method, 32 + len(stream), decoded_size) + stream


def zip_member(stream, decoded_size):
    sizes = struct.pack("<HHHIIIIHH", 20, 0, 8, 0, 0, len(stream), decoded_size, 4, 0)
    local = b"PK\3\4" + sizes + b"a.so" + stream
    central = b"PK\1\2\x14\0" + sizes + bytes(14) + b"a.so"
    return local + central + struct.pack("<4s4xHHII2x", b"PK\5\6", 1, 1, len(central), len(local))


BOMBS = {
    "fatbin-zstd": lambda declared: fatbin(ZSTD, zstd_zeros(BOMB_BYTES), declared),
    "fatbin-lz4": lambda declared: fatbin(LZ4, lz4_zeros(BOMB_BYTES), declared),
    "ccob-zstd": lambda declared: ccob(1, zstd_zeros(BOMB_BYTES), declared),
    "ccob-zlib": lambda declared: ccob(0, b"\x78\x9c" + deflate_zeros(BOMB_BYTES), declared),
    "zip-deflate": lambda declared: zip_member(deflate_zeros(BOMB_BYTES), declared),
}


def survives_every_command(path):
    """Returns what `kernels` does."""
    for command in (["list"], ["size"], ["compat"], ["diff", path], ["coverage"]):
        capped(*command, path)
    return capped("kernels", path)


@pytest.mark.parametrize("codec", BOMBS)
@pytest.mark.parametrize("declared, outcome", [(BOMB_BYTES, "capacity"), (4096, "malformed")])
def test_a_bomb_is_refused_whatever_size_it_declares(codec, declared, outcome, tmp_path):
    (tmp_path / "bomb").write_bytes(BOMBS[codec](declared))
    (tmp_path / "neighbour").write_bytes(NEIGHBOUR)
    status, report = survives_every_command(tmp_path)
    assert status == 3 and report["kernels"]
    assert outcome in {row["inspection"] for row in report["objects"]}
    assert capped("extract", tmp_path / "bomb", "--out", tmp_path / "out")[0] > 1


def test_a_framed_cubin_that_never_ends_is_refused(tmp_path):
    (tmp_path / "a").write_bytes(bytes(64) + zstd_zeros(BOMB_BYTES, CUBIN[:64]))
    status, report = survives_every_command(tmp_path / "a")
    assert status == 3 and "capacity" in {row["inspection"] for row in report["objects"]}


def test_many_small_bombs_share_one_budget(tmp_path):
    (tmp_path / "a").write_bytes(fatbin(ZSTD, zstd_zeros(64 << 20), 64 << 20) * 1000)
    assert "--max-expansion" in json.dumps(survives_every_command(tmp_path / "a"))


def test_deep_nesting_meets_a_limit_that_a_flag_raises(tmp_path):
    path = tmp_path / "a"
    path.write_bytes(CUBIN)
    for _ in range(100):
        inner = path.read_bytes()
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("inner", inner)
    status, report = survives_every_command(path)
    assert status == 3 and "--max-depth" in json.dumps(report)
    assert capped("kernels", path, "--max-depth", 128)[1]["kernels"]


def test_entries_that_alias_one_payload_do_not_multiply_its_kernels(tmp_path):
    code, count = (FIXTURES / "amd" / "v4_gfx900.o").read_bytes(), 20_000
    name = b"hipv4-amdgcn-amd-amdhsa--gfx900\0"
    entry = struct.pack("<QQQ", 32 + count * (24 + len(name)), len(code), len(name)) + name
    header = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", count)
    (tmp_path / "a").write_bytes(header + entry * count + code)
    status, report = survives_every_command(tmp_path / "a")
    assert status == 3 and len(report["kernels"]) <= 2


@pytest.mark.parametrize(
    "magic",
    [
        b"\x50\xed\x55\xba\x01\x00\x10\x00",
        b"CCOB\x01\x00\x01\x00",
        b"\x7fELF",
        b"\x28\xb5\x2f\xfd",
        b"__CLANG_OFFLOAD_BUNDLE__",
        b"\x10\xff\x10\xad",
        b"PK\3\4",
    ],
    ids=bytes.hex,
)
def test_magic_numbers_alone_are_no_code(magic, tmp_path):
    (tmp_path / "a").write_bytes(bytes(64) + magic * 500_000)
    assert survives_every_command(tmp_path / "a")[1]["kernels"] == []


def test_a_name_that_doubles_at_each_step_is_left_mangled(tmp_path):
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    name = "_Z1f1AIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits)
    (tmp_path / "a").write_text(LOOPS.read_text().replace("sequential_loops", name))
    [kernel] = survives_every_command(tmp_path / "a")[1]["kernels"]
    assert kernel["name"] == kernel["demangled"] == name


@pytest.mark.parametrize(
    "text, cause",
    [
        (".reg .b32 %r<4000000000>;", None),
        ("{" * 200_000 + "}" * 200_000, "nest"),
        ("mov.u32 %value, " + "(" * 200_000 + "1" + ")" * 200_000 + ";", "nest"),
        ("mov.u32 %value, " + "-" * 200_000 + "1;", "nest"),
        (".local .b8 vast[4000000000]; st.local.u8 [vast+3999999999], 1;", "larger than"),
        (".shared .b8 vast[4000000000]; st.shared.u8 [vast+3999999999], 1;", "larger than"),
    ],
    ids=["registers", "blocks", "brackets", "signs", "local", "shared"],
)
def test_huge_ptx_is_run_or_refused(text, cause, tmp_path):
    (tmp_path / "a").write_text(LOOPS.read_text().replace("FIRST:", text + "\nFIRST:"))
    survives_every_command(tmp_path / "a")
    status, result = capped("run", tmp_path / "a", *ONE_WORD)
    if cause:
        assert status > 1 and cause in json.dumps(result)
    else:
        assert result["outputs"] == ["01000080"]
