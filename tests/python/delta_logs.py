"""Small Delta tables, and editing their logs as other writers would."""

import json
import string
import struct
import tarfile

import pyarrow as pa
from deltalake import write_deltalake


def numbers(*ids):
    return pa.table({"id": pa.array(ids, pa.int64()), "p": [f"p{i % 2}" for i in ids]})


def write_each(table, *batches, **options):
    """One delta-rs commit for each batch of ids."""
    for ids in batches:
        write_deltalake(table, numbers(*ids), mode="append", **options)
    return table


def commits(table):
    return sorted((table / "_delta_log").glob("?" * 20 + ".json"))


def actions(table, name, version=-1):
    lines = map(json.loads, commits(table)[version].read_text().splitlines())
    return [line[name] for line in lines if name in line]


def commit(table, *new_actions):
    path = table / "_delta_log" / f"{int(commits(table)[-1].stem) + 1:020}.json"
    path.write_text("".join(json.dumps(action) + "\n" for action in new_actions))


def protocol(writer_features, reader_features=()):
    body = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": list(writer_features)}
    if reader_features:
        body |= {"minReaderVersion": 3, "readerFeatures": list(reader_features)}
    return {"protocol": body}


def settings(table, configuration):
    """The first metadata again, with this configuration."""
    return {"metaData": actions(table, "metaData", 0)[0] | {"configuration": configuration}}


def inline_vector(rows, cardinality):
    """A deletion vector whose one array lists these rows, as they are given."""
    head = struct.pack("<IQIIIHHI", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16)
    data = head + struct.pack(f"<{len(rows)}H", *rows)
    digits = string.digits + string.ascii_letters + ".-:+=^!/*?&<>()[]{}@%$#"
    words = struct.iter_unpack(">I", data + bytes(-len(data) % 4))
    text = "".join(digits[word // 85**k % 85] for (word,) in words for k in range(4, -1, -1))
    vector = {"storageType": "i", "pathOrInlineDv": text}
    return vector | {"sizeInBytes": len(data), "cardinality": cardinality}


def forget_before(table, version):
    """Delete old commits, as a log cleanup does."""
    for path in commits(table):
        if int(path.stem) < version:
            path.unlink()


def golden(shared, name, folder):
    """Unpack a table that Spark wrote, and return its path."""
    archive = shared / "data" / "delta-golden" / f"{name}.tar.zst"
    with tarfile.open(fileobj=pa.input_stream(archive, compression="zstd"), mode="r|") as tar:
        for member in tar:
            if member.isfile():
                path = folder / member.name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(tar.extractfile(member).read())
    return folder / name / "delta"
