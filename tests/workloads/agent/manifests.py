"""manifests.py FILE: holds a manifest against Kubernetes' own schema, and prints it as JSON."""
import json
import sys

import yaml
from kubernetes import client

SCALARS = {"str": str, "int": int, "bool": bool, "object": (str, int)}


def check(value, kind, path):
    if kind in SCALARS:
        if not isinstance(value, SCALARS[kind]):
            sys.exit(f"{path} is not of type {kind}")
    elif kind.startswith("list["):
        for index, item in enumerate(value):
            check(item, kind[len("list["):-1], f"{path}[{index}]")
    elif kind.startswith("dict("):
        for key, item in value.items():
            check(item, kind[len("dict(str, "):-1], f"{path}.{key}")
    else:
        model = getattr(client, kind)
        fields = {name: field for field, name in model.attribute_map.items()}
        for key, item in value.items():
            if key not in fields:
                sys.exit(f"{path}.{key} is no field of {kind}")
            check(item, model.openapi_types[fields[key]], f"{path}.{key}")
        model(**{fields[key]: item for key, item in value.items()})  # for the required fields


with open(sys.argv[1]) as file:
    for document in yaml.safe_load_all(file):
        check(document, "V1" + document["kind"], document["kind"])
        print(json.dumps(document))
