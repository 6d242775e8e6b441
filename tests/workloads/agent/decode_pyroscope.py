"""decode_pyroscope.py FILE...: lists the series of requests, and writes each one's pprof to a file.

Pyroscope publishes no classes for Python, so protobuf's own parser reads them without a schema.
"""
import json
import sys
from pathlib import Path

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet


def fields(message, number):
    return [field.data for field in UnknownFieldSet(Empty.FromString(message))
            if field.field_number == number]


def series_of(path):
    for index, series in enumerate(fields(Path(path).read_bytes(), 1)):
        (sample,) = fields(series, 2)
        Path(f"{path}.{index}.pprof").write_bytes(fields(sample, 1)[0])
        yield {"pprof": f"{path}.{index}.pprof",
               **{fields(label, 1)[0].decode(): fields(label, 2)[0].decode()
                  for label in fields(series, 1)}}


print(json.dumps([series for path in sys.argv[1:] for series in series_of(path)]))
