import errno
import os
import stat

import pytest

from rnn_tui.engine.atomic_write import write_atomic


@pytest.mark.parametrize("durable", [True, False])
def test_durable_write_syncs_the_file_then_the_directory(tmp_path, monkeypatch, durable):
    path = tmp_path / "file"
    calls = []

    def record_fsync(descriptor):
        calls.append((os.fstat(descriptor).st_ino, path.exists()))

    monkeypatch.setattr(os, "fsync", record_fsync)
    write_atomic(path, b"data", durable=durable)
    expected = [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]
    assert calls == (expected if durable else [])


def test_directory_sync_error_is_ignored_only_if_unsupported(tmp_path, monkeypatch):
    def fail_on_directory(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(error_code, os.strerror(error_code))

    monkeypatch.setattr(os, "fsync", fail_on_directory)
    error_code = errno.EINVAL
    write_atomic(tmp_path / "file", b"data")
    assert (tmp_path / "file").read_bytes() == b"data"
    error_code = errno.EIO
    with pytest.raises(OSError, match="Input/output error"):
        write_atomic(tmp_path / "file", b"data")
