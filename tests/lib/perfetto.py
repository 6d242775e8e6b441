#!/usr/bin/env python3
"""Print a Perfetto trace as one JSON object, or fail on what a trace processor would drop.

usage: tests/lib/perfetto.py TRACE

    {"slices": [{"name", "start_ns", "end_ns", "instant", "args", and the track's
                 "track", "group", "pid", "tid", "comm", "process"}],
     "arrows": [{"from": slice, "to": slice}],
     "clocks": [[{"clock_id", "timestamp"}]]}

Stacks among the args become lists. The decoder shares nothing with bpfprof: the fields below are
those of the schema in Perfetto's source, under protos/perfetto/trace/, and any other is an error.
"""

import json
import struct
import sys

VARINT, FIXED64, BYTES = 0, 1, 2
WIRE = {"int": VARINT, "bool": VARINT, "fixed64": FIXED64, "double": FIXED64}
NAME = {1: ("iid", "int"), 2: ("name", "text")}
ANNOTATION = {1: ("name_iid", "int"), 2: ("bool_value", "bool"), 4: ("int_value", "int"),
              5: ("double_value", "double"), 17: ("string_value_iid", "int")}
EVENT = {4: ("debug_annotations[]", ANNOTATION), 9: ("type", "int"), 10: ("name_iid", "int"),
         11: ("track_uuid", "int"), 47: ("flow_ids[]", "fixed64"),
         48: ("terminating_flow_ids[]", "fixed64")}
TRACK = {1: ("uuid", "int"), 2: ("name", "text"), 5: ("parent_uuid", "int"),
         3: ("process", {1: ("pid", "int"), 6: ("process_name", "text")}),
         4: ("thread", {1: ("pid", "int"), 2: ("tid", "int"), 5: ("thread_name", "text")})}
INTERNED = {2: ("event_names[]", NAME), 3: ("debug_annotation_names[]", NAME),
            29: ("debug_annotation_string_values[]", NAME)}
CLOCKS = {1: ("clocks[]", {1: ("clock_id", "int"), 2: ("timestamp", "int")})}
PACKET = {6: ("clock_snapshot", CLOCKS),
          8: ("timestamp", "int"), 10: ("trusted_packet_sequence_id", "int"),
          11: ("track_event", EVENT), 12: ("interned_data", INTERNED),
          13: ("sequence_flags", "int"), 60: ("track_descriptor", TRACK)}
TRACE = {1: ("packet[]", PACKET)}
SLICE_BEGIN, SLICE_END, INSTANT = 1, 2, 3
STATE_CLEARED, NEEDS_STATE = 1, 2


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value, at


def convert(raw, kind):
    if isinstance(kind, dict):
        return decode(raw, kind)
    if kind == "text":
        return raw.decode()
    return struct.unpack("<d" if kind == "double" else "<Q", raw)[0]


def decode(data, schema):
    message, at = {}, 0
    while at < len(data):
        tag, at = varint(data, at)
        name, kind = schema[tag >> 3]
        assert tag & 7 == (BYTES if isinstance(kind, dict) else WIRE.get(kind, BYTES)), name
        if tag & 7 == VARINT:
            value, at = varint(data, at)
            value = bool(value) if kind == "bool" else value - (value >> 63 << 64)
        else:
            size, at = (8, at) if tag & 7 == FIXED64 else varint(data, at)
            assert at + size <= len(data), f"{name} is cut short"
            value, at = convert(data[at:at + size], kind), at + size
        if name.endswith("[]"):
            message.setdefault(name[:-2], []).append(value)
        else:
            message[name] = value
    return message


def arguments(event, interned):
    args = {}
    for note in event.get("debug_annotations", []):
        name = interned["debug_annotation_names", note.pop("name_iid")]
        (field, value), = note.items()
        if field == "string_value_iid":
            value = interned["debug_annotation_string_values", value]
        args[name] = value.split("\n") if name.endswith("_stack") else value
    return args


def read_packets(packets):
    tracks, interned, events = {}, {}, []
    for index, packet in enumerate(packets):
        assert packet["trusted_packet_sequence_id"] == 1
        assert packet["sequence_flags"] == (NEEDS_STATE if index else STATE_CLEARED)
        for table, names in packet.get("interned_data", {}).items():
            for name in names:
                assert (table, name["iid"]) not in interned, "an id is given twice"
                interned[table, name["iid"]] = name.get("name", "")
        if track := packet.get("track_descriptor"):
            assert "parent_uuid" not in track or track["parent_uuid"] in tracks
            tracks[track["uuid"]] = track
        if event := packet.get("track_event"):
            assert event["track_uuid"] in tracks, "an event comes before its track"
            if event["type"] != SLICE_END:
                event["name"] = interned["event_names", event["name_iid"]]
                event["args"] = arguments(event, interned)
            events.append((packet.get("timestamp", 0), event))
    return tracks, events


def describe(tracks):
    processes = {track["process"]["pid"]: track["process"].get("process_name")
                 for track in tracks.values() if "process" in track}
    for uuid, track in tracks.items():
        if thread := track.get("thread"):
            yield uuid, {"pid": thread["pid"], "tid": thread["tid"],
                         "comm": thread.get("thread_name"), "process": processes[thread["pid"]]}
        else:
            yield uuid, {"track": track.get("name"),
                         "group": tracks.get(track.get("parent_uuid"), {}).get("name")}


def replay(tracks, events):
    """In order of time, and of the file where times are equal, as a trace processor sorts."""
    about, slices, arrows, begun, tails = dict(describe(tracks)), [], [], {}, {}
    for ns, event in sorted(events, key=lambda pair: pair[0]):
        track = event["track_uuid"]
        if event["type"] == SLICE_END:
            begun.pop(track)["end_ns"] = ns
            continue
        slices.append({"name": event["name"], "start_ns": ns, "end_ns": ns, "args": event["args"],
                       "instant": event["type"] == INSTANT, **about[track]})
        if event["type"] == SLICE_BEGIN:
            assert track not in begun, f"slices overlap at {ns}"
            begun[track] = slices[-1]
        tails.update((flow, slices[-1]) for flow in event.get("flow_ids", []))
        arrows += [{"from": tails.pop(flow), "to": slices[-1]}
                   for flow in event.get("terminating_flow_ids", [])]
    assert not begun and not tails, "a slice or an arrow never ends"
    return {"slices": slices, "arrows": arrows}


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as file:
        trace = decode(file.read(), TRACE)["packet"]
    clocks = [packet["clock_snapshot"]["clocks"] for packet in trace if "clock_snapshot" in packet]
    print(json.dumps({**replay(*read_packets(trace)), "clocks": clocks}))
