"""A patch is in force only while it is seen to work."""

import asyncio
import gc
import re
from importlib import import_module

import pytest
from mitmproxy.proxy.layers.http import HttpStream, _http1

from servedby.config import Config, load_config
from servedby.core.datadir import DataDir
from servedby.core.errors import SetupError
from servedby.doctor.patches import check_patches
from servedby.patches import chunk_relay, error_pages
from servedby.patches.fitting import FITTING
from servedby.patches.patch import MisfitError
from servedby.patches.registry import PATCHES
from servedby.patches.rehearsal import CHUNKED_HEAD, rehearsal

# Without these, mitmproxy gives the same results, only at more cost.
UNSEEN = {"header_index", "unchecked_fields", "spare_copies", "tls_slices"}
CHUNK = b"1\r\na\r\n"


def tapped(tap=bytes):
    return rehearsal(has_tls=True, responseheaders=lambda f: setattr(f.response, "stream", tap))


@pytest.mark.parametrize("name", sorted({each.name for each in PATCHES} - UNSEEN))
def test_each_check_fails_where_its_patch_has_no_effect(name, request):
    gc.disable()  # Or it may happen to free what a patch is meant to.
    request.addfinalizer(gc.enable)
    FITTING.undo_all()

    with pytest.raises((MisfitError, AttributeError)):
        asyncio.run(import_module(f"servedby.patches.{name}").check())


def test_a_misfit_is_undone_with_those_that_need_it_and_doctor_says_so(
    patched, monkeypatch, tmp_path
):
    patched.undo_all()
    originals = _http1.make_body_reader, HttpStream.start_response_stream
    monkeypatch.setattr("servedby.patches.trailers._WithoutTrailers", lambda reader: reader)

    results = list(check_patches(Config(), DataDir(tmp_path)))

    assert [(each.state, each.detail.split()[0]) for each in results] == [
        ("fail", "trailers"),
        ("fail", "chunk_relay"),
        ("fail", "upload_relay"),
        ("fail", "direct_chunks"),
    ]
    assert "it needs trailers" in results[1].detail
    assert (_http1.make_body_reader, HttpStream.start_response_stream) == originals


def test_a_patch_that_fails_in_mid_stream_steps_aside_and_the_stream_goes_on(
    patched, monkeypatch, caplog
):
    async def play():
        async with tapped() as played:
            await played.exchange(answer=CHUNKED_HEAD + CHUNK)
            monkeypatch.setattr(chunk_relay.ChunkLane, "is_clear", property(lambda lane: lane.gone))
            for piece in (CHUNK, CHUNK, b"0\r\n\r\n"):
                await played.upstream.send(piece)
                assert played.app.take() == piece

    asyncio.run(play())

    assert list(patched.misfits) == ["chunk_relay", "direct_chunks", "upload_relay"]
    first, *others = sorted(caplog.messages)
    assert re.fullmatch(r"Running without the patch chunk_relay.*'gone'.*", first)
    assert ["it needs chunk_relay" in each for each in others] == [True, True]


def test_an_answer_breaks_sooner_than_lose_a_chunk(patched, caplog):
    async def play():
        async with tapped(lambda data: {}[data + b" of a prompt"]) as played:
            await played.exchange(answer=CHUNKED_HEAD)
            await played.upstream.send(CHUNK)
            assert played.app.is_closed

    asyncio.run(play())

    assert "KeyError" in caplog.text
    assert "of a prompt" not in caplog.text


def test_an_error_that_a_patch_does_not_catch_takes_it_out_too(patched, monkeypatch):
    monkeypatch.setattr(error_pages, "_QUOTATION", None)

    async def bad_answer():
        async with rehearsal() as played:
            played.log = super(type(played), played).log
            page = await played.exchange(answer=b"nonsense\r\n\r\n")
            return page[:12], played.app.is_closed

    assert asyncio.run(bad_answer()) == (b"", True)
    assert list(patched.misfits) == ["error_pages"]
    assert asyncio.run(bad_answer()) == (b"HTTP/1.1 502", True)


def test_the_variable_overrides_the_key(tmp_path, monkeypatch):
    monkeypatch.delenv("SERVEDBY_CONFIG", raising=False)
    for value, expected in (("", True), ("off", False), ("false", False), ("1", True)):
        monkeypatch.setenv("SERVEDBY_PATCHES", value)
        assert load_config(None, DataDir(tmp_path)).patches is expected

    monkeypatch.setenv("SERVEDBY_PATCHES", "some")
    with pytest.raises(SetupError, match="SERVEDBY_PATCHES"):
        load_config(None, DataDir(tmp_path))
