import os
import subprocess
import sys

import pytest

from bias_bayes.runtime import cache

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sets the cache directory by XDG_CACHE_HOME")

PRELUDE = """
import jax, jax.monitoring, numpy as np
settings = dict(jax.config.values)
from bias_bayes.runtime import cache
from bias_bayes.runtime.compiling import serial_jit
cache.MIN_COMPILE_SECONDS = 0
jax.monitoring.register_event_listener(lambda event, **_: event.endswith("cache_hits") and print("hit"))
"""


@pytest.fixture
def run_script(tmp_path):
    """Runs code in a new process whose user cache directory is `tmp_path`, and returns its output."""
    environment = {name: value for name, value in os.environ.items() if "_CACHE_" not in name}

    def run_script(code, **variables):
        variables |= {"XDG_CACHE_HOME": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", PRELUDE + code], env=environment | variables, text=True)

    return run_script


def test_second_process_reuses_compiled_code_and_jax_settings_are_restored(run_script):
    code = "serial_jit()(jax.numpy.cumsum)(np.ones(3)); assert jax.config.values == settings"
    assert "hit" not in run_script(code)
    assert "hit" in run_script(code)


def test_cache_directory_set_after_our_computation_receives_the_users_functions(run_script, tmp_path):
    run_script(f"""
serial_jit()(jax.numpy.cumsum)(np.ones(3))
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.jit(jax.numpy.cumprod)(np.ones(3))
jax.config.update("jax_compilation_cache_dir", {str(tmp_path / "user")!r})
jax.jit(jax.numpy.sort)(np.ones(3))
""")
    our_entries = " ".join(path.name for path in (tmp_path / "bias-bayes").iterdir())
    assert "cumsum" in our_entries
    assert "cumprod" not in our_entries
    assert "sort" not in our_entries
    assert list((tmp_path / "user").glob("*sort*"))


def test_users_cache_directory_is_used_and_its_files_are_preserved(run_script, tmp_path):
    (directory := tmp_path / "user").mkdir()
    (directory / "notes-cache").write_bytes(b"")
    variables = {"JAX_COMPILATION_CACHE_DIR": str(directory), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    run_script("serial_jit()(jax.numpy.cumsum)(np.ones(3))", **variables)
    assert (directory / "notes-cache").exists()
    assert list(directory.glob("*cumsum*"))
    assert not (tmp_path / "bias-bayes").exists()


def test_compilation_cache_evicts_entries_beyond_its_size_limit(run_script, tmp_path):
    run_script("""
cache.MAX_COMPILED_BYTES = 20_000
for length in range(2, 22):
    serial_jit()(jax.numpy.cumsum)(np.ones(length))
""")
    sizes = [path.stat().st_size for path in tmp_path.glob("bias-bayes/*-cache")]
    assert 0 < len(sizes) < 20
    assert sum(sizes) <= 20_000


def test_load_or_compute_replaces_truncated_and_outdated_entries(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache.load_or_compute("data", lambda: b"first", key=1) == b"first"
    assert cache.load_or_compute("data", lambda: b"second", key=1) == b"first"
    assert cache.load_or_compute("data", lambda: b"third", key=2) == b"third"
    (path,) = (tmp_path / "bias-bayes").iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert cache.load_or_compute("data", lambda: b"fourth", key=2) == b"fourth"
