"""Code that is compiled as one kernel gives what it gives anywhere else."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bias_bayes as bb
from bias_bayes.runtime.compiling import as_one_kernel, serial_jit

VALUES = np.random.default_rng(0).random((8, 2**18), np.float32)  # so many that XLA would share them among threads


def summed_roots(values):
    def add(row, total):
        return total + jnp.sqrt(values[row])

    return as_one_kernel(lambda: jax.lax.fori_loop(0, len(values), add, jnp.zeros(values.shape[1])))()


@pytest.mark.parametrize("compiled", [serial_jit(), jax.jit, lambda function: function], ids=["serial", "jit", "eager"])
def test_one_kernel_computes_the_same_under_any_caller(compiled):
    np.testing.assert_allclose(compiled(summed_roots)(jnp.asarray(VALUES)), np.sqrt(VALUES).sum(axis=0), rtol=1e-5)


def top_level_operations(caller, monkeypatch):
    """The operations that XLA dispatches when `summed_roots` runs under this caller."""
    programs, jit = [], jax.jit

    def recording_jit(function, **options):
        if function is summed_roots:
            return lambda values: programs.append(jit(lambda x: function(x), **options).lower(values).compile())
        return jit(function, **options)

    monkeypatch.setattr(jax, "jit", recording_jit)
    caller(summed_roots)(jnp.asarray(VALUES))
    return set(re.findall(r" ([a-z-]+)\(", programs[0].as_text().partition("ENTRY")[2]))


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="only XLA's CPU compiler has the marks")
def test_the_loop_becomes_one_call_under_serial_jit(monkeypatch):
    assert top_level_operations(serial_jit(), monkeypatch) & {"call", "while"} == {"call"}


def test_a_users_own_jit_gets_no_marks():
    assert "xla_cpu_small_call" not in jax.jit(lambda values: summed_roots(values)).lower(VALUES).as_text()


def test_a_bank_gives_the_same_maps_in_a_users_own_jit():
    pixels, bank = np.random.default_rng(0).integers(256, size=(512, 640, 3), dtype=np.uint8), bb.GaborBank()
    ours, theirs = (compiled(lambda pixels: bank.maps(pixels, (4, 8)))(pixels) for compiled in (serial_jit(), jax.jit))
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
