"""decode_otlp.py FILE...: lists the samples of requests, by OpenTelemetry's own classes."""
import json
import sys
from pathlib import Path

from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import (
    ExportProfilesServiceRequest)


def value_of(value):
    return getattr(value, value.WhichOneof("value"))


def samples_of(request):
    tables = request.dictionary
    text = tables.string_table
    for resource in request.resource_profiles:
        labels = {pair.key: value_of(pair.value) for pair in resource.resource.attributes}
        for profile in (each for scope in resource.scope_profiles for each in scope.profiles):
            for sample in profile.samples:
                attributes = [tables.attribute_table[i] for i in sample.attribute_indices]
                lines = [line for i in tables.stack_table[sample.stack_index].location_indices
                         for line in tables.location_table[i].lines]
                yield {**labels, **{text[it.key_strindex]: value_of(it.value) for it in attributes},
                       "type": [text[profile.sample_type.type_strindex],
                                text[profile.sample_type.unit_strindex]],
                       "from": profile.time_unix_nano / 1e9, "ns": sum(sample.values),
                       "stack": [text[tables.function_table[line.function_index].name_strindex]
                                 for line in lines]}


def read(path):
    request = ExportProfilesServiceRequest.FromString(Path(path).read_bytes())
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "it has fields that the protocol lacks"
    for field in request.dictionary.DESCRIPTOR.fields:
        first = getattr(request.dictionary, field.name)[0]
        assert first == type(first)(), f"entry 0 of {field.name} is not empty"
    return samples_of(request)


print(json.dumps([sample for path in sys.argv[1:] for sample in read(path)]))
