"""Other engines' Arrow streams, imported as leaves with levels and exported again."""

import ctypes
import datetime
import os
import random
import struct
from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from support import BUILD

BATCH_ROWS, BATCH_BYTES = 32768, 4 << 20


class Error(ctypes.Structure):
    _fields_ = (("code", ctypes.c_int), ("message", ctypes.c_char * 1024))


def address_in(capsule, name):
    getter = ctypes.pythonapi.PyCapsule_GetPointer
    getter.restype, getter.argtypes = ctypes.c_void_p, (ctypes.py_object, ctypes.c_char_p)
    return ctypes.c_void_p(getter(capsule, name))


@pytest.fixture(scope="module")
def through():
    path = BUILD / "tests" / "arrow_bridge.so"
    if b"__asan_init" in path.read_bytes() and "asan" not in os.environ.get("LD_PRELOAD", ""):
        pytest.skip("a library built with ASan loads only when its runtime is preloaded")
    library = ctypes.CDLL(str(path))

    def pass_through(rows, schema=None):
        stream, target = rows.__arrow_c_stream__(), schema and schema.__arrow_c_schema__()
        out, error = (ctypes.c_void_p * 5)(), Error()
        source = address_in(stream, b"arrow_array_stream")
        wanted = address_in(target, b"arrow_schema") if target else None
        if library.pass_through(out, source, wanted, ctypes.byref(error)):
            raise ValueError(error.message.decode())
        with pa.RecordBatchReader._import_from_c(ctypes.addressof(out)) as reader:
            table = reader.read_all()
        table.validate(full=True)
        return table

    return pass_through


def column(values):
    return pa.table({"c": values})


TEXTS = ["", "a", "twelve bytes", "thirteen byte", "ü€😀" * 20]
BLOBS = [b"", b"\0\xff", b"\x80" * 40]
CENTS = [Decimal("-9999.99"), Decimal("0.01")]
# The type given, values, and the type that comes back.
PRIMITIVES = [
    (pa.null(), [None], pa.null()),
    (pa.bool_(), [True, False], pa.bool_()),
    (pa.int8(), [-128, 127], pa.int8()),
    (pa.int16(), [-(2**15), 2**15 - 1], pa.int16()),
    (pa.int32(), [-(2**31), 2**31 - 1], pa.int32()),
    (pa.int64(), [-(2**63), 2**63 - 1], pa.int64()),
    (pa.uint8(), [0, 255], pa.int16()),
    (pa.uint16(), [0, 2**16 - 1], pa.int32()),
    (pa.uint32(), [0, 2**32 - 1], pa.int64()),
    (pa.uint64(), [0, 2**63, 2**64 - 1], pa.decimal128(20)),
    (pa.float32(), [1.5, float("-inf")], pa.float32()),
    (pa.float64(), [0.1, 1e300], pa.float64()),
    (pa.decimal32(6, 2), CENTS, pa.decimal128(6, 2)),
    (pa.decimal64(15, 2), CENTS, pa.decimal128(15, 2)),
    (pa.decimal128(6, 2), CENTS, pa.decimal128(6, 2)),
    (pa.decimal128(38), [Decimal(1 - 10**38), Decimal(7)], pa.decimal128(38)),
    (pa.decimal256(30, 2), CENTS, pa.decimal128(30, 2)),
    *((kind, TEXTS, pa.string()) for kind in (pa.string(), pa.large_string(), pa.string_view())),
    *((kind, BLOBS, pa.binary()) for kind in (pa.binary(), pa.large_binary(), pa.binary_view())),
    (pa.binary(3), [b"abc", b"\0\0\xff"], pa.binary()),
    *(
        (kind, [datetime.date(1, 1, 1), datetime.date(9999, 12, 31)], pa.date32())
        for kind in (pa.date32(), pa.date64())
    ),
    *(
        (kind, [datetime.time(0), datetime.time(23, 59, 59)], pa.time64("ns"))
        for kind in (pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns"))
    ),
    *(
        (
            pa.timestamp(unit, zone),
            [-2000, 1_000_000_000],
            pa.timestamp("ns" if unit == "ns" else "us", zone and "UTC"),
        )
        for unit in ("s", "ms", "us", "ns")
        for zone in (None, "+05:30")
    ),
]


@pytest.mark.parametrize(("given", "values", "expected"), PRIMITIVES, ids=str)
def test_every_primitive_type(through, given, values, expected):
    for rows in (values, [None, *values] * 7):
        array = pa.array(rows, given)[1:]
        result = through(column(array))["c"]
        assert result.type == expected
        assert result.to_pylist() == array.to_pylist()


def test_every_half_float(through):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    result = through(column(halves))["c"].to_numpy()
    np.testing.assert_array_equal(result, halves.astype(np.float32), strict=True)


def random_array(rng, size, depth):
    """An array of any layout, with nulls, that starts at an offset into its buffers."""
    skipped = rng.choice([0, 1, 9])
    count, null_share = size + skipped, rng.choice([0, 0.3])
    nulls = [rng.random() < null_share for _ in range(count)]
    mask = pa.array(nulls, pa.bool_())
    shapes = ["struct", "list", "large", "view", "fixed", "map", "dictionary", "runs", "leaf"]
    shape = rng.choice(shapes) if depth else "leaf"
    sizes = [rng.choice([0, 1, 3]) for _ in range(count)]
    offsets = np.cumsum([2, *sizes], dtype=np.int32)
    total = int(offsets[-1])

    def child(length):
        return random_array(rng, length, depth - 1)

    if shape == "leaf":
        kind, values, _ = rng.choice(PRIMITIVES)
        array = pa.array([None if null else rng.choice(values) for null in nulls], kind)
    elif shape == "struct":
        array = pa.StructArray.from_arrays([child(count), child(count)], ["a", "b"], mask=mask)
    elif shape in ("list", "large"):
        kind = pa.ListArray if shape == "list" else pa.LargeListArray
        array = kind.from_arrays(offsets, child(total), mask=mask)
    elif shape == "view":
        kind = rng.choice([pa.ListViewArray, pa.LargeListViewArray])
        array = kind.from_arrays([rng.randrange(5) for _ in sizes], sizes, child(8), mask=mask)
    elif shape == "fixed":
        array = pa.FixedSizeListArray.from_arrays(child(2 * count), 2, mask=mask)
    elif shape == "map":
        keys = pa.array(map(str, range(total)), pa.string())
        array = pa.MapArray.from_arrays(offsets, keys, child(total), mask=mask)
    elif shape == "dictionary":
        codes = [None if null else rng.randrange(4) for null in nulls]
        kind = rng.choice([pa.int8(), pa.uint16(), pa.int32(), pa.uint64()])
        array = pa.DictionaryArray.from_arrays(pa.array(codes, kind), random_array(rng, 4, 0))
    else:
        ends = pa.array(range(3, count + 4, 3), rng.choice([pa.int16(), pa.int32(), pa.int64()]))
        array = pa.RunEndEncodedArray.from_arrays(ends, random_array(rng, len(ends), 0))
    return array.slice(skipped, size)


def test_random_nesting_slices_and_encodings(through):
    for seed in range(300):
        rng = random.Random(seed)
        size = rng.choice([1, 20])
        table = pa.table({name: random_array(rng, size, 4) for name in "xy"})
        assert through(table).to_pylist() == table.to_pylist(), f"seed {seed}"


def test_dictionaries_change_grow_and_hold_structs(through):
    large = pa.array(map(str, range(5000)))
    chunks = [
        pa.DictionaryArray.from_arrays(pa.array(codes, pa.int32()), entries)
        for codes, entries in [
            ([1, 0, None], pa.array(["a", None])),
            ([4999, 7], large),
            ([None], large[:0]),
            ([], large),
        ]
    ]
    result = through(column(pa.chunked_array(chunks)))
    assert result["c"].to_pylist() == [None, "a", None, "4999", "7", None]
    structs = pa.DictionaryArray.from_arrays([1, 0, 1], pa.array([None, {"a": [1, None]}]))
    assert through(column(structs))["c"].to_pylist() == structs.to_pylist()


def test_required_field_of_a_null_struct_has_no_nulls(through):
    kind = pa.struct([pa.field("a", pa.string(), nullable=False)])
    table = column(pa.array([{"a": "x"}, None], kind))
    result = through(table)
    assert result.equals(table)
    assert result["c"].chunk(0).field("a").null_count == 0


def test_large_arrays_are_cut_by_rows_and_by_bytes(through):
    narrow = column(np.arange(100_000))
    result = through(narrow)
    assert result.equals(narrow)
    assert [len(batch) for batch in result.to_batches()][:3] == [BATCH_ROWS] * 3

    skewed = column([["x"]] * 9000 + [["y" * 300_000]] * 40 + [["z" * 5_000_000]] + [[]] * 9000)
    result = through(skewed)
    assert result.equals(skewed)
    assert all(batch.nbytes <= BATCH_BYTES or len(batch) == 1 for batch in result.to_batches())
    assert len(result.to_batches()) < 60


def test_polars(through):
    frame = pl.DataFrame(
        {
            "text": ["short", None, "a text that no view holds inline"],
            "category": pl.Series(["a", "b", None], dtype=pl.Categorical),
            "choice": pl.Series(["b", None, "a"], dtype=pl.Enum(["a", "b"])),
            "nested": [[{"a": 1, "b": None}], None, [None, {"a": None, "b": "x"}]],
            "array": pl.Series([[1, 2], None, [3, None]], dtype=pl.Array(pl.UInt8, 2)),
            "nothing": [None] * 3,
            "time": [datetime.datetime(2001, 3, 1, tzinfo=datetime.timezone.utc)] * 3,
        }
    )
    for rows in (frame, frame[1:], frame[:0]):
        assert pl.DataFrame(through(rows)).to_dicts() == rows.to_dicts()


def test_duckdb(through):
    query = """select i, i::hugeint as huge, (i / 4)::decimal(9, 2) as price, i::utinyint as tiny,
        (['a', 'b'][i % 3])::enum('a', 'b') as choice, map {i: [i, null]} as pairs,
        case when i % 2 = 0 then {'a': i::varchar, 'b': [[i], []]} end as nested
        from range(99) t(i)"""
    with duckdb.connect() as connection:
        result = through(connection.sql(query))
        assert result.to_pylist() == pa.table(connection.sql(query)).to_pylist()
        assert connection.from_arrow(result).fetchall() == connection.sql(query).fetchall()


def test_missing_fields_become_null_at_any_depth(through):
    inner = pa.struct({"new": pa.list_(pa.string()), "a": pa.list_(pa.int64())})
    schema = pa.schema({"absent": inner, "c": pa.map_(pa.string(), pa.list_(inner))})
    rows = [None, [], [("k", None), ("l", []), ("m", [None, {"a": [1, 2]}, {"a": None}])]]
    given = pa.map_(pa.string(), pa.list_(pa.struct({"a": pa.list_(pa.int8())})))
    expected = pa.Table.from_pylist([{"c": row} for row in rows], schema)
    assert through(column(pa.array(rows, given)), schema).equals(expected)


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        (pa.duration("s"), 'column "c" is a duration'),
        (pa.struct({"a": pa.month_day_nano_interval()}), 'column "c.a" is an interval'),
        (pa.decimal256(40), "1 to 38 digits"),
        (pa.decimal128(5, -2), "d:5,-2"),
        (pa.struct([]), "struct without fields"),
    ],
)
def test_types_without_a_counterpart_are_refused(through, kind, words):
    with pytest.raises(ValueError, match=words):
        through(column(pa.nulls(1, kind)))


def raw(kind, length, *buffers, children=None):
    buffers = [None, *map(pa.py_buffer, buffers)]
    return pa.Array.from_buffers(kind, length, buffers, children=children)


def test_bad_values_are_errors(through):
    crossed = struct.pack("3i", 0, 9, 2)
    cases = [
        (raw(pa.string(), 1, struct.pack("2i", 0, 1), b"\xff"), "not UTF-8"),
        (raw(pa.string(), 2, struct.pack("3i", 0, 1, 2), "ü".encode()), "not UTF-8"),
        (raw(pa.string(), 2, crossed, b"ab"), "outside its buffer"),
        (raw(pa.string_view(), 1, struct.pack("4i", 20, 0, 0, 1), b"a" * 20), "outside its buffer"),
        (raw(pa.list_(pa.int64()), 2, crossed, children=[pa.array([1, 2])]), "outside its child"),
        (pa.DictionaryArray.from_arrays([1], ["a"], safe=False), "past the end"),
        (pa.DictionaryArray.from_arrays([-1], ["a"], safe=False), "negative"),
        (raw(pa.decimal128(2), 1, (100).to_bytes(16, "little")), "does not fit"),
        (raw(pa.date64(), 1, struct.pack("q", 1)), "does not fit"),
        (pa.array([2**62], pa.timestamp("s")), "does not fit"),
    ]
    for array, words in cases:
        with pytest.raises(pa.ArrowInvalid, match=f'column "c".*{words}'):
            through(column(array))


def test_a_failing_producer_and_a_lone_column(through):
    def batches():
        yield pa.record_batch({"c": [1]})
        raise OSError("the disk is gone")

    reader = pa.RecordBatchReader.from_batches(pa.schema({"c": pa.int64()}), batches())
    with pytest.raises((OSError, pa.ArrowException), match="the disk is gone"):
        through(reader)
    with pytest.raises(ValueError, match="single column"):
        through(pa.chunked_array([[1]]))
