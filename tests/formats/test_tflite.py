"""The .tflite writer, and the reference's arithmetic, against the official interpreters."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from support import require_tflite_micro

from dkdc.bench.interpreters import run_litert, run_tflite_micro
from dkdc.detector.network import Dense, Network, Quantisation
from dkdc.detector.random_network import random_network
from dkdc.export.tflite import to_tflite

require_tflite_micro()


def trying_codes(network, rng, rows=200):
    """Random codes, and those that push each of the first layer's sums to its ends."""
    highest = np.where(network.layers[0].weights > 0, 127, -128)
    return np.vstack([rng.integers(-128, 128, (rows, network.inputs)), highest, ~highest]).astype(np.int8)


def awkward_layer(rng):
    """Multipliers from below 2^-31 to above 1, often powers of two, where ties are common."""
    inputs, outputs = rng.integers(1, 40, 2)
    exponents = rng.uniform(-12, 2, outputs if rng.random() < 0.5 else 1) - 26 * (rng.random() < 0.05)
    ties = rng.random() < 0.4
    sides = [
        Quantisation(1.0 if ties else float(np.float32(rng.uniform(0.01, 2))), int(rng.integers(-128, 128)))
        for _ in range(2)
    ]
    reach = int(rng.choice([1, 3, 127]))
    return Dense(
        rng.integers(-reach, reach + 1, (outputs, inputs), dtype=np.int8),
        rng.integers(-300, 300, outputs, dtype=np.int32),
        (2 ** (exponents.round() if ties else exponents)).astype(np.float32),
        *sides,
        str(rng.choice(["none", "relu", "relu6"])),
    )


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("shape", [(51, 30, 2), (123, 20, 2), (1, 1), (7, 33, 9, 5), (3, 900, 1), (2000, 2)])
def test_reference_equals_tflite_micro(shape, per_channel):
    network = random_network(shape, per_channel=per_channel)
    codes = trying_codes(network, np.random.default_rng(0))
    np.testing.assert_array_equal(run_tflite_micro(to_tflite(network), codes), network.invoke(codes))


def test_reference_equals_tflite_micro_at_awkward_scales():
    rng = np.random.default_rng(1)
    for _ in range(300):
        network = Network((awkward_layer(rng),))
        codes = trying_codes(network, rng, rows=40)
        np.testing.assert_array_equal(run_tflite_micro(to_tflite(network), codes), network.invoke(codes))


def test_many_rows_which_go_through_a_table_get_the_same_codes_as_a_few():
    rng = np.random.default_rng(2)
    for _ in range(300):
        layer = awkward_layer(rng)
        codes = trying_codes(Network((layer,)), rng, rows=1500)
        few = [layer.invoke(part) for part in np.array_split(codes, 4)]
        np.testing.assert_array_equal(layer.invoke(codes), np.concatenate(few))


def test_reference_equals_tflite_micro_where_a_float32_product_of_scales_would_round_otherwise():
    rng, told_apart = np.random.default_rng(0), 0
    for source, weight, output in rng.uniform([0.01, 1e-6, 0.05], [0.2, 4e-6, 0.3], (20, 3)).astype(
        np.float32
    ):
        rounded = float(source * weight) / float(output)
        sums = (round(100.5 / rounded) + np.arange(-200, 200)).astype(np.int32)
        sides = Quantisation(float(source), 0), Quantisation(float(output), 0)
        layer = Dense(np.zeros((400, 1), np.int8), sums, np.array([weight]), *sides, "none")
        codes = np.zeros((1, 1), np.int8)
        assert np.array_equal(run_tflite_micro(to_tflite(Network((layer,))), codes), layer.invoke(codes))
        one = Quantisation(1.0, 0)
        in_float32 = Dense(layer.weights, sums, np.array([source * weight]), one, sides[1], "none")
        told_apart += not np.array_equal(in_float32.invoke(codes), layer.invoke(codes))
    assert told_apart


def test_litert_is_within_a_step():
    network = random_network((51, 30, 2))
    codes = trying_codes(network, np.random.default_rng(2))
    assert np.abs(run_litert(to_tflite(network), codes) - network.invoke(codes).astype(int)).max() <= 1


@pytest.mark.parametrize("run", [run_tflite_micro, run_litert])
def test_no_rows(run):
    assert run(to_tflite(random_network((5, 3))), np.empty((0, 5), np.int8)).shape == (0, 3)


def test_file_suits_old_and_strict_readers():
    data = to_tflite(random_network((7, 13, 3)))
    model = schema.ModelT.InitFromPackedBuf(data)
    start = np.frombuffer(data, np.uint8).ctypes.data
    assert data[4:8] == b"TFL3"
    assert [(buffer.data.ctypes.data - start) % 16 for buffer in model.buffers[1:]] == [0] * 4
    assert [(c.builtinCode, c.deprecatedBuiltinCode, c.version) for c in model.operatorCodes] == [(9, 9, 4)]
    assert {t.type for t in model.subgraphs[0].tensors} == {schema.TensorType.INT8, schema.TensorType.INT32}
