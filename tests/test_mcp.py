"""The server, driven by the official client."""

import asyncio
import json
import os
import shutil
import subprocess

import pytest
from conftest import FIXTURES, LOOPS, as_json, is_running, stand_in_ptxas, under, wait_until
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

INSPECT = "inspect_gpu_code_objects"


def talk(root, conversation, **env):
    async def run():
        shell, *arguments = under([], "mcp", "--root", root)
        server = StdioServerParameters(command=shell, args=arguments, env=os.environ | env)
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()

            async def call(tool, **arguments):
                reply = (await session.call_tool(tool, arguments)).model_dump(
                    by_alias=True, mode="json"
                )
                assert len(json.dumps(reply, separators=(",", ":"))) < 64 * 1024
                return (
                    reply["content"][0]["text"] if reply["isError"] else reply["structuredContent"]
                )

            await conversation(call)

    asyncio.run(run())


def test_paging_loses_and_repeats_no_row(tmp_path):
    (tmp_path / "many").write_bytes((FIXTURES / "cuda" / "zstd.fatbin").read_bytes() * 25)
    expected = as_json("kernels", tmp_path / "many")

    async def conversation(call):
        request = {"path": "many", "analysis": "kernels"}
        summary = await call(INSPECT, **request)
        assert len(summary["kernels"]) < summary["totals"]["kernels"] == len(expected["kernels"])
        pages = [await call(INSPECT, **request, detail="complete")]
        while cursor := pages[-1]["next_cursor"]:
            pages.append(await call(INSPECT, **request, detail="complete", cursor=cursor))
        assert len(pages) > 5
        for rows in ("objects", "kernels"):
            assert [row for page in pages for row in page[rows]] == expected[rows]
        (tmp_path / "many").write_bytes(b"other")
        assert "changed" in await call(INSPECT, **request, cursor=pages[0]["next_cursor"])

    talk(tmp_path, conversation)


def test_every_tool_answers(tmp_path):
    for source in (FIXTURES / "cuda" / "ident.fatbin", FIXTURES / "cuda" / "none.fatbin", LOOPS):
        shutil.copy(source, tmp_path)

    async def conversation(call):
        compat = await call("check_gpu_compatibility", path="ident.fatbin", gpus=["H100"])
        assert compat["results"][0]["verdict"] == "jit"
        size = await call("measure_gpu_code_size", path="none.fatbin", by="kernel")
        assert size["total_bytes"] == (tmp_path / "none.fatbin").stat().st_size
        diff = await call(
            "diff_gpu_code", old="none.fatbin", new="ident.fatbin", fail_on=["targets"]
        )
        assert diff["failures"] and diff["failing"]
        gaps = {"path": "ident.fatbin", "gpus": ["T4"], "baseline": "ident.fatbin"}
        assert (await call("check_gpu_compatibility", **gaps))["outcome"] == "passed"
        assert "outside" in await call("check_gpu_compatibility", **gaps | {"baseline": str(LOOPS)})
        code = await call("show_kernel_code", path="none.fatbin", kernel="add_one")
        assert any(line["text"].startswith("EXIT") for line in code["lines"])
        text = await call("read_ptx", path=LOOPS.name, start_line=3, line_count=2)
        assert text["lines"] == [".version 8.8", ".target sm_103"]
        check = await call("check_kernel", path=LOOPS.name, args=["out:4"], ptxas=["13.2.78"])
        assert check["verdict"] == "miscompile"

    talk(tmp_path, conversation)


def test_a_bad_request_names_its_cause_and_the_server_lives_on(tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    shutil.copy(LOOPS, root / "inside.ptx")
    shutil.copy(LOOPS, tmp_path / "outside.ptx")
    (root / "link.ptx").symlink_to(tmp_path / "outside.ptx")

    async def conversation(call):
        for path in ("../outside.ptx", "link.ptx", str(tmp_path / "outside.ptx")):
            assert "outside the root" in await call(INSPECT, path=path)
        assert "outside the root" in await call(
            "check_kernel", path="inside.ptx", args=["in:link.ptx"]
        )
        assert "no paths" in await call(
            "check_kernel", path="inside.ptx", ptxas=[str(root / "ptxas")]
        )
        assert "everything" in await call(INSPECT, path="inside.ptx", analysis="everything")
        folder = await call(INSPECT, path=".")
        assert folder["images_by_target"] == {"sm_103": 1}

    talk(root, conversation)


def test_the_server_downloads_nothing(tmp_path):
    """It has a cache of its own, since the user's may hold any release."""
    shutil.copy(LOOPS, tmp_path)
    nvdisasm = next(it for it in as_json("toolchain")["tools"] if it["tool"] == "nvdisasm")

    async def conversation(call):
        refusal = await call("check_kernel", path=LOOPS.name, ptxas=["12.9.41"])
        assert "12.9.41" in refusal and "downloads are off" in refusal

    talk(tmp_path, conversation, WARPSCOPE_CACHE=str(tmp_path / "cache"), NVDISASM=nvdisasm["path"])
    assert not (tmp_path / "cache").exists()


def test_a_cancelled_check_lets_go_of_its_compiler(tmp_path):
    """The stand-in compiler holds a pipe open for as long as it lives."""
    os.mkfifo(tmp_path / "alive")
    (tmp_path / "ptxas").write_text(
        '#!/bin/sh\n[ "$1" = --version ] && echo "ptxas: release 13.5, V13.5.37" && exit\n'
        f"exec sleep 1000 3> {tmp_path / 'alive'}\n"
    )
    (tmp_path / "ptxas").chmod(0o755)
    shutil.copy(LOOPS, tmp_path)

    async def conversation(call):
        check = asyncio.create_task(call("check_kernel", path=LOOPS.name))
        with await asyncio.to_thread(open, tmp_path / "alive") as alive:
            check.cancel()
            assert await asyncio.wait_for(asyncio.to_thread(alive.read), 60) == ""
        assert (await call(INSPECT, path=LOOPS.name))["images_by_target"] == {"sm_103": 1}

    talk(tmp_path, conversation, PTXAS=str(tmp_path / "ptxas"))


def test_checks_that_arrive_together_take_turns(tmp_path):
    """Each check runs its compiler once at -O3, and holds its buffers meanwhile."""
    note = 'echo $1 >> "$HERE/log"'
    ptxas = stand_in_ptxas(
        tmp_path,
        f'note() {{ {note}; }}\ncase "$*" in *-O3*) note start; sleep 0.3; note end;; esac\n'
        'exec "$REAL" "$@"',
    )
    shutil.copy(LOOPS, tmp_path)

    async def conversation(call):
        checks = [call("check_kernel", path=LOOPS.name, args=["out:4"]) for _ in range(4)]
        assert [check["verdict"] for check in await asyncio.gather(*checks)] == ["agree"] * 4

    talk(tmp_path, conversation, PTXAS=str(ptxas))
    assert (tmp_path / "log").read_text().split() == ["start", "end"] * 4


def test_the_largest_buffer_does_not_end_the_server(tmp_path):
    shutil.copy(LOOPS, tmp_path)

    async def conversation(call):
        request = {"path": LOOPS.name, "args": [f"out:{1 << 30}"], "ptxas": ["13.5.37"]}
        checks = await asyncio.gather(*(call("check_kernel", **request) for _ in range(3)))
        assert [check["verdict"] for check in checks] == ["agree"] * 3

    talk(tmp_path, conversation)


@pytest.mark.parametrize("ending", ["kill", "close"])
def test_no_compiler_outlives_the_server(ending, tmp_path):
    ptxas = stand_in_ptxas(tmp_path, 'sleep 600 & echo $! >> "$HERE/pids"; wait')
    pids = tmp_path / "pids"
    client = {"name": "test", "version": "1"}
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    check = {"name": "check_kernel", "arguments": {"path": str(LOOPS)}}
    options = {"stdin": subprocess.PIPE, "env": os.environ | {"PTXAS": str(ptxas)}, "text": True}
    with subprocess.Popen(under([], "mcp"), **options) as server:
        for message in [
            {"id": 1, "method": "initialize", "params": greeting},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": check},
        ]:
            print(json.dumps(message | {"jsonrpc": "2.0"}), file=server.stdin, flush=True)
        wait_until(lambda: pids.exists() and pids.read_text())
        if ending == "kill":
            server.kill()
    wait_until(lambda: not any(map(is_running, pids.read_text().split())))
